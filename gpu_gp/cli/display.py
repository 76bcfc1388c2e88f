"""Plans, results and verdicts as text for people."""

import click

from gpu_gp.api.judging import Verdict
from gpu_gp.api.plan import Plan
from gpu_gp.api.result import Result, Results
from gpu_gp.cli.layout import counted, duration, program
from gpu_gp.programs.text import spell

ENDINGS = {
    "target": "Reached the target loss",
    "generations": "Reached the generation limit",
    "evaluations": "Reached the evaluation limit",
    "time": "Reached the time limit",
    "stagnation": "Stopped improving",
    "interrupted": "Interrupted",
}
_ROW = "{:>10}  {:<11}  {:>11}  {:>13}  {:>9}  {:>6}  {:>8}"


def heading(plan: Plan, runs: int) -> str:
    problem, tree, first = plan.problem, plan.tree, plan.first_seed
    seeds = f"seed {first}" if runs == 1 else f"seeds {first} to {first + runs - 1}"
    return (
        f"{click.style(problem.name, bold=True)}: {problem.description}\n"
        f"preset {plan.recipe.preset}: {tree.population:,} trees of {', '.join(tree.functions)}; "
        f"{seeds}; backend {plan.backend.name} ({plan.backend.hardware})\n"
    )


def result(run: Result) -> str:
    ending = click.style(
        "Solved" if run.solved else ENDINGS[run.stop_reason],
        fg="green" if run.solved else "yellow",
        bold=True,
    )
    return (
        f"{ending} after {counted(run.generations, 'generation')} and "
        f"{run.evaluations:,} evaluations, in {duration(run.seconds)}.\n"
        f"{_cases_right(run)}\n\n"
        f"{'The program' if run.solved else 'The best so far'}, {_shape(run)}:\n"
        f"{program(run.program)}"
    )


def result_row(run: Result, with_header: bool) -> str:
    header = _ROW.format("seed", "stop", "generations", "evaluations", "errors", "size", "time")
    counts = (f"{count:,}" for count in (run.generations, run.evaluations, run.errors, run.size))
    row = _ROW.format(run.seed, run.stop_reason, *counts, duration(run.seconds))
    return f"{click.style(header, bold=True)}\n{row}" if with_header else row


def summary(results: Results) -> str:
    figures = results.summary()
    text = f"\nSolved {figures['solved']} of {counted(figures['runs'], 'run')}"
    if not figures["solved"]:
        return f"{text}."
    return (
        f"{text} ({figures['success_rate']:.0%}).\n"
        f"Medians of the solved runs: {figures['median_generations']:g} generations, "
        f"{figures['median_evaluations']:,.0f} evaluations, {figures['median_size']:g} nodes, "
        f"{duration(figures['median_seconds'])}."
    )


def verdict(judged: Verdict) -> str:
    text = f"{judged.problem}, {_shape(judged)}; backend {judged.backend}\n{_cases_right(judged)}"
    if case := judged.counterexample:
        inputs = " ".join(f"{spell(name)}={value}" for name, value in case["inputs"].items())
        text += f"\nWrong at {inputs}: it gives {case['got']}, not {case['expected']}."
    return text


def _cases_right(scored: Result | Verdict) -> str:
    proof = ", proved" if scored.proved else ""
    return f"Cases right: {scored.cases - scored.errors} of {scored.cases}{proof}."


def _shape(scored: Result | Verdict) -> str:
    return f"{counted(scored.size, 'node')} of depth {scored.depth}"
