"""Input past a stated limit is refused before it has been taken in."""

import gzip

import pytest

MEGABYTE = 2**20


def endless(start, unit):
    """Expands to 8 GB, which no test could afford to read."""
    return gzip.compress(start) + gzip.compress(unit * (MEGABYTE // len(unit))) * 8192


@pytest.mark.parametrize(
    ("words", "name", "start", "unit", "cause"),
    [
        (["run"], "t.csv.gz", b"a,b\n1,", b"1", "a line must be under 16,777,216"),
        (["run"], "t.csv.gz", b"", b"1," * 70_000 + b"\n", "at most 65,536 columns"),
        (["run"], "t.pla.gz", b".i 2\n.o 1\n", b"1", "a line must be under 16,777,216"),
        (["run"], "t.pla.gz", b".i 30000\n.o 1\n", b"1" * 30_001 + b"\n", "at most 34 cubes"),
        (["run"], "t.pla.gz", b".i 30000\n.o 1000\n", b"\n", ".i times .o can be at most"),
        (["eval", "mux6"], "p.txt.gz", b"", b"not(", "at most 1,048,576 bytes"),
        (["export"], "m.json.gz", b"", b" ", "at most 1,048,576 bytes"),
        (["run", "mux6", "--config"], "c.toml.gz", b"", b"#\n", "at most 1,048,576 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_endless_file_is_refused(refusal, file, monkeypatch, words, name, start, unit, cause):
    monkeypatch.setattr("gpu_gp.readers.pla.MOST_SYMBOLS", MEGABYTE)
    monkeypatch.setattr("gpu_gp.readers.files.MOST_TEXT_BYTES", MEGABYTE)
    assert cause in refusal(*words, file(name, endless(start, unit)))


def test_too_many_inputs_are_refused_unless_a_few_are_chosen(refusal, record, file):
    names = [f"c{at}" for at in range(30_002)]
    path = file("t.csv", "\n".join(map(",".join, [names, ["0"] * 30_002, ["1"] * 30_002])))
    assert "1 to 30,000 inputs, not 30,001" in refusal("run", path)
    assert record("run", path, "--inputs", "c7")["program"] == "c7"


def test_nodes_are_counted_however_they_are_written(refusal, file, monkeypatch):
    monkeypatch.setattr("gpu_gp.programs.parsing.MOST_NODES", 1000)
    path = file("t.csv", "x,y\n1,2\n2,3\n3,5\n")
    assert "a program can have at most" in refusal("eval", path, file("p.txt", "x or " * 501 + "x"))


@pytest.mark.parametrize("value", ["[" * 100_000, "9" * 5000], ids=["deep", "long"])
def test_a_config_beyond_the_toml_reader_is_refused(refusal, file, value):
    assert "c.toml" in refusal("run", "mux6", "--config", file("c.toml", f"seed = {value}"))


def test_a_long_unclosed_quote_is_read_once(refusal, file):
    assert "is not quoted as in JSON" in refusal("eval", "mux6", file("p.txt", '"\\' * MEGABYTE))
