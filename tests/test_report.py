"""The report, in a real browser; results in a notebook; and names that look like code."""

import csv
import io
import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from support.runs import SEARCHES
from support.tables import all_rows, csv_text

import gpu_gp
from gpu_gp.models import FORMATS

NAMES = ["<script>alert(1)</script>", "=1+1", 'a"b*/', "<b>&amp;\x1b[31m"]
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="module")
def browsers():
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        yield path and playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def opened(browsers, need):
    """Fails on a script's error, a dialogue, or a request for anything but the page."""
    page, faults = need(browsers, "Chromium").new_page(offline=True), []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda x: x.url.startswith(("file:", "data:")) or faults.append(x.url))

    def open_report(folder):
        page.goto(gpu_gp.write_report(folder).as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_report
    page.close()
    assert not faults


def plotted(page, name, key, trace=-1):
    return page.locator(f"#{name}").evaluate(f"chart => chart.data.at({trace}).{key}")


def test_the_slider_plays_a_truth_table_back(opened, tmp_path):
    result = gpu_gp.run("mux11", seed=1, out=tmp_path)
    page = opened(tmp_path)
    assert plotted(page, "loss", "y") == [row.loss for row in result.history]
    assert plotted(page, "size", "y") == [row.size for row in result.history]
    assert np.sum(plotted(page, "answers", "z")) == 0
    assert sorted(page.locator("#tree text").all_text_contents()) == sorted(result.tree.nodes)
    page.locator("#slider").fill("0")
    first = result.history[0]
    assert page.inner_text("#caption").startswith(f"Generation 0: loss {first.loss},")
    assert page.inner_text("#text") == first.program
    outputs = gpu_gp.Evaluator("mux11").outputs([first.program, result.program])
    assert (np.ravel(plotted(page, "answers", "z")) == (outputs[0] != outputs[1])).all()
    page.click("#play")
    page.locator("#caption", has_not_text="Generation 0:").wait_for()


def write_table(file, target):
    X = np.random.default_rng(0).integers(1, 5, (300, 3)) * 1.5
    rows = [[*row, target(*row)] for row in X.tolist()]
    return file("t.csv", csv_text(NAMES, rows)), X


def test_a_regression_shows_its_front_and_its_predictions(opened, file, tmp_path):
    table, X = write_table(file, lambda a, b, c: a * b + c)
    result = gpu_gp.run(table, seed=1, generations=20, out=tmp_path / "run")
    predicted = result.model.predict(X)
    table.unlink()
    page = opened(tmp_path / "run")
    assert plotted(page, "front", "x", 0) == [each["size"] for each in result.front]
    assert sorted(plotted(page, "answers", "y")) == pytest.approx(sorted(predicted), 1e-4)
    assert set(NAMES[:3]) <= set(page.locator("#tree text").all_text_contents())
    assert page.text_content("#answers .xtitle") == "actual <b>&amp; [31m"
    assert str(tmp_path) not in page.content()


def test_rules_show_their_table_importance_and_tracking(opened, file, tmp_path):
    table, _ = write_table(file, lambda a, b, c: NAMES[(a > 2) + (b > 2 and c > 2)])
    result = gpu_gp.run(table, method="rules", seed=1, out=tmp_path / "run")
    page = opened(tmp_path / "run")
    assert page.locator("#rules .code").all_text_contents() == [x["if"] for x in result.rule_table]
    assert plotted(page, "importance", "x") == list(result.importance.values())
    for chart in "importance", "tracking", "answers":
        ticks = page.locator(f"#{chart} .ytick text").all_text_contents()
        assert {each[:13] for each in ticks} == {each[:13] for each in NAMES[:3]}
    assert np.sum(plotted(page, "tracking", "z"), axis=0).max() == pytest.approx(1, abs=0.02)
    assert np.trace(plotted(page, "answers", "z")) == round(300 * result.accuracy)


def test_many_runs_show_success_by_generation(opened, tmp_path):
    results = gpu_gp.run_many("mux6", 12, preset="deap", seed=1, out=tmp_path)
    page = opened(tmp_path)
    wanted = [
        sum(each.solved and each.generations <= x for each in results) / 12
        for x in plotted(page, "success", "x")
    ]
    assert plotted(page, "success", "y") == pytest.approx(wanted, 1e-5) and 0 < wanted[-1] < 1
    assert page.locator("#seeds tr").count() == 13


class Text(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("name", SEARCHES)
def test_a_notebook_shows_any_result(name):
    problem, options = SEARCHES[name]
    results = gpu_gp.run_many(problem, 2, **options, seed=1, generations=1)
    record = results[0].as_dict()
    answer = record.get("listing") or record.get("formula") or record["simplified"]
    answer = record["rule_table"][0]["if"] if "rules" in record else answer
    assert answer in Text(results[0]._repr_html_()).text
    assert "of 2" in Text(results._repr_html_()).text


@pytest.mark.parametrize("method", ["tree", "gep", "linear", "rules"])
@pytest.mark.parametrize("task", ["boolean", "classification", "regression"])
def test_names_stay_text(method, task, file, tmp_path, cli):
    if (method, task) in [("linear", "boolean"), ("rules", "regression")]:
        pytest.skip("not a task of this method")
    if task == "boolean":
        rows = [[*row, row[0] & row[1] | row[2]] for row in np.array(all_rows(3), int).tolist()]
        table = file("t.csv", csv_text(NAMES[::-1], rows))
    elif task == "regression":
        table, _ = write_table(file, lambda a, b, c: a + b + c)
    else:
        table, _ = write_table(file, lambda a, b, c: NAMES[(a > 2) + (b + c > 6)])
    folder = tmp_path / "run"
    words = "run", table, "--method", method, "--seed", 1, "--generations", 3, "--out", folder
    shown = [cli(*words), cli("eval", table, folder), cli("predict", folder, table)]
    assert [each.returncode for each in shown] == [0, 0, 0]
    exports = {x: cli("export", folder, "--format", x, "--allow-inexact") for x in FORMATS}
    assert not any("\x1b" in each.stdout + each.stderr for each in [*shown, *exports.values()])
    for done in shown[2], exports["csv"], cli("predict", folder, table, "--tracking"):
        cells = [cell for row in csv.reader(io.StringIO(done.stdout)) for cell in row]
        assert not any(cell.startswith("=") for cell in cells)
    module, model = {}, gpu_gp.load(folder)
    exec(exports["python"].stdout, module)
    assert list(module["INPUTS"]) == json.loads((folder / "model.json").read_text())["inputs"]
    assert set(model.inputs) <= set(NAMES)
    assert not {"script", "img"} & Text(gpu_gp.resume(folder)._repr_html_()).tags
    assert "alert(1)</script>" not in gpu_gp.write_report(folder).read_text()
