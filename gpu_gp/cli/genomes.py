"""Chromosomes and listings as text for people."""

from gpu_gp.api.model import Model
from gpu_gp.cli.layout import INDENT
from gpu_gp.programs.vocabulary import spell

MOST_NAMED_REGISTERS = 24


def shown(model: Model) -> list[str]:
    if not model.genomes:
        return []
    (kind, texts), outputs, lines = model.genomes, model.circuit.outputs, []
    for name, text in zip(outputs, texts, strict=True):
        title = f"The {kind}" + f" for {spell(name)}" * (len(outputs) > 1)
        title += f", of size {model.size}" * (kind == "listing" and len(outputs) == 1)
        parts = text.split("; ") if model.listings else text.split("\n")
        lines += ["", f"{title}:", *(INDENT + part for part in parts)]
    return lines + _registers(model) if model.listings else lines


def _registers(model: Model) -> list[str]:
    leaves = list(model.circuit.vocabulary.leaves)
    named = [f"I{at} is {leaf}" for at, leaf in enumerate(leaves) if leaf != f"I{at}"]
    named[MOST_NAMED_REGISTERS:] = ["..."] * (len(named) > MOST_NAMED_REGISTERS)
    return [f"{', '.join([*named, f'I{len(leaves)} is the output'])}."]
