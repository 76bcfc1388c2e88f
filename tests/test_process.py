"""What shows only in a whole process: signals, terminals, imports, caches and forks."""

import os
import pty
import re
import runpy
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import gpu_gp

COMMAND = [sys.executable, "-m", "gpu_gp"]
DOCS = Path(__file__).parents[1] / "docs"
EXAMPLES = sorted(Path(__file__).parents[1].glob("examples/*.py"))


def python(*words, **options):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, **options)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_prints_the_best_so_far(number, status):
    gpu_gp.run("parity12", functions="and", generations=0)  # so that nothing is left to compile
    with subprocess.Popen(
        [*COMMAND, "run", "parity12", "--functions", "and", "--time-limit", "100"],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(number)
        output = process.stdout.read()
    assert process.returncode == status
    assert "Interrupted" in output and "The best so far" in output


def test_a_signal_abandons_the_compiling_of_a_first_run(tmp_path):
    with subprocess.Popen(
        [*COMMAND, "run", EXAMPLES[0].with_name("pendulum.csv")],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"GPU_GP_CACHE_DIR": str(tmp_path)},
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        notes = process.stderr.read()
    assert process.returncode == 143 and notes.endswith("Interrupted.\n")
    assert not list(tmp_path.rglob("_breed-*"))


def test_what_is_compiled_ahead_is_what_the_runs_call():
    script = """if True:
        import gc, pickle, gpu_gp
        from numba.core.registry import CPUDispatcher
        from gpu_gp.runs.plan import make_plan
        from gpu_gp.runs.run import Run
        def compiled():
            found = (x for x in gc.get_objects() if type(x) is CPUDispatcher)
            return sum(len(each.signatures) for each in found)
        for problem in "mux11", "sunspots":
            run = Run(make_plan(problem, {"method": "tree", "generations": 1, "backend": "cpu"}), 1)
            run.advance(lambda _: False)
            before, calls = compiled(), pickle.loads(pickle.dumps(run._search._later_calls()))
            print(len([call() for call in calls]), compiled() - before)
    """
    assert python("-c", script).stdout == "1 0\n4 0\n"


def test_the_bar_shows_on_a_terminal_only():
    words = [*COMMAND, "run", "mux11", "--seed", "1"]
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        words, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    assert b"loss " in shown and b"Solved" in shown
    piped = subprocess.run(words, capture_output=True)
    assert piped.stderr == b"" and b"\x1b" not in piped.stdout


def test_verilog_leaves_nothing_on_stderr():
    done = python(
        "-m",
        "gpu_gp",
        "export",
        Path(__file__).with_name("stored") / "model-1.json",
        "--format",
        "verilog",
        "--allow-inexact",
    )
    assert "endmodule" in done.stdout and done.stderr == ""


def test_help_imports_nothing_heavy():
    imports = python("-X", "importtime", "-m", "gpu_gp", "run", "--help").stderr
    assert "click" in imports and not any(name in imports for name in ("numpy", "numba", "rich"))


def test_compiling_is_announced_once_and_survives_a_useless_cache(tmp_path):
    def announces(cache):
        environment = os.environ | {"GPU_GP_CACHE_DIR": str(cache)}
        done = python("-m", "gpu_gp", "eval", "mux11", "d0", "--backend", "numpy", env=environment)
        assert "1152 of 2048" in done.stdout
        return done.stderr.count("Compiling")

    assert [announces(tmp_path), announces(tmp_path)] == [1, 0]
    assert announces(Path(os.devnull, "unwritable")) == 1


def test_runs_work_in_forked_children():
    script = """if True:
        import multiprocessing, gpu_gp
        def solve(seed): return gpu_gp.run("mux11", seed=seed, backend="cpu")
        expected = [solve(seed).program for seed in (1, 2)]
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print([result.program for result in pool.map(solve, (1, 2))] == expected)
    """
    assert python("-c", script, timeout=120).stdout == "True\n"


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_prints_what_it_says(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(example), run_name="__main__")
    promised = example.read_text().partition("Prints:\n")[2].partition('"""')[0]
    assert capsys.readouterr().out.split() == promised.split() != []


def test_the_python_in_the_manual_runs(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)
    blocks += re.findall(r"```python\n(.*?)```", (DOCS / "guide-deap.md").read_text(), re.DOTALL)
    done = python("-c", "".join(blocks), cwd=tmp_path)
    assert done.returncode == 0 and "[0 1 1 0]" in done.stdout, done.stderr


@pytest.mark.parametrize("guide", sorted(DOCS.glob("guide-*.md")), ids=lambda path: path.stem)
def test_the_commands_in_a_guide_run(guide, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(EXAMPLES[0].parent)
    commands = re.findall(r"^(?:\$ )?gpu-gp (.*)", guide.read_text(), re.MULTILINE)
    assert commands
    for command in commands:
        words = shlex.split(command.partition(" > ")[0], comments=True)
        budget = ["--generations", 4, "--threads", 1] if words[0] == "run" else []
        done = cli(*words, *budget)
        assert done.returncode == 0, done.stderr
