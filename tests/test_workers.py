"""Many seeds, on this machine's processes and on a Dask cluster."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time

import distributed
import numpy as np
import psutil
import pytest
from support import gpu_worker
from support.runs import SEARCHES, essence

import gpu_gp
from gpu_gp.backends import driver
from gpu_gp.native.machine import usable_cores
from gpu_gp.runs import processes, seeds
from gpu_gp.runs.plan import make_plan

ENDLESS = ["parity9", "--functions", "and", "--population", "50", "--seed", "1"]
ENDLESS += ["--generations", "1000000"]


def alone(problem, runs, **options):
    results = gpu_gp.run_many(problem, runs, **options, on_generation=lambda _: None)
    return list(map(essence, results))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("name", ["race", "classes", "gep", "linear", "rule-vote"])
def test_a_cluster_gives_the_same_runs(name, client, tmp_path):
    problem, options = SEARCHES[name]
    options = options | {"seed": 1, "generations": 4}
    wanted = alone(problem, 3, **options)
    results = gpu_gp.run_many(problem, 3, **options, scheduler=client, out=tmp_path)
    assert list(map(essence, results)) == list(map(essence, gpu_gp.resume(tmp_path))) == wanted


def test_a_killed_worker_changes_nothing(client, tmp_path, monkeypatch):
    def in_short_time_slices():
        from gpu_gp.runs import workers as time_slices

        time_slices.SHORTEST = time_slices.LONGEST = 0.05

    def kill_one():
        wait_for((tmp_path / "seed-2/checkpoint.npz").exists)
        os.kill(pids[0], signal.SIGKILL)

    options = {"seed": 1, "generations": 1500, "population": 20}
    wanted, pids = alone("sunspots", 4, **options), list(client.run(os.getpid).values())
    client.run(in_short_time_slices)
    (killer := threading.Thread(target=kill_one)).start()
    address = client.scheduler.address
    results = gpu_gp.run_many("sunspots", 4, **options, scheduler=address, out=tmp_path)
    killer.join()
    assert list(map(essence, results)) == wanted and not psutil.pid_exists(pids[0])
    client.wait_for_workers(2)


def test_data_go_to_each_worker_once_and_do_not_stay(client):
    def received(dask_worker):
        return sum(each["total"] for each in dask_worker.transfer_incoming_log)

    X = np.random.default_rng(0).random((50_000, 4))
    problem, before = gpu_gp.Problem.from_arrays(X, X[:, 0] * X[:, 1]), client.run(received)
    options = {"preset": "koza", "population": 50, "generations": 2, "seed": 1}
    results = gpu_gp.run_many(
        problem, 12, **options, loss=lambda f, y: abs(f - y).max(), scheduler=client
    )
    sent = sum(client.run(received).values()) - sum(before.values())
    assert len(results) == 12 and X.nbytes < sent < 2 * X.nbytes
    wait_for(lambda: not any(client.has_what().values()))


@pytest.mark.parametrize("where", ["here", "cluster"])
def test_sigterm_saves_every_run_under_way(where, request, tmp_path, record):
    words = [sys.executable, "-m", "gpu_gp", "run", *ENDLESS, "--runs", "9", "--out", tmp_path]
    if where == "cluster":
        words += ["--scheduler", request.getfixturevalue("client").scheduler.address]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([*words, "--json"], **pipes, text=True) as process:
        wait_for((tmp_path / "seed-1/checkpoint.npz").exists)
        time.sleep(0.2)
        os.killpg(process.pid, signal.SIGTERM)
        printed, notes = process.communicate()
    assert process.returncode == 143 and "Traceback" not in notes, notes
    runs = list(map(json.loads, printed.splitlines()))
    assert 1 <= len(runs) < 9 and {run["stop_reason"] for run in runs} == {"interrupted"}
    further = ["--generations", runs[0]["generations"] + 2]
    resumed = record("resume", tmp_path / "seed-1", *further)
    assert resumed["program"] == record("run", *ENDLESS, *further)["program"]


needs_two_cores = pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")


@needs_two_cores
def test_processes_give_the_same_runs(monkeypatch, tmp_path):
    monkeypatch.setattr(seeds, "LONG_RUN", 0)
    submit, submitted = processes.Processes.submit, []
    monkeypatch.setattr(
        processes.Processes, "submit", lambda *call: submitted.extend(call[1]) or submit(*call)
    )
    wanted = alone("mux11", 5, seed=1, backend="cpu")
    results = gpu_gp.run_many("mux11", 5, seed=1, backend="cpu", out=tmp_path)
    assert list(map(essence, results)) == wanted
    assert [(x.seed, bool(x.checkpoint)) for x in submitted[:2]] == [(1, True), (2, False)]


@needs_two_cores
def test_workers_die_with_their_parent():
    words = [sys.executable, "-m", "gpu_gp", "run", *ENDLESS, "--runs", "2", "--backend", "cpu"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        parent = psutil.Process(process.pid)
        wait_for(lambda: sum("LokyProcess" in str(x.cmdline()) for x in parent.children()) == 2)
        process.kill()
        process.communicate(timeout=60)  # returns once no worker holds the pipes
    assert process.returncode == -signal.SIGKILL


@needs_two_cores
def test_each_gpu_gets_one_process(host_gpu, pretend_gpus):
    gpu = driver.Gpu("Host GPU", (9, 0), 13_000)
    assert processes.worker_devices(make_plan("mux11", {}), 9) == [0]
    pretend_gpus(gpu, gpu)
    assert processes.worker_devices(make_plan("mux11", {}), 9) == [0, 1]
    assert len(processes.worker_devices(make_plan("mux11", {"device": 1}), 9)) == 1


@needs_two_cores
def test_runs_go_to_the_usable_cards(host_gpu, pretend_gpus, monkeypatch, caplog):
    cards = ["GPU-own", "GPU-busy", "GPU-free"]
    pretend_gpus(*(driver.Gpu(name, (9, 0), 13_000) for name in cards))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", ",".join(cards))
    monkeypatch.setattr(processes.child, "start", gpu_worker.start)
    monkeypatch.setattr(host_gpu.devices, "contexts", set())
    monkeypatch.setattr(seeds, "LONG_RUN", 0)
    outcomes, used = processes.Processes.reports, set()
    monkeypatch.setattr(
        processes.Processes, "reports", lambda own, x: used.add(own._busy[x]) or outcomes(own, x)
    )
    options = {"seed": 1, "population": 50, "generations": 3}
    results = gpu_gp.run_many("mux11", 2, **options, backend="cuda")
    assert list(map(essence, results)) == alone("mux11", 2, **options, backend="cpu")
    assert used == {0, 2} and host_gpu.devices.contexts == {0}
    assert "Not using device 1: CuPy failed on GPU-busy" in caplog.text


def test_a_missing_scheduler_is_named(cli, monkeypatch):
    monkeypatch.setattr("gpu_gp.runs.cluster.CONNECTING_SECONDS", 0.1)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        done = cli("run", "mux3", "--scheduler", f"tcp://127.0.0.1:{ours.getsockname()[1]}")
    assert done.returncode == 2 and "no Dask scheduler at" in done.stderr
