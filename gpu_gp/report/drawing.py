"""Where the nodes of a circuit's trees go on a page, with the roots on top."""

from collections import deque
from dataclasses import dataclass, field

from gpu_gp.export.records import Record
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_NUMBER, token_number
from gpu_gp.programs.tree import fold
from gpu_gp.programs.vocabulary import Vocabulary
from gpu_gp.report.charts import label
from gpu_gp.report.words import cut

MOST_NODES, MOST_LEVELS, MOST_OUTPUTS = 250, 24, 32
LONGEST_NAME = 26
CHARACTER, GAP = 7, 11  # pixels


@dataclass
class Node:
    text: str
    children: list["Node"] = field(default_factory=list)
    size: int = 1


def drawing(circuit: Circuit) -> Record:
    """A subtree that there is no room for becomes a leaf that gives its size."""
    vocabulary, roots = circuit.vocabulary, []
    for name, tree in list(zip(circuit.outputs, circuit.trees, strict=True))[:MOST_OUTPUTS]:
        root = fold(
            tree.tokens,
            lambda token: Node(_leaf_text(token, vocabulary)),
            lambda token, nodes: Node(
                vocabulary.spelling(token), list(nodes), 1 + sum(each.size for each in nodes)
            ),
        )
        roots.append(Node(name, [root], root.size) if len(circuit.trees) > 1 else root)
    _prune(roots)
    nodes: list[Record] = []
    width = 0.0

    def place(node: Node, level: int) -> Record:
        nonlocal width
        text, start = cut(node.text, LONGEST_NAME), width
        children = [place(each, level + 1) for each in node.children]
        width = max(width, start + GAP + CHARACTER * max(len(text), 2))
        x = (children[0]["x"] + children[-1]["x"] if children else start + width) / 2
        nodes.append({"x": round(x), "level": level, "text": label(text)})
        nodes[-1]["children"] = [each["x"] for each in children]
        return nodes[-1]

    for root in roots:
        place(root, 0)
    return {"nodes": nodes, "width": width}


def _leaf_text(token: int, vocabulary: Vocabulary) -> str:
    if token >= FIRST_NUMBER:
        return f"{token_number(token):.4g}"
    if (
        token < FIRST_INPUT
        or (feature := vocabulary.features[token - FIRST_INPUT]).test == "missing"
    ):
        return vocabulary.spelling(token)
    name = vocabulary.inputs[feature.input]
    return f"{name} = {vocabulary.category(feature)}" if feature.test else name


def _prune(roots: list[Node]) -> None:
    waiting, count = deque((root, 1) for root in roots), len(roots)
    while waiting:
        node, level = waiting.popleft()
        if node.children and (level == MOST_LEVELS or count + len(node.children) > MOST_NODES):
            node.text, node.children = f"[{node.size:,}]", []
        waiting.extend((each, level + 1) for each in node.children)
        count += len(node.children)
