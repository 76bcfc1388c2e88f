"""Run a plan's seeds: in this process while that is quickest, and else on workers."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from time import perf_counter

from gpu_gp.engine.deadline import Interrupt, watch_signals
from gpu_gp.engine.loop import Progress
from gpu_gp.errors import InputError
from gpu_gp.native.compiler import abandoning_compiles, clock
from gpu_gp.runs.checkpointer import Checkpointer
from gpu_gp.runs.plan import Plan
from gpu_gp.runs.result import Result
from gpu_gp.runs.run import Run
from gpu_gp.runs.workers import SliceReport, TimeSlice, Workers

Observer = Callable[[Progress], object]
LONG_RUN, LONG_REMAINDER = 0.5, 3.0  # seconds, past which starting processes pays
BATCH_SECONDS, LARGEST_BATCH = 1.0, 10  # short runs go in batches, as a task costs 10 ms
GRACE = 20.0  # seconds to wait for workers that were told to stop


def results_of(
    checkpointer: Checkpointer, observe: Observer | None, sees_all: bool
) -> Iterator[Result]:
    """Yield each seed's result in order. With `sees_all`, `observe` sees every generation."""
    if sees_all and checkpointer.plan.scheduler is not None:
        raise InputError("on_generation cannot follow runs on a cluster")
    finished, waiting = dict(checkpointer.finished), deque(checkpointer.plan.seeds)
    with watch_signals() as interrupt:
        left = deque(seed for seed in checkpointer.plan.seeds if seed not in finished)
        new = _Seeds(checkpointer, left, observe or (lambda _: None), interrupt).results(sees_all)
        with closing(new):
            while waiting:
                if waiting[0] in finished:
                    yield finished.pop(waiting.popleft())
                elif result := next(new, None):
                    finished[result.seed] = result
                else:
                    waiting.popleft()  # never begun, after an interrupt


def _workers(plan: Plan, runs: int) -> AbstractContextManager[Workers]:
    if plan.scheduler is None:
        from gpu_gp.runs.processes import processes

        return processes(plan, runs)
    from gpu_gp.runs.cluster import cluster

    return cluster(plan)


@dataclass
class _Seeds:
    """The seeds that are still to run."""

    checkpointer: Checkpointer
    left: deque[int]
    observe: Observer
    interrupt: Interrupt
    begun: TimeSlice | None = None  # a run that began in this process and moves to a worker

    def results(self, stays_here: bool) -> Generator[Result, None, None]:
        """Yield the results as the runs end."""
        plan = self.checkpointer.plan
        if plan.scheduler is None:
            yield from self._here(stays_here or plan.has_own_functions)
        if self.begun or (self.left and not self.interrupt.received):
            with _workers(plan, len(self.left) + bool(self.begun)) as workers:
                yield from self._on(workers)

    def _here(self, stays: bool) -> Iterator[Result]:
        """Run seeds in this process until they end, or until workers would be quicker."""
        began, done, checkpointer, has_best = clock(), 0, self.checkpointer, False

        def is_interrupted() -> bool:
            return bool(self.interrupt.received)

        def hands_over(progress: Progress) -> bool:
            nonlocal stays
            if stays or not self.left:
                return False
            rest = (clock() - began) / done * len(self.left) if done else 0
            if progress.seconds < LONG_RUN and rest < LONG_REMAINDER:
                return False
            from gpu_gp.runs.processes import worker_devices

            stays = len(worker_devices(self.checkpointer.plan, len(self.left) + 1)) == 1
            return not stays

        def pauses(progress: Progress) -> bool:
            nonlocal has_best
            has_best = True
            try:
                run.is_stopped = self.observe(progress) is True
            except KeyboardInterrupt:
                self.interrupt.note_raised()
            if checkpointer.is_due():
                checkpointer.save(seed, run.checkpoint)
            return run.is_stopped or is_interrupted() or hands_over(progress)

        while self.left and not (done and self.interrupt.received):
            seed = self.left.popleft()
            # Before the first generation there is nothing to save that is worth a compile.
            with abandoning_compiles(when=lambda: is_interrupted() and not has_best):
                run = Run(self.checkpointer.plan, seed, checkpointer.saved(seed), is_interrupted)
                try:
                    run.advance(pauses)
                except Exception:  # as from a user's function, which can be mended and passed again
                    if run.has_begun:
                        checkpointer.save(seed, run.checkpoint)
                    raise
            checkpointer.save(seed, run.checkpoint)
            if not (run.reason or self.interrupt.received):
                self.begun = TimeSlice(seed, run.checkpoint())
                return
            checkpointer.keep(result := run.result(), run.sample(result))
            done += 1
            yield result

    def _on(self, workers: Workers) -> Iterator[Result]:
        """Run the remaining seeds on workers, a time slice at a time."""
        checkpointer, ended = self.checkpointer, SimpleQueue[Future[list[SliceReport]]]()
        running: set[Future[list[SliceReport]]] = set()
        gives_up_at, batch = math.inf, 1

        def submit(time_slices: list[TimeSlice]) -> None:
            running.add(future := workers.submit(time_slices, len(running) + len(self.left) + 1))
            future.add_done_callback(ended.put)

        def time_slice(seed: int) -> TimeSlice:
            saved = checkpointer.saved(seed)
            return TimeSlice(seed, saved.content if saved else None)

        def fill() -> None:
            while self.left and len(running) < workers.capacity and not self.interrupt.received:
                count = max(1, min(batch, len(self.left) // (2 * workers.capacity)))
                submit([time_slice(self.left.popleft()) for _ in range(count)])

        if self.begun:
            submit([self.begun])
        fill()
        while running and perf_counter() < gives_up_at:
            if self.interrupt.received and gives_up_at == math.inf:
                gives_up_at = perf_counter() + GRACE
                workers.stop()
            reports = []
            with suppress(Empty):
                running.remove(future := ended.get(timeout=0.1))
                reports = workers.reports(future)
            for seed, checkpoint, progress, result, _ in reports:
                if checkpoint and not result:
                    submit([TimeSlice(seed, checkpoint)])
                if progress:
                    batch = min(int(BATCH_SECONDS / progress.seconds), LARGEST_BATCH)
                    self.observe(progress)
            fill()  # before any file is written, so that no worker waits for that
            for seed, checkpoint, _, result, sample in reports:
                if checkpoint:
                    checkpointer.save(seed, checkpoint.__bytes__)
                if result:
                    checkpointer.keep(result, sample)
                    yield result
