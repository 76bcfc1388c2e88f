import json

import pytest
from support import oracle
from support.runs import UNTIMED

import gpu_gp


def test_run_prints_the_setting_and_the_program(cli):
    done, result = cli("run", "mux11", "--seed", 1), gpu_gp.run("mux11", seed=1)
    assert done.returncode == 0
    for expected in "seed 1", f"backend {result.backend}", "2048 of 2048", result.program:
        assert expected in done.stdout


def test_json_is_a_line_a_run_and_matches_python(cli):
    done = cli("run", "mux6", "--seed", 7, "--runs", 3, "--json")
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert [record["seed"] for record in records] == [7, 8, 9]
    result = gpu_gp.run("mux6", seed=8)
    assert records[1] | UNTIMED == {key: getattr(result, key) for key in records[1]} | UNTIMED
    assert 0 < result.evaluator_seconds < result.seconds
    assert "Solved 3 of 3" in done.stderr


def test_a_drawn_seed_and_the_settings_repeat_the_run():
    first = gpu_gp.run("mux11", population=100)
    assert gpu_gp.run("mux11", seed=first.seed, **first.settings).program == first.program


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_options_override_a_config_file(cli, tmp_path, encoding, newline):
    lines = ["population = 30", "max-nodes = 20", 'functions = ["nand"]', "[mutation]", "point = 1"]
    (tmp_path / "run.toml").write_bytes(newline.join(lines).encode(encoding))
    done = cli("run", "mux6", "--config", tmp_path / "run.toml", "--population", 40, "--json")
    expected = {"population": 40, "max_nodes": 20, "functions": ["nand"], "mutation": {"point": 1}}
    assert json.loads(done.stdout)["settings"].items() >= expected.items()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"populaton = 3", "did you mean 'population'"),
        (b"population = true", "population must be a whole number"),
        (b"\npopulation 3", "line 2"),
        (b"max-nodes = 3\nmax_nodes = 4", "set twice"),
        ("seed = 1".encode("utf-16")[:-1], "save it as UTF-8"),
    ],
)
def test_a_bad_config_file_names_the_cause(refusal, tmp_path, content, cause):
    (tmp_path / "run.toml").write_bytes(content)
    assert cause in refusal("run", "mux6", "--config", tmp_path / "run.toml")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run mux12", "did you mean"),
        ("run", "PROBLEM"),
        ("walk", "walk"),
        ("run mux6 --populaton 5", "--population"),
        ("run mux6 --population 1", "population must be a whole number from 2"),
        ("run mux6 --population 9999999", "population times max_nodes"),
        ("run mux6 --seed -1", "seed"),
        ("run mux6 --runs 0", "runs"),
        ("run mux6 --parsimony 3", "from 1 to 2"),
        ("run mux6 --time-limit nan", "time_limit"),
        ("run mux6 --functions and,xorr", "did you mean 'xor'"),
        ("run mux6 --functions true", "at least one of"),
        ("run mux6 --mutation point=0", "above 0"),
        ("run mux6 --backend gpu", "unknown backend"),
        ("run mux6 --backend cpu --device 0", "device"),
        ("run mux6 --config missing.toml", "missing.toml: No such file"),
        ("eval mux6 and(d0)", "takes 2"),
        ("eval mux6 d7", "unknown input 'd7'"),
    ],
)
def test_bad_input_gets_one_line(refusal, words, cause):
    assert cause in refusal(*words.split())


def test_eval_proves_a_program_in_a_file(cli, tmp_path, backend):
    (tmp_path / "program.txt").write_text(oracle.MUX11.replace(" ", "\n"))
    done = cli("eval", "mux11", tmp_path / "program.txt", "--json", "--backend", backend)
    expected = {"size": 40, "depth": 5, "errors": 0, "cases": 2048, "proved": True}
    assert json.loads(done.stdout).items() >= expected.items()


def test_eval_shows_a_case_that_is_really_wrong(cli):
    verdict = json.loads(cli("eval", "mux11", "d0", "--json").stdout)
    case = verdict["counterexample"]
    assert (verdict["errors"], verdict["proved"]) == (896, False)
    assert case["inputs"]["d0"] == case["got"] != case["expected"]
    assert case["expected"] == oracle.multiplexer(case["inputs"])
    assert "1152 of 2048" in cli("eval", "mux11", "d0").stdout


def test_listings(cli):
    assert {"mux3", "mux521", "parity2"} <= set(cli("problems").stdout.split())
    assert {"cuda", "cpu", "numpy"} <= set(cli("info").stdout.split())
