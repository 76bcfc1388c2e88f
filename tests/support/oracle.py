"""An evaluator that shares nothing with gpu-gp: nested tuples, one case at a time."""

import re

from hypothesis import strategies

FUNCTIONS = {
    "not": lambda a: not a,
    "and": lambda a, b: a and b,
    "or": lambda a, b: a or b,
    "xor": lambda a, b: a != b,
    "nand": lambda a, b: not (a and b),
    "nor": lambda a, b: not (a or b),
    "xnor": lambda a, b: a == b,
    "maj": lambda a, b, c: a + b + c >= 2,
    "if": lambda a, b, c: b if a else c,
}
MUX11 = (
    "if(a0, if(a1, if(a0, if(a2, d7, d3), d2), if(a2, d5, if(a1, d2, if(a0, d1, d0)))), "
    "if(a2, if(a1, if(a1, if(a2, d6, d3), d1), d4), if(a1, d2, if(a0, d1, d0))))"
)


def trees(inputs, max_leaves=40):
    def calls(children):
        return strategies.one_of(
            strategies.tuples(strategies.just(name), *[children] * function.__code__.co_argcount)
            for name, function in FUNCTIONS.items()
        )

    leaves = strategies.sampled_from([*inputs, "true", "false"])
    return strategies.recursive(leaves, calls, max_leaves=max_leaves)


def text(tree):
    return tree if isinstance(tree, str) else f"{tree[0]}({', '.join(map(text, tree[1:]))})"


def parse(program):
    stack = [[]]
    for name, mark in re.findall(r"(\w*)([(),]|$)", program.replace(" ", "")):
        if mark == "(":
            stack.append([name])
        elif name:
            stack[-1].append(name)
        if mark == ")":
            call = tuple(stack.pop())
            stack[-1].append(call)
    return stack[0][0]


def value(tree, case):
    if isinstance(tree, str):
        return tree == "true" if tree in ("true", "false") else bool(case[tree])
    return FUNCTIONS[tree[0]](*(value(child, case) for child in tree[1:]))


def depth(tree):
    return 0 if isinstance(tree, str) else 1 + max(map(depth, tree[1:]))


def all_cases(inputs):
    return [{name: c >> i & 1 for i, name in enumerate(inputs)} for c in range(2 ** len(inputs))]


def multiplexer(case):
    address = sum(bit << int(name[1:]) for name, bit in case.items() if name[0] == "a")
    return bool(case[f"d{address}"])


def even_parity(case):
    return sum(case.values()) % 2 == 0


def errors(tree, inputs, truth):
    return sum(value(tree, case) != truth(case) for case in all_cases(inputs))
