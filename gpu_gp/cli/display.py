"""Write plans, results and evaluations as text for people."""

import math
import sys
from typing import Any

import click

from gpu_gp.cli.layout import INDENT, program, table
from gpu_gp.engine.stop import ENDINGS
from gpu_gp.models.model import Model
from gpu_gp.models.rules import RuleList, RuleModel
from gpu_gp.names import printable
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.infix import infix
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.tree import Forest
from gpu_gp.programs.vocabulary import listed, spell
from gpu_gp.runs.plan import Plan
from gpu_gp.runs.result import Result, Results
from gpu_gp.scores.evaluation import Evaluation
from gpu_gp.wording import counted, duration, figure, percent

MOST_NAMED_REGISTERS = 24
FRONT_ROWS = 12
FRONT_WIDTH = 64  # on a terminal, a longer formula is cut short
MOST_COLUMN_LINES = 30
MOST_RULES_ON_TERMINAL, MOST_INPUTS = 40, 12
_ROW = "{:>10}  {:<11}  {:>11}  {:>13}  {:>11}  {:>6}  {:>8}"


def heading(plan: Plan, runs: int) -> str:
    """Describe what is about to run: the problem, the method, the seeds and the hardware."""
    problem, method, first = plan.problem, plan.method, plan.first_seed
    seeds = f"seed {first}" if runs == 1 else f"seeds {first} to {first + runs - 1}"
    columns = _column_lines(problem.treatment()) if isinstance(problem, NumericProblem) else ""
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
    """Describe one run in full: why it stopped, its scores and its model."""
    ending, colour = ("Solved", "green") if run.solved else (ENDINGS[run.stop_reason], "yellow")
    work = f"{counted(run.generations, 'generation')} and {run.evaluations:,} evaluations"
    ending = click.style(ending, fg=colour, bold=True)
    lines = [f"{ending} after {work}, in {duration(run.seconds)}."]
    lines += _cases_right(run) if run.task == "boolean" else _score_lines(run)
    lines += _genome_lines(run.model)
    if isinstance(run.model, RuleModel):
        return "\n".join(lines + _rule_lines(run.model))
    if run.task != "boolean":
        return "\n".join(lines + _formula_lines(run))
    if isinstance(run.model.forest, Netlist):
        return "\n".join(lines + _circuit_lines(run))
    was = f" (evolved with {run.evolved_size:,})" if run.evolved_size != run.size else ""
    title = "The program" if run.solved else "The best so far"
    lines += ["", f"{title}, {_shape(run.model.forest)}{was}:", program(run.program)]
    log = [statistics_log(run), ""] if run.settings["preset"] == "deap" else []
    return "\n".join(log + lines + _simplified(run))


def _circuit_lines(run: Result) -> list[str]:
    lines = ["", f"The circuit, {_shape(run.model.forest)}:", program(run.program)]
    if run.front and (len(run.front) > 1 or run.area):
        keys = ["gates", *(["area"] if run.area else []), "depth"]
        rows = [["*" * each["chosen"], *(figure(each[key]) for key in keys)] for each in run.front]
        lines += ["", table([["", *keys], *rows])]
    return lines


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
    """Describe one of many runs in a line."""
    header = _ROW.format("seed", "stop", "generations", "evaluations", "loss", "size", "time")
    counts = f"{run.generations:,}", f"{run.evaluations:,}", figure(run.loss), f"{run.size:,}"
    row = _ROW.format(run.seed, run.stop_reason, *counts, duration(run.seconds))
    return f"{click.style(header, bold=True)}\n{row}" if with_header else row


def summary(results: Results) -> str:
    """Sum up many runs: how many were solved, and their medians."""
    figures = results.summary()
    text = f"\nSolved {figures['solved']} of {counted(figures['runs'], 'run')}"
    names = {"mean_fitness": "fitness", "mean_r2": "R-square"}
    means = "".join(f"\nMean {names[key]}: {figures[key]:.8g}." for key in names if key in figures)
    if figures["median_loss"] is None:
        return f"{text}."
    if not figures["solved"]:
        return f"{text}. Their median loss is {figure(figures['median_loss'])}.{means}"
    return (
        f"{text} ({figures['success_rate']:.0%}).\n"
        f"Medians of the solved runs: {figures['median_generations']:g} generations, "
        f"{figures['median_evaluations']:,.0f} evaluations, size {figures['median_size']:g}, "
        f"{duration(figures['median_seconds'])}.{means}"
    )


def evaluation(scored: Evaluation) -> str:
    """Describe how a user's own program did."""
    title = f"{scored.problem}, {_shape(scored.model.forest)}"
    if scored.task != "boolean":
        details = _score_lines(scored) + _genome_lines(scored.model) + _formula_lines(scored)
        return "\n".join([title, *details])
    lines = [f"{title}; backend {scored.backend}", *_cases_right(scored)]
    if case := scored.counterexample:
        inputs = " ".join(f"{spell(name)}={value}" for name, value in case["inputs"].items())
        output = spell(case["output"])
        lines.append(f"Wrong at {inputs}: {output} is {case['got']}, not {case['expected']}.")
    return "\n".join(lines + _simplified(scored))


def _genome_lines(model: Model) -> list[str]:
    """Show the chromosomes or listings that a model came from, if it has any."""
    if not model.genomes:
        return []
    (kind, texts), outputs, lines = model.genomes, model.forest.outputs, []
    for name, text in zip(outputs, texts, strict=True):
        size = f", of size {model.size}" if model.listings else ""
        which = f" for {spell(name)}" if len(outputs) > 1 else size
        parts = text.split("; " if model.listings else "\n")
        lines += ["", f"The {kind}{which}:", *(INDENT + part for part in parts)]
    if model.listings:
        leaves = list(model.forest.vocabulary.leaves)
        named = [f"I{at} is {leaf}" for at, leaf in enumerate(leaves) if leaf != f"I{at}"]
        named = _first(named, MOST_NAMED_REGISTERS, "...")
        lines.append(", ".join([*named, f"I{len(leaves)} is the output."]))
    return lines


def _first(lines: list[str], most: int, ellipsis: str) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], ellipsis]


def _cases_right(scored: Evaluation) -> list[str]:
    text = f"Cases right: {scored.cases - scored.loss} of {scored.cases}."
    if scored.max_error is not None:
        text = f"Cases within {scored.max_error:,} of the right number: {text.partition(': ')[2]}"
        text += (
            "" if scored.worst_error is None else f" The worst is off by {scored.worst_error:,}."
        )
        text += " Proved on every case." * bool(scored.proved)
    elif scored.proved:
        text += " Proved right on every case."
    elif scored.solved:
        text += " Not proved on the cases beyond these."
    wrong = [each for each in scored.outputs or [] if each["errors"]]
    lines = [text, *(f"  {spell(x['name'])}: {counted(x['errors'], 'error')}" for x in wrong)]
    if scored.test and (cases := scored.test["cases"]):
        right = cases - scored.test["errors"]
        lines.append(f"Test cases right: {right} of {cases} ({percent(right / cases)}).")
    return lines


def _simplified(scored: Evaluation) -> list[str]:
    if scored.simplified_size == scored.size:
        return []
    return ["", f"Simplified, {_shape(scored.simplest)}:", program(str(scored.simplest))]


def _shape(forest: Forest) -> str:
    if isinstance(forest, Netlist):
        return f"{counted(forest.size, 'gate')} of depth {forest.depth}"
    text = f"{counted(forest.size, 'node')} of depth {forest.depth}"
    if len(forest.outputs) > 1 and not forest.vocabulary.is_numeric:
        text += f", or {counted(len(forest.netlist()[0]), 'gate')} when shared"
    return text


def _column_lines(treatment: dict[str, str]) -> str:
    """Write a line for each way in which columns are treated."""
    by_kind: dict[str, list[str]] = {}
    for name, kind in treatment.items():
        by_kind.setdefault(kind, []).append(name)
    lines = [f"{listed(names)}: {kind}" for kind, names in by_kind.items()]
    lines = _first(lines, MOST_COLUMN_LINES, "...; --json lists every column")
    return "".join(f"{INDENT}{line}\n" for line in lines)


def _score_lines(fit: Evaluation) -> list[str]:
    name = str(fit.loss_name)
    lines = [f"On {_scores(vars(fit), name, 'row')}"]
    lines += [f"On {_scores(fit.test, name, 'test row')}"] if fit.test else []
    if fit.chi_square is not None and math.isfinite(fit.chi_square):
        freedom = counted(fit.degrees_of_freedom or 0, "degree")
        lines.append(f"Chi-square {figure(fit.chi_square)} on {freedom} of freedom.")
    lines += [f"Fitness: {fit.fitness:.8g}."] if fit.fitness is not None else []
    if fit.dropped_rows:
        lines.append(f"Dropped {counted(fit.dropped_rows, 'row')} with no target.")
    return lines


def _formula_lines(fit: Evaluation) -> list[str]:
    lines = []
    if fit.front and len(fit.front) > 1 and len(fit.model.forest.trees) == 1:
        lines += [
            "",
            _front(fit.front, str(fit.loss_name)),
            *_reason_for_choice(fit.front, fit.noise if fit.chi_square is None else None),
        ]
    elif fit.front and len(fit.model.outputs) > 1:
        for name in fit.model.outputs:
            own = [each for each in fit.front if each["output"] == name]
            lines += ["", f"{spell(name)}:", _front(own, str(fit.loss_name))]
    what = "The log-odds of a class against the rest" if fit.classes else "The formula"
    pairs = zip(fit.model.forest.outputs, fit.model.shown.trees, strict=True)
    formulas = [f"{spell(name)} = {infix(tree)}" for name, tree in pairs]
    lines += _parameter_lines(fit)
    return [*lines, "", f"{what}, {counted(fit.model.forest.size, 'node')}:", *formulas]


def _parameter_lines(fit: Evaluation) -> list[str]:
    """Tabulate the fitted numbers. With groups, each has a row and each parameter a column."""
    if not (parameters := fit.parameters) or (fit.solved and fit.front):
        return []
    if not (group := getattr(fit.model, "assumptions", {}).get("group")):
        rows = [["parameter", "value", "standard error", "95% interval"]]
        for name, each in parameters.items():
            interval = " to ".join(map(figure, each["interval"]))
            rows.append([printable(name), f"{each['value']:.8g}", f"{each['error']:.4g}", interval])
        return ["", table(rows)]
    by_label: dict[str, dict[str, str]] = {}
    for key, each in parameters.items():
        name, _, label = printable(key).removesuffix("]").partition("[")
        by_label.setdefault(label, {})[name] = f"{each['value']:.6g} +- {each['error']:.2g}"
    header = [spell(group), *next(iter(by_label.values()))]
    return ["", table([header, *([label, *x.values()] for label, x in by_label.items())])]


def _runner_up(front: list[dict[str, Any]]) -> dict[str, Any] | None:
    others = [each for each in front if "description_length" in each and not each["chosen"]]
    return min(others, key=lambda each: each["description_length"], default=None)


def _reason_for_choice(front: list[dict[str, Any]], noise: str | None) -> list[str]:
    if not (second := _runner_up(front)):
        return []
    assumed = (
        f", with {'the noise of counts' if noise == 'counts' else f'{noise} noise'}"
        if noise
        else ""
    )
    return [
        f"* has the shortest description of itself and its errors{assumed}: "
        f"{second['description_length']:,.1f} nats less than the one of "
        f"{counted(second['size'], 'node')}."
    ]


def _scores(scores: dict[str, Any], loss_name: str, noun: str) -> str:
    if scores.get("r2") is None:
        quality = f"accuracy {percent(scores['accuracy'])}"
    elif math.isfinite(scores["loss"]):
        quality = f"R-square {figure(scores['r2'])}"
    else:
        return f"{counted(scores['cases'], noun)}: invalid, since some output is not finite."
    return f"{counted(scores['cases'], noun)}: {quality}, {loss_name} {figure(scores['loss'])}."


def _front(front: list[dict[str, Any]], loss_name: str) -> str:
    """Tabulate the Pareto front, with a star at the chosen formula. A terminal gets a part."""
    is_terminal, second = sys.stdout.isatty(), _runner_up(front)
    step = -(-len(front) // FRONT_ROWS) if is_terminal else 1
    titles = {"size": "nodes", "loss": loss_name} | ({"r2": "R-square"} if "r2" in front[0] else {})
    tested = [key for key in ("r2", "loss") if key in front[0].get("test", ())][:1]
    rows = [["", *titles.values(), *(f"test {titles[key]}" for key in tested), "formula"]]
    for at, each in enumerate(front):
        if at % step == 0 or each["chosen"] or each in (front[-1], second):
            text = each["formula"]
            if is_terminal and len(text) > FRONT_WIDTH:
                text = text[: max(text.rfind(" ", 0, FRONT_WIDTH - 3), 0)] + " ..."
            figures = [*(each[key] for key in titles), *(each["test"][key] for key in tested)]
            cells = ("undefined" if x is None else figure(x) for x in figures)
            rows.append(["*" if each["chosen"] else "", *cells, text])
    return table(rows)


def _rule_lines(model: RuleModel) -> list[str]:
    rules, is_list = model.rules, isinstance(model, RuleList)
    how = "the first that matches decides" if is_list else "each that matches adds its weight"
    shown = rules[:MOST_RULES_ON_TERMINAL] if sys.stdout.isatty() else rules
    header = ["then", *([] if is_list else ["weight"]), "rows", "coverage", "accuracy", "if"]
    rows = [_cells(rule, len(model.outputs) > 1) for rule in shown]
    lines = ["", f"{counted(len(rules), 'rule')}; {how}:"]
    lines.append(table([header, *([row[key] for key in header] for row in rows)]))
    if hidden := len(rules) - len(shown):
        lines.append(f"... and {hidden:,} more; --json, a pipe, or `export --format csv` has all.")
    return lines + _importance(model.importance) + _subgroups(model.subgroups)


def _cells(rule: dict[str, Any], names_target: bool) -> dict[str, str]:
    label = printable(str(rule["class"]))
    return {
        "then": f"{spell(rule['target'])} = {label}" if names_target else label,
        "weight": f"{rule['weight']:+.2f}",
        "rows": f"{rule['rows']:,}",
        "coverage": f"{rule['coverage']:.2%}",
        "accuracy": "" if rule["accuracy"] is None else percent(rule["accuracy"]),
        "if": rule["if"],
    }


def _importance(importance: dict[str, float]) -> list[str]:
    shares = [f"{INDENT}{share:6.1%}  {spell(name)}" for name, share in importance.items()]
    shares = _first(shares, MOST_INPUTS, f"{INDENT}... and {len(shares) - MOST_INPUTS:,} more")
    return ["", "Importance:", *shares] if shares else ["", "No input tells enough to be used."]


def _subgroups(subgroups: list[dict[str, Any]]) -> list[str]:
    lines = [f"{INDENT}{each['share']:6.1%}  {listed(each['inputs'])}" for each in subgroups]
    return ["", "Rows, by the inputs that explain them:", *lines] if len(lines) > 1 else []
