"""An and-inverter graph in the binary AIGER format."""

from gpu_gp.models.export.aag import parts
from gpu_gp.models.model import BooleanModel

IS_NETLIST = True


def render(model: BooleanModel) -> bytes:
    counts, roots, gates, names = parts(model)
    content = bytearray("\n".join([f"aig {counts}", *roots, ""]).encode())
    for difference in (each for x, a, b in gates for each in (x - a, a - b)):
        while difference > 127:
            content.append(difference & 127 | 128)
            difference >>= 7
        content.append(difference)
    return bytes(content) + "\n".join([*names, ""]).encode()
