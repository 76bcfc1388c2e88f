import gc
import tracemalloc

import pytest

import gpu_gp
from gpu_gp.engine import history


@pytest.mark.parametrize("seed", range(3))
def test_a_long_history_is_thinned_and_stays_true(seed, monkeypatch, tmp_path):
    monkeypatch.setattr(history, "MOST_ROWS", 16)
    monkeypatch.setattr(history, "MOST_MILESTONES", 4)
    seen, options = [], {"seed": seed, "population": 20, "on_generation": None}
    gpu_gp.run("sunspots", **options | {"on_generation": seen.append}, generations=50, out=tmp_path)
    kept = gpu_gp.resume(tmp_path, generations=101, on_generation=seen.append).history
    assert [row.generation for row in kept] == [*range(0, 101, 8), 101]
    assert kept[0] == seen[0] and kept[-1] == seen[-1] and len(kept.milestones) <= 4
    for row in kept:
        true = seen[row.generation]
        assert vars(row) | {"best": row.best or true.best} == vars(true)
    assert any(row.program is None for row in kept)


def test_a_generation_leaves_only_its_row_behind():
    held = {}

    def note(progress):
        if progress.generation in (200, 1200):
            gc.collect()
            held[progress.generation] = tracemalloc.get_traced_memory()[0]

    gpu_gp.run("sunspots", seed=1, generations=1)
    tracemalloc.start()
    try:
        gpu_gp.run("sunspots", seed=1, generations=1200, on_generation=note)
    finally:
        tracemalloc.stop()
    assert held[1200] - held[200] < 1000 * 200
