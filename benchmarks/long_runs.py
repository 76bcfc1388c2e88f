"""What a run folder costs; and memory and the report over 10,000 generations."""

import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import psutil
from playwright.sync_api import sync_playwright

import gpu_gp
from gpu_gp.runs import checkpointer, sample

SECONDS, GENERATIONS = 20, 10_000
RUNS = [
    ("mux20", {"preset": "koza", "functions": "and,or,not"}),
    ("mux135", {}),
    ("sunspots", {"method": "tree"}),
    ("sunspots", {}),
    ("register-sum", {}),
    ("mux264", {"method": "rules", "rows": 20_000}),
]
SMALL = {"mux20": {"population": 100}, "mux135": {"population": 200}}
SMALL |= {
    "register-sum": {"population": 400, "fights": 400},
    "mux264": {"rows": 300, "population": 200},
}
KEEPING = [
    (checkpointer.FolderCheckpointer, "save"),
    (checkpointer.FolderCheckpointer, "keep"),
    (sample, "sample_of"),
]


def share_kept(problem, options, folder):
    """Timed directly, as the difference between two runs is lost in their noise."""
    spent = []

    def timing(function):
        def call(*arguments):
            began, returned = time.perf_counter(), function(*arguments)
            spent.append(time.perf_counter() - began)
            return returned

        return call

    with ExitStack() as stack:
        for owner, name in KEEPING:
            stack.enter_context(mock.patch.object(owner, name, timing(getattr(owner, name))))
        result = gpu_gp.run(problem, **options, seed=1, time_limit=SECONDS, out=folder)
    size = (folder / "checkpoint.npz").stat().st_size / 1e6
    return f"{sum(spent) / result.seconds:.1%} for {len(spent) - 2} checkpoints of {size:.1f} MB"


def long_run(problem, options, folder, browser):
    held = {}

    def note(progress):
        if progress.generation % 1000 == 0:
            held[progress.generation] = psutil.Process().memory_info().rss / 1e6

    options = options | SMALL.get(problem, {"population": 100})
    gpu_gp.run(problem, **options, seed=1, generations=GENERATIONS, out=folder, on_generation=note)
    path, page = gpu_gp.write_report(folder), browser.new_page()
    page.goto(path.as_uri())
    seconds = float(page.wait_for_selector("body[data-ready]").get_attribute("data-ready")) / 1000
    page.close()
    return (
        f"{held[1000]:.0f} MB at generation 1,000 and {held[max(held)]:.0f} MB at {max(held):,}; "
        f"a report of {path.stat().st_size / 1e6:.1f} MB is drawn in {seconds:.1f} s"
    )


def main():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for problem, options in RUNS:
            gpu_gp.run(problem, **options, generations=1)
            with tempfile.TemporaryDirectory() as scratch:
                print(problem, options, share_kept(problem, options, Path(scratch, "a")))
                print("   ", long_run(problem, options, Path(scratch, "b"), browser), flush=True)


if __name__ == "__main__":
    main()
