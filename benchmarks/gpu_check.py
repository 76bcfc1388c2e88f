"""All that needs a GPU, in under ten minutes: `python benchmarks/gpu_check.py [LOG]`.

Each step has a time limit and prints as it goes, also to LOG, so a run that is cut short keeps what
it had. The exit status is 1 unless every step passed.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

ROOT, SECONDS = Path(__file__).parents[1], 570
PYTHON = sys.executable, "-u"
TESTS = *PYTHON, "-m", "pytest", "-q", "-m", "gpu", "-W", "ignore", "-p", "no:cacheprovider"
TESTS += "--ignore=tests/test_report.py", "--ignore=tests/test_workers.py"  # a browser's and Dask's
SANITIZER = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
# Each has the most seconds that it may take. Those that find faults come first.
STEPS = [
    (30, *PYTHON, "-m", "gpu_gp", "run", "mux11", "--backend", "cuda", "--seed", "1"),
    (170, *TESTS),
    (90, SANITIZER, "--error-exitcode", "1", *TESTS, "tests/test_backends.py"),
    (120, *PYTHON, "benchmarks/large_jobs.py", "gpu"),
    (60, *PYTHON, "benchmarks/formula_backends.py"),
    (30, *PYTHON, "benchmarks/evaluator.py"),
    (50, *PYTHON, "benchmarks/numeric_evaluator.py"),
    (120, *PYTHON, "benchmarks/large_jobs.py", "threads"),
]


def outcome(command, seconds, say):
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    }
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    try:
        process = subprocess.Popen(
            command, cwd=ROOT, env=environment, start_new_session=True, **streams
        )
    except OSError as failure:
        return f"not run: {failure}"
    (timer := threading.Timer(seconds, os.killpg, [process.pid, signal.SIGKILL])).start()
    for line in process.stdout:
        say(line.rstrip())
    timer.cancel()
    status = process.wait()
    return {0: "passed", -signal.SIGKILL: "cut short"}.get(status, f"failed with status {status}")


def main(log):
    def say(line):
        print(line, flush=True)
        print(line, file=log, flush=True)

    end, outcomes = time.monotonic() + SECONDS, []
    for seconds, *command in STEPS:
        say(title := f"$ {' '.join(Path(word).name for word in command)}")
        left = min(seconds, end - time.monotonic())
        outcomes.append((outcome(command, left, say) if left > 1 else "not run", title))
        if outcomes[0][0].startswith("failed"):  # there is no usable GPU
            break
    for each in outcomes:
        say("{}: {}".format(*each))
    return any(result != "passed" for result, _ in outcomes)


if __name__ == "__main__":
    with Path(sys.argv[1] if sys.argv[1:] else os.devnull).open("w") as log:
        sys.exit(main(log))
