"""Workers on this machine: one for each GPU, or else for each core."""

import logging
import multiprocessing
import os
import pickle
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from multiprocessing import resource_tracker
from typing import Any

import loky
import psutil

from gpu_gp.backends import driver
from gpu_gp.backends.choice import cuda_backend
from gpu_gp.engine.deadline import held_back
from gpu_gp.errors import InputError
from gpu_gp.native.machine import memory_limit
from gpu_gp.runs import child
from gpu_gp.runs.plan import Plan
from gpu_gp.runs.workers import Payload, SliceReport, TimeSlice, work

MEMORY_SHARE = 0.6  # of what is free, if each worker grows as large as this process
log = logging.getLogger(__name__)


def worker_devices(plan: Plan, runs: int) -> list[int | None]:
    """Return the GPU of each worker to start, or None for a worker on the CPU."""
    backend, threads = plan.place()
    free = min(psutil.virtual_memory().available, memory_limit())
    most = min(runs, threads, int(MEMORY_SHARE * free / psutil.Process().memory_info().rss))
    if most < 2 or multiprocessing.current_process().daemon or plan.hardware.device is not None:
        return [None]
    return [*_gpus()[:most]] if backend.name == "cuda" else [None] * most


def _gpus() -> range:
    """Return the GPU that this process uses and those after it. The earlier ones were unusable."""
    return range(cuda_backend(None).device, len(driver.gpus()))


def _seeing_only(device: int) -> dict[str, str]:
    """Return the environment for a process that is to see only the GPU we know as `device`."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return {"CUDA_VISIBLE_DEVICES": visible.split(",")[device].strip() if visible else str(device)}


class Processes:
    """The `Workers` of this machine.

    A thread drives this process's own GPU, which in exclusive mode would admit no other process.
    """

    def __init__(self, plan: Plan, devices: list[int | None]) -> None:
        backend, self._threads = plan.place()
        self._is_timed, self._own_gpu = plan.stop.time_limit is not None, devices[0]
        if os.name == "posix":  # its start would undo `held_back`
            resource_tracker.ensure_running()
        self._stop = loky.backend.get_context("loky").Event()
        if self._own_gpu is None:
            plan = replace(plan, hardware=replace(plan.hardware, backend=backend.name))
        self._payload, self.capacity = Payload(pickle.dumps(plan)), len(devices)
        self._busy: dict[Future[list[SliceReport]], int | None] = {}
        pool = self._pool(self.capacity) if self._own_gpu is None else ThreadPoolExecutor(1)
        self._pools: dict[int | None, Any] = {self._own_gpu: pool}

    def _pool(self, size: int, **environment: str) -> Any:
        return loky.ProcessPoolExecutor(
            size,
            initializer=child.start,
            initargs=(os.getpid(), self._stop, self._payload.content),
            env={"OPENBLAS_NUM_THREADS": "1"} | environment,
        )

    def add_gpus(self) -> None:
        """Start a process on each further GPU that is usable, until there are enough."""
        if self._own_gpu is None:
            return
        untried = iter(_gpus()[1:])
        while devices := list(islice(untried, self.capacity - len(self._pools))):
            self._pools |= {each: self._pool(1, **_seeing_only(each)) for each in devices}
            with held_back():
                faults = {each: self._pools[each].submit(child.gpu_fault) for each in devices}
            for device, future in faults.items():
                if fault := future.exception() or future.result():
                    log.warning("Not using device %d: %s", device, " ".join(str(fault).split()))
                    self._pools.pop(device).shutdown(kill_workers=True)
        self.capacity = len(self._pools)

    def submit(self, time_slices: list[TimeSlice], unfinished: int) -> Future[list[SliceReport]]:
        """Submit a batch. With no time limit, the last runs take over the idle cores."""
        sharing = self.capacity if self._is_timed else min(self.capacity, unfinished)
        threads = self._threads // sharing
        device = min(self._pools, key=list(self._busy.values()).count)
        pool = self._pools[device]
        with held_back(), _deaths():
            future: Future[list[SliceReport]] = (
                pool.submit(work, self._payload, time_slices, self._stop, threads=threads)
                if isinstance(pool, ThreadPoolExecutor)
                else pool.submit(child.work, time_slices, threads)
            )
        self._busy[future] = device
        return future

    def reports(self, future: Future[list[SliceReport]]) -> list[SliceReport]:
        del self._busy[future]
        with _deaths():
            return future.result()

    def stop(self) -> None:
        self._stop.set()

    def close(self) -> None:
        self.stop()  # a thread cannot be killed
        for pool in reversed(self._pools.values()):
            if isinstance(pool, ThreadPoolExecutor):
                pool.shutdown(cancel_futures=True)
            else:
                pool.shutdown(kill_workers=True)


@contextmanager
def _deaths() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor as failure:
        raise InputError("a worker process died; if memory ran out, lower threads") from failure


@contextmanager
def processes(plan: Plan, runs: int) -> Iterator[Processes]:
    """Start workers for this many runs, and end them afterwards."""
    workers = Processes(plan, worker_devices(plan, runs))
    try:
        workers.add_gpus()
        yield workers
    finally:
        workers.close()
