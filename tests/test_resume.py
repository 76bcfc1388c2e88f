"""Checkpoints, and going on from them."""

import io
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import oracle
from support.runs import PENDULUM, SEARCHES, contents, essence

import gpu_gp
from gpu_gp.engine import deadline
from gpu_gp.runs import checkpointer
from gpu_gp.storage import run_folder

STORED = Path(__file__).with_name("stored") / "runs-1"
COMMAND = [sys.executable, "-m", "gpu_gp"]


class Crash(BaseException):
    pass


def at_generation(number, act):
    return lambda progress: progress.generation == number and act()


def throw(failure):
    raise failure


@pytest.fixture
def saves_always(monkeypatch):
    monkeypatch.setattr(checkpointer.FolderCheckpointer, "is_due", lambda _: True)


@pytest.mark.parametrize("name", SEARCHES)
def test_any_search_survives_crashes(name, tmp_path, saves_always):
    problem, options = SEARCHES[name]
    options = options | {"seed": 3, "generations": 12}
    whole = gpu_gp.run(problem, **options)
    first, *others = sorted(random.Random(name).sample(range(whole.generations + 1), 4))
    with pytest.raises(Crash):
        crash = at_generation(first, lambda: throw(Crash))
        gpu_gp.run(problem, **options, out=tmp_path, on_generation=crash)
    for number in others:
        with pytest.raises(Crash):
            gpu_gp.resume(tmp_path, on_generation=at_generation(number, lambda: throw(Crash)))
    seen = []
    assert essence(gpu_gp.resume(tmp_path, on_generation=seen.append)) == essence(whole)
    assert seen[0].generation == others[-1]
    assert essence(gpu_gp.resume(tmp_path, on_generation=throw)) == essence(whole)


@pytest.mark.parametrize("name", ["race", "linear", "rule-list"])
def test_five_and_five_make_ten_on_any_backend(name, backend, tmp_path):
    problem, options = SEARCHES[name]
    gpu_gp.run(problem, **options, seed=1, generations=5, out=tmp_path, backend="cpu")
    resumed = gpu_gp.resume(tmp_path, generations=10, backend=backend)
    assert resumed.backend == backend
    assert essence(resumed) == essence(gpu_gp.run(problem, **options, seed=1, generations=10))


@pytest.mark.parametrize("preset", ["koza", "auto"])
def test_counterexamples_are_remembered(preset, tmp_path, monkeypatch):
    monkeypatch.setattr("gpu_gp.problems.boolean.WIDE_SAMPLE", 64)
    options = {"preset": preset, "population": 50, "seed": 1, "functions": "and,xor,not"}
    almost = "xor(" + "".join(f"and(d{at}, " for at in range(8)) + "d8" + ")" * 8 + ", "
    parity = "not(" + "".join(f"xor(d{at}, " for at in range(20)) + "d20" + ")" * 21
    options |= {"start_from": f"{almost}{parity})", "max_depth": 30}
    first = gpu_gp.run("parity21", **options, generations=0, out=tmp_path)
    assert first.history[0].loss > 50
    whole = gpu_gp.run("parity21", **options, generations=3)
    assert essence(gpu_gp.resume(tmp_path, generations=3)) == essence(whole)


def saved_generation(folder):
    if not (path := folder / "checkpoint.npz").exists():
        return 0
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("index.json"))["state"]["generation"]


def test_a_killed_process_goes_on_to_the_same_result(tmp_path):
    """With no `not`, no tree is right, so only the kill can end the run."""
    words = ["parity11", "--preset", "koza", "--functions", "and,or", "--seed", 1, "--threads", 1]
    words += ["--population", 300, "--generations"]
    for command in ["run", *words, 10**9, "--out", tmp_path], ["resume", tmp_path]:
        before = saved_generation(tmp_path)
        with subprocess.Popen([*COMMAND, *map(str, command)], stdout=subprocess.DEVNULL) as process:
            try:
                while process.poll() is None and saved_generation(tmp_path) == before:
                    time.sleep(0.02)
            finally:
                process.kill()
        assert process.returncode == -signal.SIGKILL and not (tmp_path / "result.json").exists()
    saved, seen = saved_generation(tmp_path), []
    resumed = gpu_gp.resume(tmp_path, generations=saved + 5, on_generation=seen.append)
    assert [each.generation for each in seen] == list(range(saved + 1, saved + 6))
    assert essence(resumed) == essence(gpu_gp.run("parity11", config=tmp_path / "config.toml"))


def test_time_counts_from_the_first_start(tmp_path):
    options = {"functions": "and", "population": 20, "seed": 1}
    first = gpu_gp.run("parity5", **options, time_limit=0.2, out=tmp_path)
    assert gpu_gp.resume(tmp_path, time_limit=0.1).generations <= first.generations
    later = gpu_gp.resume(tmp_path, time_limit=0.4)
    assert later.history[first.generations].seconds >= 0.2 and later.history[-2].seconds < 0.4


def test_a_generation_that_the_clock_cut_short_is_done_again(tmp_path, monkeypatch):
    options = {"population": 40, "fights": 50, "seed": 1}
    late = at_generation(2, lambda: monkeypatch.setattr(deadline, "clock", lambda: 1e12))
    cut = gpu_gp.run(
        "register-sum", **options, generations=3, time_limit=99, out=tmp_path, on_generation=late
    )
    monkeypatch.undo()
    whole = gpu_gp.run("register-sum", **options, generations=5)
    assert cut.evaluations < whole.history[3].evaluations
    assert essence(gpu_gp.resume(tmp_path, generations=5)) == essence(whole)


def test_a_new_budget_lifts_the_presets_rules_and_not_the_users(tmp_path):
    def stops(result):
        return [result.settings[key] for key in ("generations", "time_limit", "stagnation")]

    for name, given in ("a", {}), ("b", {"stagnation": 77}):
        gpu_gp.run("mux6", preset="auto", seed=1, out=tmp_path / name, **given)
        assert stops(gpu_gp.resume(tmp_path / name)) == [None, 180, given.get("stagnation", 5000)]
        for again in {"generations": 9}, {}:
            resumed = gpu_gp.resume(tmp_path / name, **again)
            assert stops(resumed) == [9, None, given.get("stagnation")]


def test_only_the_seeds_that_are_left_are_run(tmp_path, cli):
    starts = []

    def interrupt(progress):
        starts.extend([progress.generation] * (progress.generation == 0))
        if (len(starts), progress.generation) == (3, 2):
            raise KeyboardInterrupt

    broken = gpu_gp.run_many("mux11", 4, seed=1, out=tmp_path, on_generation=interrupt)
    assert [each.stop_reason for each in broken] == ["target", "target", "interrupted"]
    done, seen = contents(tmp_path / "seed-2"), []
    resumed = gpu_gp.resume(tmp_path, on_generation=seen.append)
    assert list(map(essence, resumed)) == list(map(essence, gpu_gp.run_many("mux11", 4, seed=1)))
    assert len(seen) == resumed[2].generations - 2 + resumed[3].generations + 1
    assert contents(tmp_path / "seed-2") == done
    assert "Solved 4 of 4" in cli("resume", tmp_path).stdout
    assert resumed[1].program in cli("resume", tmp_path / "seed-2").stdout


def test_a_full_disk_keeps_the_previous_checkpoint(tmp_path, cli, monkeypatch, caplog):
    cli("run", "mux11", "--seed", 1, "--generations", 3, "--out", tmp_path)
    before, whole = contents(tmp_path), gpu_gp.run("mux11", seed=1, generations=50)
    full = OSError(28, "No space left on device")
    monkeypatch.setattr(os, "fsync", lambda _: throw(full))
    done = cli("resume", tmp_path, "--generations", 50)
    assert done.returncode == 2 and "No space left" in done.stderr and contents(tmp_path) == before
    monkeypatch.setattr(os, "fsync", lambda x: os.fstat(x).st_size > 9999 and throw(full))
    done = cli("resume", tmp_path, "--generations", 50)
    assert done.returncode == 2 and whole.program in done.stdout
    assert all("previous checkpoint is kept" in text for text in (done.stderr, caplog.text))
    assert contents(tmp_path)[tmp_path / "checkpoint.npz"] == before[tmp_path / "checkpoint.npz"]
    monkeypatch.undo()
    assert essence(gpu_gp.resume(tmp_path)) == essence(whole)


def newer(content):
    if content.startswith(b"{"):
        return content.replace(b'"format_version": 1', b'"format_version": 99')
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(new := io.BytesIO(), "w") as to,
    ):
        to.writestr(
            "index.json", json.dumps(json.loads(old.read("index.json")) | {"format_version": 99})
        )
    return new.getvalue()


@pytest.mark.parametrize("name", ["checkpoint.npz", "run.json", "result.json", "model.json"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: content[: len(content) // 2], "not a whole"),
        (lambda content: b"", "not a whole"),
        (lambda content: content[:70] + b"\0" + content[71:], "not a whole"),
        (newer, "needs a newer gpu-gp"),
    ],
)
def test_a_damaged_file_is_refused_and_nothing_is_lost(name, change, cause, tmp_path, refusal):
    gpu_gp.run_many("mux6", 2, seed=1, population=20, generations=1, out=tmp_path)
    path = tmp_path / ("" if name == "run.json" else "seed-2") / name
    path.write_bytes(change(path.read_bytes()))
    before = contents(tmp_path)
    for words in ["resume", tmp_path, "--generations", 9], ["report", tmp_path]:
        assert f"{name}: " in (message := refusal(*words)) and cause in message
    assert contents(tmp_path) == before


def test_anothers_checkpoint_and_a_strangers_folder_are_refused(tmp_path, refusal):
    assert "no run folder" in refusal("resume", tmp_path) and not contents(tmp_path)
    gpu_gp.run_many("mux6", 2, seed=1, out=tmp_path)
    (tmp_path / "seed-1/checkpoint.npz").replace(tmp_path / "seed-2/checkpoint.npz")
    assert "another run" in refusal("resume", tmp_path / "seed-2")
    assert "no checkpoint.npz" in refusal("resume", tmp_path / "seed-1")


@pytest.mark.parametrize(
    ("name", "text", "changed"),
    [
        ("t.csv", "a,y\n1,2\n2,4.5\n3,7\n", "a,y\n1,2\n2,4.6\n3,7\n"),
        ("t.csv", "a,y\nu,2\nv,4.5\nu,7\n", "a,y\nu,2\nw,4.5\nu,7\n"),
        ("t.csv", "a,b,y\n0,0,0\n0,1,1\n1,0,1\n", "a,b,y\n0,0,0\n0,1,1\n1,1,1\n"),
        ("t.pla", ".i 2\n.o 1\n1- 1\n", ".i 2\n.o 1\n-1 1\n"),
    ],
)
def test_changed_data_are_refused(name, text, changed, file, tmp_path, refusal, record):
    data, test = file(f"in/{name}", text), file(f"in/test-{name}", text)
    first = record("run", data, "--test", test, "--generations", 0, "--out", tmp_path / "in/run")
    before = contents(tmp_path / "in/run")
    for path in data, test:
        path.write_text(changed)
        assert f"{path} differs" in refusal("resume", tmp_path / "in/run", "--generations", 2)
        path.write_bytes(text.replace("\n", "\r\n").encode())
    assert contents(tmp_path / "in/run") == before
    moved = (tmp_path / "in").rename(tmp_path / "moved")
    assert record("resume", moved / "run") == first
    renamed = (moved / name).rename(moved / f"new-{name}")
    assert "is gone" in refusal("resume", moved / "run")
    assert record("resume", moved / "run", renamed) == first


def test_two_processes_cannot_share_a_folder(tmp_path, refusal, monkeypatch):
    monkeypatch.setattr(run_folder, "LOCK_PATIENCE", 0.01)
    words = ["run", "parity9", "--functions", "and", "--runs", "2", "--seed", "1", "--threads", "1"]
    with subprocess.Popen([*COMMAND, *words, "--out", tmp_path], stdout=subprocess.PIPE) as other:
        while not (tmp_path / "seed-1/checkpoint.npz").exists():
            assert other.poll() is None
            time.sleep(0.05)
        try:
            for again in ["resume"], ["run", "mux3", "--out"]:
                assert "in use" in refusal(*again, tmp_path)
            assert "in use" in refusal("resume", tmp_path / "seed-1")
            assert "Not finished" in gpu_gp.write_report(tmp_path).read_text()
        finally:
            other.terminate()
            other.communicate()
    assert other.returncode == 143 and gpu_gp.load(tmp_path / "seed-1").program


def test_sigterm_ends_a_script_once_its_run_is_saved(tmp_path):
    script = f"""if True:
        import gpu_gp, signal
        def end(progress): progress.generation == 2 and signal.raise_signal(signal.SIGTERM)
        gpu_gp.run("mux11", seed=1, out={str(tmp_path)!r}, on_generation=end)
    """
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGTERM
    assert json.loads((tmp_path / "result.json").read_text())["generations"] == 2


def test_python_objects_are_passed_again(tmp_path, refusal):
    x = np.linspace(1, 2, 30)
    problem = gpu_gp.Problem.from_arrays(x, np.sin(9 * x))
    options = {"preset": "koza", "population": 20, "seed": 1, "loss": lambda f, y: abs(f - y).max()}
    gpu_gp.run(problem, **options, generations=2, out=tmp_path)
    assert "loss of your own" in refusal("resume", tmp_path)
    for other, cause in (None, "Python object"), (gpu_gp.Problem.from_arrays(x, x), "differs"):
        with pytest.raises(gpu_gp.InputError, match=cause):
            gpu_gp.resume(tmp_path, other, loss=options["loss"])
    resumed = gpu_gp.resume(tmp_path, problem, loss=options["loss"], generations=4)
    assert essence(resumed) == essence(gpu_gp.run(problem, **options, generations=4))
    with pytest.raises(gpu_gp.InputError, match="unknown option 'population'"):
        gpu_gp.resume(tmp_path, problem, population=9)


def test_a_start_and_own_primitives_need_no_file_later(tmp_path, file):
    start = file("start.txt", oracle.MUX11.replace("d0", "d1"))
    first = gpu_gp.run("mux11", start_from=start, generations=0, out=tmp_path / "a")
    start.unlink()
    assert gpu_gp.resume(tmp_path / "a", generations=1).history[0].loss == first.loss == 128
    options = {"functions": "add,mul,soft=a/(1+abs(a))", "seed": 1, "population": 30}
    gpu_gp.run(PENDULUM, **options, generations=1, out=tmp_path / "b")
    whole = gpu_gp.run(PENDULUM, **options, generations=3)
    assert essence(gpu_gp.resume(tmp_path / "b", generations=3)) == essence(whole)


def with_other_arrays(content):
    """The same valid ZIP file, with one array at a time out of range or of another shape."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for name in [name for name in members if name.endswith(".npy")][:10]:
        array = np.load(io.BytesIO(members[name]))
        others = [array[None], array[1:]] if array.size else []
        if array.dtype in (np.uint16, np.int32) and array.ndim == 1:
            others += [~array]
        for other in others:
            np.save(member := io.BytesIO(), other)
            with zipfile.ZipFile(changed := io.BytesIO(), "w") as archive:
                for each, data in (members | {name: member.getvalue()}).items():
                    archive.writestr(each, data)
            yield changed.getvalue()


def test_a_checkpoint_with_other_arrays_is_refused(tmp_path, refusal):
    gpu_gp.run("mux6", seed=1, population=20, generations=1, out=tmp_path)
    path = tmp_path / "checkpoint.npz"
    for content in with_other_arrays(path.read_bytes()):
        path.write_bytes(content)
        assert "not the ones that were saved" in refusal("resume", tmp_path, "--generations", 3)


@pytest.mark.parametrize("name", ["race", "plain-numbers", "formula", "gep", "linear", "rule-list"])
def test_a_checkpoint_with_no_checksums_has_its_arrays_checked(name, tmp_path):
    """Some arrays of format 1 follow from the others, and damage to those must change nothing."""

    def resumed(content, number):
        folder = shutil.copytree(STORED / name, tmp_path / str(number))
        (folder / "checkpoint.npz").write_bytes(content)
        before = contents(folder)
        del before[folder / "run.json"]  # which gets the new limit
        try:
            return essence(gpu_gp.resume(folder, SEARCHES[name][0], generations=3))
        except gpu_gp.InputError as error:
            assert "checkpoint.npz: " in str(error) and contents(folder).items() >= before.items()

    whole = resumed(content := (STORED / name / "checkpoint.npz").read_bytes(), 0)
    found = [resumed(each, at) for at, each in enumerate(with_other_arrays(content), 1)]
    assert whole and all(each in (None, whole) for each in found)
    assert found.count(None) > len(found) / 2
