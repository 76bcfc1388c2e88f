"""What the benchmarks share."""

import time

import gpu_gp


def timed(function, *arguments, **options):
    began = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - began


def fast_backends():
    try:
        gpu_gp.Evaluator("mux11", "cuda")
    except gpu_gp.InputError as reason:
        print(f"not measured: {reason}")
        return ["cpu"]
    return ["cpu", "cuda"]
