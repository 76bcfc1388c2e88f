"""The report, in a real browser; results in a notebook; and names that look like code."""

import csv
import io
import json
import shlex
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from scipy.stats import mannwhitneyu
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
    page, faults = need(browsers, "Chromium").new_page(offline=True, has_touch=True), []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda x: x.url.startswith(("file:", "data:")) or faults.append(x.url))

    def open_report(*folders):
        page.goto((path := gpu_gp.write_report(*folders)).as_uri())
        assert path.stat().st_size < 1e6
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_report
    page.close()
    assert not faults


def plotted(page, name, key, trace=-1):
    return page.locator(f"#{name}").evaluate(f"chart => chart.figure.series.at({trace}).{key}")


def test_the_slider_plays_a_truth_table_back(opened, tmp_path):
    result = gpu_gp.run("mux11", seed=1, out=tmp_path)
    page = opened(tmp_path)
    assert plotted(page, "loss", "y") == [row.loss for row in result.history]
    assert plotted(page, "size", "y") == [row.size for row in result.history]
    assert set("".join(plotted(page, "answers", "z"))) == {"0"}
    assert sorted(page.locator("#tree text").all_text_contents()) == sorted(result.tree.nodes)
    page.locator("#slider").fill("0")
    first = result.history[0]
    assert page.inner_text("#caption").startswith(f"Generation 0: search loss {first.loss},")
    assert page.inner_text("#text") == first.program
    outputs = gpu_gp.Evaluator("mux11").outputs([first.program, result.program])
    assert list(map(int, "".join(plotted(page, "answers", "z")))) == list(outputs[0] != outputs[1])
    assert page.locator("#answers rect").count() == 1 + first.loss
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
    assert sorted(plotted(page, "answers", "y")) == pytest.approx(sorted(predicted), 1e-3)
    assert set(NAMES[:3]) <= set(page.locator("#tree text").all_text_contents())
    assert page.text_content("#answers .xtitle") == "actual <b>&amp; [31m"
    assert str(tmp_path) not in page.content()


def test_rules_show_their_table_importance_and_tracking(opened, file, tmp_path):
    table, _ = write_table(file, lambda a, b, c: NAMES[(a > 2) + (b > 2 and c > 2)])
    result = gpu_gp.run(table, method="rules", seed=1, out=tmp_path / "run")
    page = opened(tmp_path / "run")
    assert page.locator(".of-rules .code").all_text_contents() == [
        x["if"] for x in result.rule_table
    ]
    assert plotted(page, "importance", "x") == list(result.importance.values())
    for chart in "importance", "tracking", "answers":
        ticks = page.locator(f"#{chart} .ytick").all_text_contents()
        assert {each[:8] for each in ticks} == {each[:8] for each in NAMES[:3]}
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
    for order in 1, -1:
        page.get_by_role("columnheader", name="evaluations").click()
        shown = page.locator("#seeds td:nth-child(4)").all_text_contents()
        assert shown == [f"{x:,}" for x in sorted(each.evaluations for each in results)[::order]]


def test_two_studies_stand_side_by_side(opened, tmp_path):
    options = {"preset": "deap", "seed": 1}
    a = gpu_gp.run_many("mux6", 10, out=tmp_path / "a", **options)
    b = gpu_gp.run_many("mux6", 8, population=30, out=tmp_path / "b", **options)
    page = opened(tmp_path / "a", tmp_path / "b")
    rows = [x.split("\t") for x in page.locator(".of-figures tr").all_inner_texts()]
    assert rows[1][2] == "0 of 8 (0% to 32%)"  # Wilson's interval
    p = mannwhitneyu(*([each.loss for each in study] for study in (a, b))).pvalue
    assert rows[2][::3] == ["median loss", f"{p:.2g}"]
    assert plotted(page, "success", "y", 1)[-1] == a.summary()["success_rate"]
    assert page.locator(".of-settings td").all_text_contents() == ["population", "500", "30"]


def test_a_page_says_what_the_terminal_says_and_repeats_the_run(
    opened, file, tmp_path, cli, monkeypatch
):
    X = np.random.default_rng(0).normal(size=(200, 2)).round(2)
    rows = [[a, b, 1, f"Customer segment {'AB'[a + b / 9 > 0.5]}"] for a, b in X.tolist()]
    monkeypatch.chdir(file("t.csv", csv_text(["a", "b", "same", "kind"], rows)).parent)
    shown = cli("run", "t.csv", "--holdout", 0.3, "--generations", 3, "--out", "run").stdout
    page = opened(tmp_path / "run")
    words = page.inner_text("#result").split()
    assert set(shown.split("\n\n", 1)[1].rsplit("\n", 2)[0].replace(":\n", " ").split()) <= set(
        words
    )
    assert "that kind is Customer segment B and not" in shown and "test recall" in shown
    assert len(set(page.locator("#test .xtick").all_text_contents())) == 2
    assert np.sum(plotted(page, "test", "z")) == 60
    assert page.locator("#importance .ytick").first.text_content() == "a"
    assert "same: left out" in page.inner_text("#columns")
    again = cli(*shlex.split(page.inner_text("#command"))[1:]).stdout
    assert again.splitlines()[:-1] == shown.splitlines()[:-1]


def test_a_fit_to_a_sample_is_no_solution_on_a_dark_phone(opened, tmp_path):
    result = gpu_gp.run("mux11", preset="auto", rows=12, seed=1, out=tmp_path)
    page = opened(tmp_path)
    assert result.solved and not page.locator(".solved").count()
    assert "wrong on test cases" in page.inner_text(".badge")
    colours = []
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme)
        style = "x => getComputedStyle(x).{}.match(/\\d+/g).map(Number)".format
        ink, ground = page.locator("#size text").first, page.locator("#result")
        colours.append(
            sum(ink.evaluate(style("fill"))) - sum(ground.evaluate(style("backgroundColor")))
        )
    assert colours[0] < -500 < 500 < colours[1]
    page.set_viewport_size({"width": 360, "height": 640})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")
    page.locator("#size").scroll_into_view_if_needed()
    box, before = page.locator("#size").bounding_box(), page.evaluate("scrollY")
    touch, y = page.context.new_cdp_session(page), box["y"] + 200
    for kind, rise in ("touchStart", 0), ("touchMove", 60), ("touchMove", 120), ("touchEnd", None):
        points = [] if rise is None else [{"x": 200, "y": y - rise}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    page.wait_for_function(f"() => scrollY > {before + 50}")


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
    answer = (
        record.get("listing", "").split("; ")[0] or record.get("formula") or record["simplified"]
    )
    answer = record["rule_table"][0]["if"] if "rules" in record else answer
    assert answer in Text(results[0]._repr_html_()).text
    assert f"{results[1].evaluations:,}" in Text(results._repr_html_()).text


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
    exports = {
        x: cli("export", folder, "--format", x, "--allow-inexact") for x in FORMATS if x != "aiger"
    }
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
