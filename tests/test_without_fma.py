"""The elementary functions on a CPU with no fused multiply-add."""

import os
import platform
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from numba import njit

from gpu_gp.native import elementary
from gpu_gp.native.lanes import loop_of

NAMES = "sin", "cos", "tanh", "exp", "log"


def apply(name, source, result):
    x = source.load()
    result.store(elementary.library(x)[name](x))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_use_none_and_are_right_to_a_few_units_in_the_last_place(monkeypatch, dtype):
    monkeypatch.setattr(elementary, "has_fma", lambda: False)
    loop = loop_of([partial(apply, name) for name in NAMES], lanes=4)
    compute = njit(lambda choice, x, result: loop(choice, len(x), (x, result)))
    rng = np.random.default_rng(1)
    near_zeros = np.pi / 2 * (10 ** rng.uniform(0, 9, 20_000)).round()
    any_size = rng.normal(size=20_000) * 10 ** rng.uniform(-8, 10, 20_000)
    x = dtype(np.concatenate([near_zeros, any_size, rng.uniform(-700, 700, 20_000)]))
    x = x[np.abs(x).argsort()]  # or one wide angle would take its neighbours to the library
    for choice, name in enumerate(NAMES):
        compute(choice, x, found := np.empty_like(x))
        with np.errstate(all="ignore"):
            truth = getattr(np, name)(x.astype(np.longdouble))
            is_normal = (abs(truth) > np.finfo(dtype).tiny) & (abs(truth) < np.finfo(dtype).max)
            assert (abs(found - truth) / np.spacing(abs(dtype(truth))))[is_normal].max() < 5
    assert "llvm.fma." not in compute.inspect_llvm(compute.signatures[0])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 CPUs")
@pytest.mark.parametrize(("cpu", "expected"), [("nehalem", False), ("haswell", True)])
def test_a_cpu_is_known_to_have_one_or_not(cpu, expected):
    script = "from gpu_gp.native.elementary import has_fma; print(has_fma())"
    environment = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": ""}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed == f"{expected}\n"
