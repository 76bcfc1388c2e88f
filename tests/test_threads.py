import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpu_gp.native import threads as team
from gpu_gp.native.compiler import compiled
from gpu_gp.native.threads import claimed, share


@compiled
def count_visits(tickets, visits):
    for piece in claimed(tickets, len(visits), 3):
        visits[piece] += 1


def visit_at_random(seed):
    rng = np.random.default_rng(seed)
    for _ in range(400):
        visits = np.zeros(rng.choice([0, 1, 50, 100_000]), np.int64)
        share(lambda tickets, x=visits: count_visits(tickets, x), int(rng.integers(1, 6)), 1e9)
        assert (visits == 1).all()
        time.sleep(rng.choice([0, 0, 0, 0.001, 0.003]))


def test_each_piece_is_done_once_as_helpers_spin_sleep_and_leave(monkeypatch):
    monkeypatch.setattr(team, "LINGERING_SECONDS", 0.002)
    with ThreadPoolExecutor(3) as callers:
        list(callers.map(visit_at_random, range(3)))


def test_a_helpers_failure_reaches_the_caller():
    has_begun = threading.Event()

    def job(tickets):
        if tickets[1]:
            has_begun.set()
            time.sleep(0.01)
            raise MemoryError
        has_begun.wait()

    with pytest.raises(MemoryError):
        share(job, 2, 1e9)
    visit_at_random(3)
