"""Workers on this machine: a process for each GPU, or else for each core."""

import multiprocessing
import os
import pickle
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing import resource_tracker
from typing import Any

import loky
import psutil

from gpu_gp.api.plan import Plan
from gpu_gp.api.runs import child
from gpu_gp.api.runs.stints import Outcome, Stint
from gpu_gp.backends import driver
from gpu_gp.engine.interrupts import held_back
from gpu_gp.errors import InputError
from gpu_gp.native.machine import memory_limit

MEMORY_SHARE = 0.6  # of what is free, if each worker grows as large as this process


def crew(plan: Plan, runs: int) -> list[int | None]:
    """The GPU of each process to start, or None for the CPU."""
    backend, threads = plan.place()
    free = min(psutil.virtual_memory().available, memory_limit())
    most = min(runs, threads, int(MEMORY_SHARE * free / psutil.Process().memory_info().rss))
    if most < 2 or multiprocessing.current_process().daemon or plan.hardware.device is not None:
        return [None]
    return [*range(min(len(driver.gpus()), most))] if backend.name == "cuda" else [None] * most


class Processes:
    def __init__(self, plan: Plan, devices: list[int | None]) -> None:
        backend, self._threads = plan.place()
        self.room, self._is_timed = len(devices), plan.stop.time_limit is not None
        if os.name == "posix":  # its start would undo `held_back`
            resource_tracker.ensure_running()
        self._stop = loky.backend.get_context("loky").Event()
        content = pickle.dumps(replace(plan, hardware=replace(plan.hardware, backend=backend.name)))
        self._pools: dict[int | None, Any] = {
            device: loky.ProcessPoolExecutor(
                devices.count(device),
                initializer=child.start,
                initargs=(os.getpid(), self._stop, content),
                env={"OPENBLAS_NUM_THREADS": "1"},
            )
            for device in dict.fromkeys(devices)
        }
        self._busy: dict[Future[list[Outcome]], int | None] = {}

    def submit(self, stints: list[Stint], unfinished: int) -> Future[list[Outcome]]:
        """The last runs take over idle cores, unless that would be an edge under a time limit."""
        threads = self._threads // (self.room if self._is_timed else min(self.room, unfinished))
        device = min(self._pools, key=list(self._busy.values()).count)
        with held_back(), _deaths():
            future: Future[list[Outcome]] = self._pools[device].submit(
                child.work, stints, threads, device
            )
        self._busy[future] = device
        return future

    def outcomes(self, future: Future[list[Outcome]]) -> list[Outcome]:
        del self._busy[future]
        with _deaths():
            return future.result()

    def stop(self) -> None:
        self._stop.set()

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(kill_workers=True)


@contextmanager
def _deaths() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor as failure:
        raise InputError("a worker process died; if memory ran out, lower threads") from failure


@contextmanager
def processes(plan: Plan, runs: int) -> Iterator[Processes]:
    workers = Processes(plan, crew(plan, runs))
    try:
        yield workers
    finally:
        workers.close()
