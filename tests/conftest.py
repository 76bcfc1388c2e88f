import ctypes
import json
import os
import shutil
import subprocess
import sys
from importlib.machinery import ModuleSpec

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from support import host_cupy

from gpu_gp.backends import choice, driver
from gpu_gp.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        try:
            choice.cuda_backend(0)
        except driver.NoGpu as reason:
            pytest.skip(str(reason))


@pytest.fixture
def need():
    """Skips a test whose tool is missing, except in CI, which installs them all."""

    def check(found, tool):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {tool}")
        return found

    return check


@pytest.fixture
def pretend_gpus(monkeypatch):
    def forget():
        choice.cuda_backend.cache_clear()
        choice._gpu_if_usable.cache_clear()
        sys.modules.pop("gpu_gp.backends.cuda", None)

    forget()
    yield lambda *gpus: monkeypatch.setattr(driver, "gpus", lambda: list(gpus))
    forget()


@pytest.fixture
def host_gpu(monkeypatch, need, pretend_gpus):
    """The real cuda backend and kernel source, on a stand-in for CuPy and the driver."""
    need(shutil.which("g++"), "g++")
    pretend_gpus(driver.Gpu("Host GPU", (9, 0), 13_000))
    monkeypatch.setitem(sys.modules, "cupy", host_cupy)
    monkeypatch.setitem(sys.modules, "cupyx", host_cupy)
    monkeypatch.setattr(host_cupy, "__spec__", ModuleSpec("cupy", None))
    return host_cupy


@pytest.fixture(
    params=["numpy", "cpu", "cuda-on-host", pytest.param("cuda", marks=pytest.mark.gpu)]
)
def backend(request):
    if request.param == "cuda-on-host":
        request.getfixturevalue("host_gpu")
    return request.param.removesuffix("-on-host")


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command in this process."""

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["gpu-gp", *map(str, words)])
        capsys.readouterr()
        return subprocess.CompletedProcess(words, main.exit_status(), *capsys.readouterr())

    return call


@pytest.fixture
def record(cli):
    """Runs a command with --json, and returns its one record."""

    def call(*words):
        done = cli(*words, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return call


@pytest.fixture
def file(tmp_path):
    """Writes a file, byte for byte, and returns its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def refusal(cli):
    """Runs a command that must be refused in one line, and returns that line."""

    def call(*words):
        done = cli(*words)
        assert (done.returncode, done.stdout) == (2, "")
        assert done.stderr.startswith("error: ") and done.stderr.count("\n") == 1
        return done.stderr

    return call


@pytest.fixture
def run_c(need, tmp_path):
    """Runs a numeric model's C export."""

    def run(model, X, outputs=1):
        library = tmp_path / f"{len(list(tmp_path.iterdir()))}.so"
        build = [
            need(shutil.which("gcc"), "gcc"),
            "-Wall",
            "-Werror",
            "-std=c99",
            "-shared",
            "-fPIC",
        ]
        source = model.export("c").encode()
        subprocess.run([*build, "-xc", "-", "-lm", "-o", library], input=source, check=True)
        found, predict = np.empty((len(X), outputs)), ctypes.CDLL(library).predict
        for row, result in zip(np.ascontiguousarray(X, float), found, strict=True):
            predict(row.ctypes, result.ctypes)
        return found.squeeze()

    return run
