"""Plans, results and verdicts as text for people.

Chromosomes and listings as text for people.
"""

from typing import Any

import click

from gpu_gp.cli import formulas, rules
from gpu_gp.cli.layout import INDENT, program, table
from gpu_gp.engine.stop import ENDINGS
from gpu_gp.models.model import Model
from gpu_gp.models.rules import RuleModel
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.tree import Forest
from gpu_gp.programs.vocabulary import spell
from gpu_gp.runs.plan import Plan
from gpu_gp.runs.result import Result, Results
from gpu_gp.scores.evaluation import Evaluation
from gpu_gp.wording import counted, duration, figure, percent

MOST_NAMED_REGISTERS = 24


def shown(model: Model) -> list[str]:
    if not model.genomes:
        return []
    (kind, texts), outputs, lines = model.genomes, model.forest.outputs, []
    for name, text in zip(outputs, texts, strict=True):
        title = f"The {kind}" + f" for {spell(name)}" * (len(outputs) > 1)
        title += f", of size {model.size}" * (kind == "listing" and len(outputs) == 1)
        parts = text.split("; ") if model.listings else text.split("\n")
        lines += ["", f"{title}:", *(INDENT + part for part in parts)]
    return lines + _registers(model) if model.listings else lines


def _registers(model: Model) -> list[str]:
    leaves = list(model.forest.vocabulary.leaves)
    named = [f"I{at} is {leaf}" for at, leaf in enumerate(leaves) if leaf != f"I{at}"]
    named[MOST_NAMED_REGISTERS:] = ["..."] * (len(named) > MOST_NAMED_REGISTERS)
    return [f"{', '.join([*named, f'I{len(leaves)} is the output'])}."]


_ROW = "{:>10}  {:<11}  {:>11}  {:>13}  {:>11}  {:>6}  {:>8}"


def heading(plan: Plan, runs: int) -> str:
    problem, method, first = plan.problem, plan.method, plan.first_seed
    seeds = f"seed {first}" if runs == 1 else f"seeds {first} to {first + runs - 1}"
    columns = formulas.columns(problem.treatment()) if isinstance(problem, NumericProblem) else ""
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
    ending = click.style(
        "Solved" if run.solved else ENDINGS[run.stop_reason],
        fg="green" if run.solved else "yellow",
        bold=True,
    )
    lines = [
        f"{ending} after {counted(run.generations, 'generation')} and "
        f"{run.evaluations:,} evaluations, in {duration(run.seconds)}."
    ]
    if run.task != "boolean":
        lines += formulas.scores(run)
    else:
        lines += _cases_right(run) + _test_cases_right(run.test)
    lines += shown(run.model)
    if isinstance(run.model, RuleModel):
        return "\n".join(lines + rules.result(run.model))
    if run.task != "boolean":
        return "\n".join(lines + formulas.result(run))
    was = f" (evolved with {run.evolved_size:,})" if run.evolved_size != run.size else ""
    title = "The program" if run.solved else "The best so far"
    lines += [
        "",
        f"{title}, {_shape(run.model.forest)}{was}:",
        program(run.program),
        *_simplified(run),
    ]
    log = [statistics_log(run), ""] if run.settings["preset"] == "deap" else []
    return "\n".join(log + lines)


def statistics_log(run: Result) -> str:
    """DEAP's logbook, of the cases right."""
    rows, before = [["gen", "nevals", "avg", "std", "min", "max"]], 0
    for row in run.history:
        losses = row.population
        mean, least, most = (run.cases - x for x in (losses.mean, losses.maximum, losses.minimum))
        figures = f"{mean:.2f}", f"{losses.deviation:.2f}", f"{least:.0f}", f"{most:.0f}"
        rows.append([str(row.generation), str(row.evaluations - before), *figures])
        before = row.evaluations
    return table(rows)


def result_row(run: Result, with_header: bool) -> str:
    header = _ROW.format("seed", "stop", "generations", "evaluations", "loss", "size", "time")
    counts = f"{run.generations:,}", f"{run.evaluations:,}", figure(run.loss), f"{run.size:,}"
    row = _ROW.format(run.seed, run.stop_reason, *counts, duration(run.seconds))
    return f"{click.style(header, bold=True)}\n{row}" if with_header else row


def summary(results: Results) -> str:
    figures = results.summary()
    text = f"\nSolved {figures['solved']} of {counted(figures['runs'], 'run')}"
    means = "".join(
        f"\nMean {name}: {figures[key]:.8g}."
        for key, name in {"mean_fitness": "fitness", "mean_r2": "R-square"}.items()
        if key in figures
    )
    if not figures["solved"]:
        loss = figures["median_loss"]
        return (
            f"{text}." if loss is None else f"{text}. Their median loss is {figure(loss)}.{means}"
        )
    return (
        f"{text} ({figures['success_rate']:.0%}).\n"
        f"Medians of the solved runs: {figures['median_generations']:g} generations, "
        f"{figures['median_evaluations']:,.0f} evaluations, size {figures['median_size']:g}, "
        f"{duration(figures['median_seconds'])}.{means}"
    )


def evaluation(scored: Evaluation) -> str:
    if scored.task != "boolean":
        return "\n".join(
            [
                f"{scored.problem}, {_shape(scored.model.forest)}",
                *formulas.scores(scored),
                *shown(scored.model),
                *formulas.result(scored),
            ]
        )
    lines = [f"{scored.problem}, {_shape(scored.model.forest)}; backend {scored.backend}"]
    lines += _cases_right(scored)
    if case := scored.counterexample:
        inputs = " ".join(f"{spell(name)}={value}" for name, value in case["inputs"].items())
        output = spell(case["output"])
        lines.append(f"Wrong at {inputs}: {output} is {case['got']}, not {case['expected']}.")
    return "\n".join(lines + _simplified(scored))


def _cases_right(scored: Evaluation) -> list[str]:
    text = f"Cases right: {scored.cases - scored.loss} of {scored.cases}."
    if scored.proved:
        text += " Proved right on every case."
    elif scored.solved:
        text += " Not proved on the cases beyond these."
    wrong = [each for each in scored.outputs or [] if each["errors"]]
    return [
        text,
        *(f"  {spell(each['name'])}: {counted(each['errors'], 'error')}" for each in wrong),
    ]


def _test_cases_right(test: dict[str, Any] | None) -> list[str]:
    if not (test and test["cases"]):
        return []
    cases, right = test["cases"], test["cases"] - test["errors"]
    return [f"Test cases right: {right} of {cases} ({percent(right / cases)})."]


def _simplified(scored: Evaluation) -> list[str]:
    if scored.simplified_size == scored.size:
        return []
    return ["", f"Simplified, {_shape(scored.simplest)}:", program(str(scored.simplest))]


def _shape(forest: Forest) -> str:
    text = f"{counted(forest.size, 'node')} of depth {forest.depth}"
    if len(forest.outputs) > 1 and not forest.vocabulary.is_numeric:
        text += f", or {counted(len(forest.netlist()[0]), 'gate')} when shared"
    return text
