"""The disk cache of compiled code."""

import os
import pwd
import shutil
import time
from functools import partial

import numpy as np
import pytest

from gpu_gp.native import cache
from gpu_gp.native import cache as cache_files
from gpu_gp.native.compiler import abandoning_compiles, compiled
from gpu_gp.native.precompiling import precompiling
from gpu_gp.problems.builtin import multiplexer


def first(values):
    return values[0]


def loads(dtype):
    """Call `first` as a new process would, and tell whether its code came from the disk."""
    function = compiled(first)
    assert function(np.array([3], dtype)) == 3
    return bool(function.stats.cache_hits)


@pytest.fixture
def root(tmp_path, monkeypatch):
    def forget():
        cache.cache_folder.cache_clear()
        cache._prepare_to_compile.cache_clear()

    monkeypatch.setenv("GPU_GP_CACHE_DIR", str(tmp_path / "cache"))
    forget()
    yield tmp_path / "cache"
    forget()


def test_first_runs_that_never_saw_each_others_files_both_stay_right(root, tmp_path):
    assert not loads(np.int64)
    root.rename(tmp_path / "other")
    assert not loads(np.float64)
    shutil.copytree(tmp_path / "other", root, dirs_exist_ok=True)
    assert loads(np.float64) and loads(np.int64)


def test_code_under_another_signatures_name_is_not_loaded(root):
    assert not loads(np.int64) and not loads(np.float64)
    one, other = cache.cache_folder().iterdir()
    contents = one.read_bytes(), other.read_bytes()
    other.write_bytes(contents[0])
    one.write_bytes(contents[1])
    assert not loads(np.int64) and not loads(np.float64)


def test_a_zeroed_block_costs_one_compile(root):
    assert not loads(np.float64)
    (file,) = cache.cache_folder().iterdir()
    content = bytearray(file.read_bytes())
    content[256:768] = bytes(512)
    file.write_bytes(content)
    assert [loads(np.float64), loads(np.float64)] == [False, True]


def test_only_our_own_long_unused_folders_are_removed(root, tmp_path):
    ours, numbas = f"step-{'a' * 32}.code", ["cpu._run-5.py315.nbi", "cpu._run-5.py315.1.nbc"]
    long_ago = time.time() - cache_files.KEPT_SECONDS - 60

    def unused(folder, *names):
        folder.mkdir(parents=True)
        for name in names:
            (folder / name).touch()
        for each in *folder.iterdir(), folder:
            os.utime(each, (long_ago, long_ago))
        return folder

    unused(root / ("0" * 16), ours, f"{ours}.tmp.12ab")
    unused(root / ("1" * 16), *numbas)
    os.utime(has_run := unused(root / ("2" * 16), ours))
    was_read = unused(root / ("3" * 16), *numbas)
    os.utime(was_read / numbas[0], (time.time(), long_ago))
    (link := root / ("4" * 16)).symlink_to(unused(tmp_path / "elsewhere", ours))
    users = unused(root / ("5" * 16), ours, "notes.txt"), unused(root / "thesis", ours)
    loads(np.float64)
    assert set(root.iterdir()) == {has_run, was_read, link, *users, cache.cache_folder()}
    assert all((folder / ours).exists() for folder in (has_run, link, *users))


def test_a_warm_start_marks_its_folder_as_in_use(root):
    loads(np.float64)
    os.utime(folder := cache.cache_folder(), (0, 0))
    cache.cache_folder.cache_clear()
    assert loads(np.float64) and folder.stat().st_mtime > 0


def test_a_user_with_no_home_folder_compiles_and_is_told_the_way_out(root, monkeypatch, caplog):
    for name in "GPU_GP_CACHE_DIR", "XDG_CACHE_HOME", "HOME":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    with caplog.at_level("INFO", "gpu_gp"):
        assert [loads(np.float64), loads(np.float64)] == [False, False]
    assert "set GPU_GP_CACHE_DIR" in caplog.text


def test_other_processes_compile_ahead_only_when_this_one_has_to(root):
    def gathers(processes):
        with precompiling(lambda: [partial(multiplexer(1).cases.take, np.arange(2))], processes):
            loads(np.float64)
        return bool(list(root.rglob("_gather-*")))

    assert not gathers(0) and not gathers(1)
    shutil.rmtree(cache.cache_folder())
    cache._prepare_to_compile.cache_clear()
    assert gathers(1)


def test_an_interrupt_ends_the_wait_for_other_processes(root):
    asked = []
    with (
        pytest.raises(KeyboardInterrupt),
        abandoning_compiles(when=lambda: bool(asked)),
        precompiling(lambda: [partial(time.sleep, 1000)], 1),
    ):
        asked.append(loads(np.float64))
    assert asked == [False]
