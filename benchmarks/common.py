"""What the benchmarks share."""

import os
import time
from unittest import mock

import gpu_gp

SEEDS = range(1, 1 + int(os.environ.get("SEEDS", 3)))  # of the scripts that take long for each


def timed(function, *arguments, **options):
    began = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - began


def kernel_seconds(function, *arguments):
    """The GPU's own time for the launches that a call makes; the least of five calls."""
    import cupy

    from gpu_gp.backends.cuda import CudaBackend

    launch, spans = CudaBackend._launch, []

    def timed_launch(*plan):
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        launch(*plan)
        end.record()
        spans[-1].append((start, end))

    with mock.patch.object(CudaBackend, "_launch", timed_launch):
        for _ in range(5):
            spans.append([])
            function(*arguments)
    return min(sum(cupy.cuda.get_elapsed_time(*span) for span in call) for call in spans) / 1000


def fast_backends():
    try:
        gpu_gp.Evaluator("mux11", "cuda")
    except gpu_gp.InputError as reason:
        print(f"not measured: {reason}")
        return ["cpu"]
    return ["cpu", "cuda"]
