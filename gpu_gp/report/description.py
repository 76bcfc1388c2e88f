"""What there is to say of a result, as blocks that the terminal and the pages each lay out."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from gpu_gp.engine.stop import ENDINGS
from gpu_gp.models.model import Model
from gpu_gp.models.rules import RuleList, RuleModel
from gpu_gp.names import printable
from gpu_gp.programs.infix import infix
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.tree import Forest
from gpu_gp.programs.vocabulary import listed, spell
from gpu_gp.scores.evaluation import Evaluation
from gpu_gp.wording import counted, figure, percent

MOST_NAMED_REGISTERS, MOST_COLUMN_LINES = 24, 30
FRONT_ROWS, RULE_ROWS, OTHER_ROWS = 12, 40, 12  # where room is short
EXACT_R2 = 1 - 1e-9


class Block(NamedTuple):
    """A title over text, program text or a table, with a note below."""

    name: str
    title: str = ""
    code: str = ""
    rows: list[list[str]] | None = None  # the header first
    essential: Collection[int] | None = None  # the rows to keep where room is short, from 1
    note: str = ""


def verdict(run: Mapping[str, Any]) -> tuple[str, bool]:
    """Say how a run ended, from the keys of `--json`, and whether that is a full success."""
    if not run["solved"]:
        return ENDINGS.get(run["stop_reason"], "Not finished"), False
    test = run.get("test") or {}
    score = test.get("accuracy", test.get("r2", 1))
    if not run.get("proved") and (score is None or score < EXACT_R2):
        return "Right on the training cases, but wrong on test cases", False
    if run.get("proved") is False:
        return "Right on the cases scored, but not proved", False
    return "Solved and proved" if run.get("proved") else "Solved", True


def blocks(scored: Evaluation) -> list[Block]:
    """Describe a model, and then its scores by output or by class."""
    model = scored.model
    found = list(_genomes(model))
    if isinstance(model, RuleModel):
        found += _rules(model)
    else:
        found += _programs(scored) if scored.task == "boolean" else _formulas(scored)
    return [*found, *_outputs(scored), *_recall(scored)]


def scores(scored: Evaluation) -> list[str]:
    """Say in a few sentences how well a model did."""
    return _on_bits(scored) if scored.task == "boolean" else _on_numbers(scored)


def shape(forest: Forest) -> str:
    if isinstance(forest, Netlist):
        return f"{counted(forest.size, 'gate')} of depth {forest.depth}"
    text = f"{counted(forest.size, 'node')} of depth {forest.depth}"
    if len(forest.outputs) > 1 and not forest.vocabulary.is_numeric:
        text += f", or {counted(forest.gate_count, 'gate')} when shared"
    return text


def column_lines(treatment: Mapping[str, str]) -> list[str]:
    """Write a line for each way in which columns are treated."""
    by_kind: dict[str, list[str]] = {}
    for name, kind in treatment.items():
        by_kind.setdefault(kind, []).append(name)
    lines = [f"{listed(names)}: {kind}" for kind, names in by_kind.items()]
    return _first(lines, MOST_COLUMN_LINES, "...; --json lists every column")


def _first(lines: list[str], most: int, ellipsis: str) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], ellipsis]


def _on_bits(scored: Evaluation) -> list[str]:
    what = "right" if scored.max_error is None else f"within {scored.max_error:,}"
    text = f"Cases {what}: {scored.cases - scored.loss} of {scored.cases}."
    if scored.sample:
        text += " They are a sample of all cases."
    if scored.proved:
        text += f" Proved {what} on every case."
    elif not scored.loss:
        text += " Not proved on the cases beyond these."
    lines = [text]
    if scored.worst_error is not None:
        lines.append(f"The number is off by {scored.worst_error:,} at worst.")
    if scored.test and (cases := scored.test["cases"]):
        right = cases - scored.test["errors"]
        lines.append(f"Test cases {what}: {right} of {cases} ({percent(right / cases)}).")
    return lines


def _on_numbers(fit: Evaluation) -> list[str]:
    name = str(fit.loss_name)
    if fit.r2 is None and fit.accuracy is None:
        return [f"The loss is {figure(fit.loss)}."]
    lines = [f"On {_quality(vars(fit), name, 'row')}"]
    lines += [f"On {_quality(fit.test, name, 'test row')}"] if fit.test else []
    if fit.chi_square is not None and math.isfinite(fit.chi_square):
        freedom = counted(fit.degrees_of_freedom or 0, "degree")
        lines.append(f"Chi-square {figure(fit.chi_square)} on {freedom} of freedom.")
    lines += [f"Fitness: {fit.fitness:.8g}."] if fit.fitness is not None else []
    if fit.dropped_rows:
        lines.append(f"Dropped {counted(fit.dropped_rows, 'row')} with no target.")
    return lines


def _quality(found: Mapping[str, Any], loss_name: str, noun: str) -> str:
    if found.get("r2") is None:
        quality = f"accuracy {percent(found['accuracy'])}"
        if found.get("majority") is not None:
            quality += f" (the commonest class alone has {percent(found['majority'])})"
    elif math.isfinite(found["loss"]):
        quality = f"R-square {figure(found['r2'])}"
    else:
        return f"{counted(found['cases'], noun)}: invalid, since some output is not finite."
    return f"{counted(found['cases'], noun)}: {quality}, {loss_name} {figure(found['loss'])}."


def _outputs(scored: Evaluation) -> Iterator[Block]:
    if outputs := scored.outputs:
        rows = [[spell(x["name"]), figure(x["errors"]), _standing(x)] for x in outputs]
        wrong = [at for at, each in enumerate(outputs, 1) if each["errors"]][:RULE_ROWS]
        yield Block("outputs", rows=[["output", "errors", "verdict"], *rows], essential=wrong)


def _standing(output: Mapping[str, Any]) -> str:
    return "proved" if output["proved"] else "wrong" if output["errors"] else "not proved"


def _recall(fit: Evaluation) -> Iterator[Block]:
    if fit.recall and fit.classes:
        columns = {"recall": fit.recall, "test recall": (fit.test or {}).get("recall")}
        shares = {name: each for name, each in columns.items() if each}
        rows = [
            [printable(str(label)), *("" if x is None else percent(x) for x in cells)]
            for label, *cells in zip(fit.classes, *shares.values(), strict=True)
        ]
        yield Block("recall", rows=[["class", *shares], *rows], essential=range(OTHER_ROWS + 1))


def _genomes(model: Model) -> Iterator[Block]:
    """Show the chromosomes, listings or functions that a model came from, if it has any."""
    kind, texts = model.genomes or ("", ())
    for name, text in zip(model.forest.outputs, texts, strict=False):
        size, note = f", of size {model.size}" if model.listings else "", ""
        which = f" for {spell(name)}" if len(texts) > 1 else size
        if model.listings and name == model.forest.outputs[-1]:
            leaves = list(model.forest.vocabulary.leaves)
            named = [f"I{at} is {leaf}" for at, leaf in enumerate(leaves) if leaf != f"I{at}"]
            named = _first(named, MOST_NAMED_REGISTERS, "...")
            note = ", ".join([*named, f"I{len(leaves)} is the output."])
        code = text.replace("; ", "\n") if model.listings else text
        yield Block(kind, f"The {kind}{which}", code, note=note)


def _programs(scored: Evaluation) -> Iterator[Block]:
    """Show a run's program, and any simpler form of it. `eval` does not repeat the user's own."""
    forest, evolved = scored.model.forest, getattr(scored, "evolved_size", None)
    if evolved is not None:
        was = f" (evolved with {evolved:,})" if evolved != scored.size else ""
        noun = "circuit" if isinstance(forest, Netlist) else "program"
        title = f"The {noun}" if scored.solved else "The best so far"
        yield Block("program", f"{title}, {shape(forest)}{was}", scored.program)
    if scored.simplified_size != scored.size:
        yield Block("program", f"Simplified, {shape(scored.simplest)}", str(scored.simplest))
    if scored.front and (len(scored.front) > 1 or scored.area):
        keys = ["gates", *(["area"] if scored.area else []), "depth"]
        rows = [
            ["*" if x["chosen"] else "", *(figure(x[key]) for key in keys)] for x in scored.front
        ]
        yield Block("front", rows=[["", *keys], *rows], essential=_spread(len(rows)))


def _spread(count: int) -> set[int]:
    return {*range(1, count, -(-count // FRONT_ROWS)), count}


def _formulas(fit: Evaluation) -> Iterator[Block]:
    forest, front = fit.model.forest, fit.front or []
    if len(front) > 1 and len(forest.trees) == 1:
        reason = _reason_for_choice(front, fit.noise if fit.chi_square is None else None)
        yield _front(front, str(fit.loss_name))._replace(note=reason)
    elif front and len(fit.model.outputs) > 1:
        for name in fit.model.outputs:
            own = [each for each in front if each["output"] == name]
            yield _front(own, str(fit.loss_name))._replace(title=spell(name))
    if fit.parameters and not (fit.solved and front):
        yield Block("parameters", rows=_parameters(fit.parameters, fit.model))
    what = "The formula"
    if fit.classes:
        target = spell(fit.model.outputs[0])
        what = f"The log-odds of each class of {target} against the rest"
        if len(fit.classes) == 2:
            no, yes = (printable(str(each)) for each in fit.classes)
            what = f"The log-odds that {target} is {yes} and not {no}"
    pairs = zip(forest.outputs, fit.model.shown.trees, strict=True)
    formulas = "\n".join(f"{spell(name)} = {infix(tree)}" for name, tree in pairs)
    yield Block("formula", f"{what}, {counted(forest.size, 'node')}", formulas)


def _parameters(parameters: dict[str, dict[str, Any]], model: Model) -> list[list[str]]:
    """Tabulate the fitted numbers. With groups, each has a row and each parameter a column."""
    if not (group := getattr(model, "assumptions", {}).get("group")):
        rows = [["parameter", "value", "standard error", "95% interval"]]
        for name, each in parameters.items():
            interval = " to ".join(map(figure, each["interval"]))
            rows.append([printable(name), f"{each['value']:.8g}", f"{each['error']:.4g}", interval])
        return rows
    by_label: dict[str, dict[str, str]] = {}
    for key, each in parameters.items():
        name, _, label = printable(key).removesuffix("]").partition("[")
        by_label.setdefault(label, {})[name] = f"{each['value']:.6g} +- {each['error']:.2g}"
    header = [spell(group), *next(iter(by_label.values()))]
    return [header, *([label, *x.values()] for label, x in by_label.items())]


def _runner_up(front: list[dict[str, Any]]) -> dict[str, Any] | None:
    others = [x for x in front if x.get("description_length") is not None and not x["chosen"]]
    return min(others, key=lambda each: each["description_length"], default=None)


def _reason_for_choice(front: list[dict[str, Any]], noise: str | None) -> str:
    if not (second := _runner_up(front)):
        return ""
    kind = "the noise of counts" if noise == "counts" else f"{noise} noise"
    assumed = f", with {kind}" if noise else ""
    return (
        f"* has the shortest description of itself and its errors{assumed}: "
        f"{second['description_length']:,.1f} nats less than the one of "
        f"{counted(second['size'], 'node')}."
    )


def _front(front: list[dict[str, Any]], loss_name: str) -> Block:
    """Tabulate the Pareto front, with a star at the chosen formula."""
    titles = {"size": "nodes", "loss": loss_name} | ({"r2": "R-square"} if "r2" in front[0] else {})
    tested = [key for key in ("r2", "loss") if key in front[0].get("test", ())][:1]
    rows = [["", *titles.values(), *(f"test {titles[key]}" for key in tested), "formula"]]
    for each in front:
        figures = [*(each[key] for key in titles), *(each["test"][key] for key in tested)]
        cells = ("undefined" if x is None else figure(x) for x in figures)
        rows.append(["*" if each["chosen"] else "", *cells, each["formula"]])
    second = _runner_up(front)
    marked = {at for at, each in enumerate(front, 1) if each["chosen"] or each is second}
    return Block("front", rows=rows, essential=_spread(len(front)) | marked)


def _rules(model: RuleModel) -> Iterator[Block]:
    rules, is_list = model.rules, isinstance(model, RuleList)
    how = "the first that matches decides" if is_list else "each that matches adds its weight"
    header = ["then", *([] if is_list else ["weight"]), "rows", "coverage", "accuracy", "if"]
    cells = (_cells(rule, len(model.outputs) > 1) for rule in rules)
    rows = [header, *([each[key] for key in header] for each in cells)]
    title = f"{counted(len(rules), 'rule')}; {how}"
    yield Block("rules", title, rows=rows, essential=range(RULE_ROWS + 1))
    yield importance_block(model.importance)
    if len(model.subgroups) > 1:
        rows = [[f"{each['share']:.1%}", listed(each["inputs"])] for each in model.subgroups]
        title = "Rows, by the inputs that explain them"
        yield Block("subgroups", title, rows=[["rows", "inputs"], *rows])


def importance_block(shares: Mapping[str, float]) -> Block:
    if not shares:
        return Block("shares", note="No input tells enough to be used.")
    rows = [["share", "input"], *([f"{x:.1%}", spell(name)] for name, x in shares.items())]
    return Block("shares", "Importance", rows=rows, essential=range(OTHER_ROWS + 1))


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
