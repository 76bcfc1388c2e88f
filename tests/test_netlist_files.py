"""Reading `.truth`, BLIF, AIGER and Verilog files."""

import gzip

import numpy as np
import pytest

import gpu_gp
from gpu_gp.problems.cases import to_bits

BLIF = """# a full adder
.model add
.inputs a b \\
  c
.outputs s co
.names t c s
10 1
01 1
.names a b t
00 0
11 0
.names a b c t co
11-- 1
--11 1
.end
"""
AAG = "aag 10 3 0 2 7\n2\n4\n6\n18\n21\n"
AAG += "20 9 15\n8 2 4\n10 3 5\n12 9 11\n14 12 6\n16 13 7\n18 15 17\n"
VERILOG = """module half(input x,y, output s,c); xor (s,x,y); nand g(n,x,y); not (c,n); endmodule
module add(a, c, s);
  input [1:0] a; input c; output [1:0] s;
  wire [2:0] t;  // inner
  half one(a[0], a[1], t[0], t[1]), two(.x(t[0]), .y(c), .s(s[0]), .c(t[2]));
  assign s[1] = |t[2:1] ? 1'b1 : 1'b0;
endmodule
"""
FILES = {"f.blif": BLIF, "f.aag": AAG, "f.v": VERILOG, "f.truth": "10010110\n11101000"}


def numbers_in(path):
    cases = gpu_gp.Problem.from_file(path).cases
    return (2 ** np.arange(len(cases.targets)) @ to_bits(cases.targets, cases.size)).tolist()


@pytest.mark.parametrize("name", FILES)
def test_a_full_adder_reads_however_it_was_saved(name, file):
    text, expected = FILES[name], [case.bit_count() for case in range(8)]
    spaced = text.replace("\n", " \n\n") if name != "f.blif" else text.replace(" ", "\t")
    for content in text, text.replace("\n", "\r\n"), "\ufeff" + text, text.encode("utf-16"), spaced:
        assert numbers_in(file(name, content)) == expected
    assert numbers_in(file(f"{name.upper()}.gz", gzip.compress(text.encode()))) == expected


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ("assign y = a * b;", lambda a, b: a * b),
        ("assign y = a - b;", lambda a, b: (a - b) % 16),
        ("assign y = $unsigned(a);", None),
        ("wire signed [1:0] p = a; assign y = p;", lambda a, b: a + 12 * (a > 1)),
        (
            "assign y = {a == b, a && b, {2{~^b}}};",
            lambda a, b: 8 * (a == b) + 4 * bool(a and b) + 3 * (b in (0, 3)),
        ),
        (
            "wire [0:3] p = {a, b}; assign {y[1:0], y[3:2]} = {p[0+:2], p[2], p[3]};",
            lambda a, b: a + 4 * b,
        ),
        (
            "genvar i; for (i = 0; i < 4; i = i + 1) begin : g wire t = a[i / 2];"
            " assign y[i] = t ^ b[i % 2]; end",
            lambda a, b: (3 * (a & 1) + 6 * (a & 2)) ^ 5 * b,
        ),
    ],
)
def test_verilog_expressions_have_their_widths_and_signs(body, value, file, refusal):
    path = file("f.v", f"module m(input [1:0] a, b, output [3:0] y);\n{body}\nendmodule")
    if value:
        assert numbers_in(path) == [value(case & 3, case >> 2) for case in range(16)]
    else:
        assert "line 2" in refusal("run", path)


def test_buses_and_their_direction_come_back_in_verilog(file):
    text = (
        "module m(input [0:2] a, input e, output [4:3] y); assign y = a[0:1] & {e, a[2]}; endmodule"
    )
    model = gpu_gp.run(path := file("f.v", text), generations=0).model
    written = model.export("verilog", module="Gate")
    assert all(x in written for x in ("module Gate(", "input [0:2] a;", "output [4:3] y;"))
    assert numbers_in(file("back.v", written)) == numbers_in(path)
    for name, suffix in ("aag", "aag"), ("aiger", "aig"):
        back = file(f"back.{suffix}", model.export(name))
        assert numbers_in(back) == numbers_in(path)
        assert gpu_gp.Problem.from_file(back).inputs == model.inputs


def test_names_that_need_escaping_come_back_from_verilog(file):
    text = ".inputs wire x[2] sum\n.outputs y.0\n.names wire x[2] sum y.0\n101 1\n"
    written = gpu_gp.run(path := file("f.blif", text), generations=0).model.export("verilog")
    back = gpu_gp.Problem.from_file(file("back.v", written))
    assert (back.inputs, back.outputs) == (("wire", "x[2]", "sum"), ("y.0",))
    assert "input sum;" in written and numbers_in(back.name) == numbers_in(path)


def test_external_dont_cares_are_used(file):
    text = ".inputs a b\n.outputs y\n.names a b y\n11 1\n.exdc\n.names a b y\n10 1\n.end"
    assert gpu_gp.run(file("f.blif", text), generations=3).program == "a"


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("f.blif", "10 1", "1 1", "line 7: a row needs 2"),
        ("f.blif", "01 1", "01 0", "line 8: the rows of one .names"),
        ("f.blif", "a b t", "a q t", "line 9: 'q' is read, but nothing drives it"),
        ("f.blif", "a b t", "a s t", "depends on itself"),
        ("f.blif", "t co", "t s", "line 12: 's' is driven twice; see line 6"),
        ("f.blif", ".end", ".latch s q 0", "line 15: '.latch' cannot be read"),
        ("f.aag", "10 3 0", "10 3 1", "line 1: the circuit has latches"),
        ("f.aag", "8 2 4", "8 2 44", "line 8: literal 44 is past"),
        ("f.aag", "18 15 17\n", "", "the file ends before a gate"),
        ("f.aag", "2 7", "2 6", "line 13: '18 15 17' names no input"),
        ("f.aag", "aag", "aig", "gate"),
        ("f.v", "wire [2:0] t;", "wire [2:0] t", "line 4: expected ';'"),
        ("f.v", "half one", "full one", "line 5: unknown module 'full'"),
        ("f.v", "// inner", "reg r; always @(c) r = c;", "line 4: 'always"),
        ("f.v", "// inner", "assign s[0] = c;", "'s[0]' is driven twice"),
        ("f.v", "// inner", '\n`include "f.v"', "line 5"),
        ("f.v", "t[2:1]", "t[3:1]", "line 6"),
        ("f.v", "t[2:1]", "t[1:2]", "line 6"),
        ("f.v", "1'b0", "1'bx", "line 6: a constant has x"),
        ("f.truth", "1110", "110", "line 2: it has 7 digits"),
        ("f.truth", "1001", "1a01", "line 1: 'a' is not"),
    ],
)
def test_a_malformed_file_gets_its_line_and_the_cause(name, old, new, message, file, refusal):
    assert message in refusal("run", file(name, FILES[name].replace(old, new)))
