"""Write plans, results and evaluations as text for people. A pipe gets all of it."""

import statistics
import sys

import click

from gpu_gp.cli.layout import INDENT, program, table
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.vocabulary import spell
from gpu_gp.report.description import Block, blocks, column_lines, scores, shape, verdict
from gpu_gp.runs.plan import Plan
from gpu_gp.runs.result import Result, Results
from gpu_gp.scores.evaluation import Evaluation
from gpu_gp.wording import counted, duration, figure, percent

FORMULA_WIDTH, MOST_LINES, MOST_CHARACTERS = 64, 30, 3000  # on a terminal
CUT_NOTE = "; a pipe or --json has all."
_ROW = "{:>10}  {:<11}  {:>11}  {:>13}  {:>11}  {:>6}  {:>8}"


def heading(plan: Plan, runs: int) -> str:
    """Describe what is about to run: the problem, the method, the seeds and the hardware."""
    problem, method, first = plan.problem, plan.method, plan.first_seed
    seeds = f"seed {first}" if runs == 1 else f"seeds {first} to {first + runs - 1}"
    treatment = problem.treatment() if isinstance(problem, NumericProblem) else {}
    columns = "".join(f"{INDENT}{line}\n" for line in column_lines(treatment))
    if plan.scheduler is None:
        backend, _ = plan.place()
        where = f"{backend.name} ({backend.hardware})"
    else:
        where = f"{plan.hardware.backend}, on the cluster at {plan.scheduler}"
    return (
        f"{click.style(problem.name, bold=True)}: {problem.description}\n{columns}"
        f"preset {method.preset}: {method.summary()}\n"
        f"{seeds}, backend {where}\n"
    )


def result(run: Result) -> str:
    """Describe one run in full: its model, its scores, and last of all how it ended."""
    ending, is_success = verdict(run.outline())
    ending = click.style(ending, fg="green" if is_success else "yellow", bold=True)
    work = f"{counted(run.generations, 'generation')} and {counted(run.evaluations, 'evaluation')}"
    last = [*scores(run), f"{ending} after {work}, in {duration(run.seconds)}."]
    has_log = run.settings["preset"] == "deap" and run.task == "boolean"
    return _joined([statistics_log(run)] if has_log else [], run, last)


def evaluation(scored: Evaluation) -> str:
    """Describe how a user's own program did."""
    title, last = f"{scored.problem}, {shape(scored.model.forest)}", scores(scored)
    if case := scored.counterexample:
        inputs = " ".join(f"{spell(name)}={value}" for name, value in case["inputs"].items())
        output = spell(case["output"])
        last.append(f"Wrong at {inputs}: {output} is {case['got']}, not {case['expected']}.")
    if scored.task == "boolean":
        title += f"; backend {scored.backend}"
    return _joined([title], scored, last)


def _joined(first: list[str], scored: Evaluation, last: list[str]) -> str:
    return "\n\n".join(filter(None, [*first, *map(_laid_out, blocks(scored)), "\n".join(last)]))


def _laid_out(block: Block) -> str:
    is_terminal, lines = sys.stdout.isatty(), [f"{block.title}:"] if block.title else []
    if block.code:
        text = program(block.code) if block.name == "program" else block.code
        shown = "\n".join(text[:MOST_CHARACTERS].split("\n")[:MOST_LINES]) if is_terminal else text
        lines.append(shown)
        if shown != text:
            lines.append(f"... and {len(text) - len(shown):,} more characters{CUT_NOTE}")
    if rows := block.rows:
        if (is_terminal or block.name == "outputs") and block.essential is not None:
            rows = [row for at, row in enumerate(rows) if not at or at in block.essential]
        if is_terminal and rows[0][-1] == "formula":
            rows = [[*row[:-1], _shortened(row[-1])] for row in rows]
        lines += [table(rows)] if len(rows) > 1 else []
        if is_terminal and block.name != "outputs" and (hidden := len(block.rows) - len(rows)):
            lines.append(f"... and {counted(hidden, 'more row')}{CUT_NOTE}")
    return "\n".join([*lines, block.note] if block.note else lines)


def _shortened(formula: str) -> str:
    if len(formula) <= FORMULA_WIDTH:
        return formula
    return formula[: max(formula.rfind(" ", 0, FORMULA_WIDTH - 3), 0)] + " ..."


def statistics_log(run: Result) -> str:
    """Tabulate the cases right in each generation, as DEAP's logbook does."""
    rows, before = [["gen", "nevals", "avg", "std", "min", "max"]], 0
    for row in run.history:
        losses = row.population
        mean, least, most = (run.cases - x for x in (losses.mean, losses.maximum, losses.minimum))
        figures = f"{mean:.2f}", f"{losses.deviation:.2f}", f"{least:.0f}", f"{most:.0f}"
        rows.append([str(row.generation), str(row.evaluations - before), *figures])
        before = row.evaluations
    return table(rows)


def result_row(run: Result, with_header: bool) -> str:
    """Describe one of many runs in a line, with any test score and formula."""
    header = _ROW.format("seed", "stop", "generations", "evaluations", "loss", "size", "time")
    counts = f"{run.generations:,}", f"{run.evaluations:,}", figure(run.loss), f"{run.size:,}"
    row = _ROW.format(run.seed, run.stop_reason, *counts, duration(run.seconds))
    if tested := _test_score([run]):
        header, row = f"{header}  {tested[0]:>13}", f"{row}  {tested[1]:>13}"
    if run.formula and not run.model.rulebook:
        formula = run.formula.replace("\n", "; ")
        header += "  formula"
        row += f"  {_shortened(formula) if sys.stdout.isatty() else formula}"
    return f"{click.style(header, bold=True)}\n{row}" if with_header else row


def _test_score(runs: list[Result]) -> tuple[str, str] | None:
    """Name the runs' score on their test rows, and give its median."""
    for key, name, write in ("r2", "R-square", figure), ("accuracy", "accuracy", percent):
        if found := [x.test[key] for x in runs if x.test and x.test.get(key) is not None]:
            return f"test {name}", write(statistics.median(found))
    return None


def summary(results: Results) -> str:
    """Sum up many runs: how many were solved, and their medians. Noisy data cannot be solved."""
    figures = results.summary()
    text = f"\nSolved {figures['solved']} of {counted(figures['runs'], 'run')}"
    names = {"mean_fitness": "fitness", "mean_r2": "R-square"}
    more = "".join(f"\nMean {names[key]}: {figures[key]:.8g}." for key in names if key in figures)
    if tested := _test_score([each for each in results if each.stop_reason != "interrupted"]):
        more += "\nMedian {}: {}.".format(*tested)
    if figures["median_loss"] is None:
        return f"{text}."
    if not figures["solved"]:
        text = text if results[0].task == "boolean" else f"\n{counted(figures['runs'], 'run')}"
        return f"{text}. Their median loss is {figure(figures['median_loss'])}.{more}"
    return (
        f"{text} ({figures['success_rate']:.0%}){' on their training cases' if tested else ''}.\n"
        f"Medians of the solved runs: {figures['median_generations']:g} generations, "
        f"{figures['median_evaluations']:,.0f} evaluations, size {figures['median_size']:g}, "
        f"{duration(figures['median_seconds'])}.{more}"
    )
