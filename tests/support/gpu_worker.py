"""Starts a worker process on the stand-in for CuPy, with the cards that its environment shows."""

import os
import sys

from gpu_gp.backends import driver
from gpu_gp.runs import child
from support import host_cupy


def start(*arguments):
    (name,) = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
    sys.modules["cupy"] = sys.modules["cupyx"] = host_cupy
    driver.gpus = lambda: [driver.Gpu(name, (9, 0), 13_000)]
    if name == "GPU-busy":
        host_cupy.devices.busy.add(0)
    child.start(*arguments)
