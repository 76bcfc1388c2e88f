"""Output that cannot be written: a full disk, or a pipe whose reader has gone."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import gpu_gp

pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


def command(*words, **streams):
    words = [sys.executable, "-m", "gpu_gp", *map(str, words)]
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    return subprocess.run(words, **{"stderr": subprocess.PIPE} | streams, env=buffered, text=True)


@pytest.fixture
def full():
    with Path("/dev/full").open("w") as device:
        yield device


def test_a_full_disk_gives_one_line_and_the_run_is_kept(full, tmp_path, file):
    wanted, folder = gpu_gp.run("mux6", seed=1), tmp_path / "run"
    done = command("run", "mux6", "--seed", 1, "--json", "--out", folder, stdout=full)
    line = "error: could not write the output: No space left on device\n"
    assert done.returncode == 2 and done.stderr.endswith(line) and "Traceback" not in done.stderr
    assert gpu_gp.load(folder).program == wanted.program
    table = file("cases.csv", "a0,a1,d0,d1,d2,d3\n0,0,1,0,0,0\n")
    done = command("predict", folder, table, stdout=full)
    assert (done.returncode, done.stderr) == (2, line)


def test_a_closed_pipe_gives_one_line():
    reader, writer = os.pipe()
    os.close(reader)
    done = command("--help", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (2, "error: could not write the output: Broken pipe\n")


def test_the_status_is_kept_when_even_the_error_cannot_be_written(full):
    assert command("--help", stdout=full, stderr=full).returncode == 2
