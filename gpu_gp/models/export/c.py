"""A C function that needs at most the maths library."""

import json
from collections.abc import Sequence

from gpu_gp.models.export._gates import used_features, wire
from gpu_gp.models.formula import FormulaModel
from gpu_gp.models.model import BooleanModel
from gpu_gp.readers.numerals import marked_numbers

_PROBABILITIES = """\
    double total = 0;
    int best = 0;
    for (int i = 0; i < CLASSES; i++) {
        const double score = isnan(outputs[i]) ? 0 : fmax(-1e300, fmin(outputs[i], 1e300));
        outputs[i] = fmin(score, 0) - log1p(exp(-fabs(score)));
        if (outputs[i] > outputs[best]) best = i;
    }
    const double highest = outputs[best];
    for (int i = 0; i < CLASSES; i++) total += outputs[i] = exp(outputs[i] - highest);
    for (int i = 0; i < CLASSES; i++) outputs[i] /= total;
    return best;"""


def render(model: BooleanModel | FormulaModel) -> list[str]:
    if isinstance(model, BooleanModel):
        return _on_bits(model)
    return _on_integers(model) if model.forest.vocabulary.is_integer else _on_numbers(model)


def _on_bits(model: BooleanModel) -> list[str]:
    forest = model.forest
    gates, roots = wire(forest, ["0", "1", *(f"inputs[{i}]" for i in range(len(forest.inputs)))])
    return [
        "/* A Boolean model, exported by gpu-gp. */",
        "",
        _names("input_names", forest.inputs),
        _names("output_names", forest.outputs),
        "",
        "/* One case: a 0 or 1 for each of input_names in, and for each of output_names out. */",
        "void predict(const int *inputs, int *outputs)",
        "{",
        "    (void)inputs;",
        *(f"    const int {gate.name} = {gate.formula};" for gate in gates),
        *(f"    outputs[{i}] = {root} & 1;" for i, root in enumerate(roots)),
        "}",
    ]


def _on_integers(model: FormulaModel) -> list[str]:
    forest, vocabulary = model.forest, model.forest.vocabulary
    leaves = [
        f"(uint64_t)(inputs[{column}] == {category})" if test else f"(uint64_t)inputs[{column}]"
        for column, test, category in vocabulary.features
    ]
    gates, roots = wire(forest, ["0", "1", *leaves], number="(uint64_t)INT64_C({:.0f})")
    return [
        "/* A program on wrapping 64-bit integers, exported by gpu-gp. */",
        "",
        "#include <stdint.h>",
        "",
        "#define magnitude(a) ((int64_t)(a) < 0 ? 0 - (a) : (a))",
        "static inline uint64_t quotient(uint64_t a, uint64_t b)",
        "{",
        "    return b + 1 <= 1 ? 0 - a : (uint64_t)((int64_t)a / (int64_t)b);",
        "}",
        "",
        *_all_names(model),
        "",
        "/* One row. Input i is a number or a position in categories_i.",
        "   Returns 0, or 1 if the program divides by zero; then there is no output. */",
        "int predict(const int64_t *inputs, int64_t *outputs)",
        "{",
        "    (void)inputs;",
        *(f"    const uint64_t {gate.name} = {gate.formula};" for gate in gates),
        *(f"    if ({gate.operands[-1]} == 0) return 1;" for gate in gates if gate.may_fail),
        f"    outputs[0] = (int64_t){roots[0]};",
        "    return 0;",
        "}",
    ]


def _on_numbers(model: FormulaModel) -> list[str]:
    forest, vocabulary, reading = model.forest, model.forest.vocabulary, []
    for at, (column, test, category) in used_features(forest):
        cell, (categories, fill, _, notation) = f"inputs[{column}]", vocabulary.encodings[column]
        marks = (f" || {cell} == {mark!r}" for mark in marked_numbers(notation.missing))
        is_empty = f"(isnan({cell}){''.join(marks)})" if notation.missing else f"isnan({cell})"
        if categories:
            is_empty = f"!({cell} >= 0 && {cell} < {len(categories)})"
        value = {"is": f"{cell} == {category}", "missing": is_empty}.get(str(test))
        value = value or (cell if fill != fill else f"{is_empty} ? {fill!r} : {cell}")
        reading.append(f"    const double x{at} = {value};")
    features = (f"x{at}" for at in range(len(vocabulary.features)))
    gates, roots = wire(forest, ["0.0", "1.0", *features])
    roots = [f"-{roots[0]}", roots[0]] if len(model.classes) == 2 else roots
    return [
        f"/* A {model.task} model, exported by gpu-gp. Link it with -lm. */",
        "",
        "#include <math.h>",
        "",
        "#define where(condition, yes, no) ((condition) ? (double)(yes) : (double)(no))",
        "",
        *_all_names(model),
        "",
        "/* One row. Input i is a number or a position in categories_i; NAN if it is empty.",
        "   For classes, outputs gets their probabilities, and the likeliest is returned. */",
        f"{'int' if model.classes else 'void'} predict(const double *inputs, double *outputs)",
        "{",
        "    (void)inputs;",
        *reading,
        *(f"    const double {gate.name} = {gate.formula};" for gate in gates),
        *(f"    outputs[{i}] = {root};" for i, root in enumerate(roots)),
        *([_PROBABILITIES.replace("CLASSES", str(len(roots)))] if model.classes else []),
        "}",
    ]


def _all_names(model: FormulaModel) -> list[str]:
    encodings = model.forest.vocabulary.encodings
    arrays: dict[str, Sequence[str] | None] = {"input_names": model.forest.inputs}
    if set(units := [each.notation.meaning for each in encodings]) != {"numbers"}:
        arrays["input_units"] = units
    arrays["assumptions"] = [f"{key}: {json.dumps(x)}" for key, x in model.assumptions.items()]
    arrays["output_names"] = [str(label) for label in model.classes] or model.outputs
    arrays |= {f"categories_{at}": each.categories for at, each in enumerate(encodings)}
    return [_names(array, names) for array, names in arrays.items() if names]


def _names(array: str, names: Sequence[str]) -> str:
    return f"const char *const {array}[{len(names)}] = {{{', '.join(map(_literal, names))}}};"


def _literal(text: str) -> str:
    """Write a C string. A question mark is escaped too, since it could start a trigraph."""
    escaped = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return f'"{"".join(escaped)}"'
