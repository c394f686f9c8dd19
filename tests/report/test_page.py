"""The page, in a real browser, for real runs. Needs `chromium` on the PATH."""

import json
import random
import shutil
from itertools import combinations

import pytest
from playwright.sync_api import sync_playwright

from mrjob_lelb import Options, explain, run, wordcount
from tests.support import ROOT

pytestmark = pytest.mark.tools

MARKUP = ["<script>document.title='ran'</script>", "<img/src=picture.png>", "</td>&amp;" + "W" * 500]
BOXES = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module", params=[(3, 3), (10, 200)], ids=["3 reducers", "200 reducers"])
def opened(request, browser, tmp_path_factory):
    """The page of a WordCount whose hottest words are markup, its task counts, and what it asked for."""
    nodes, reducers = request.param
    folder, chance = tmp_path_factory.mktemp("page"), random.Random(0)
    lines = (f"{MARKUP[0]} w{chance.randrange(9000)} {MARKUP[row % 3]}\n" for row in range(6000))
    (folder / "words").write_text("".join(lines))
    files = {name: str(folder / name) for name in ("output", "report")}
    wordcount(folder / "words", options=Options(nodes=nodes, reducers=reducers, combine="never", **files))
    path = folder / "page.html"
    path.write_text(explain(folder / "report", form="html"), "utf-8")
    page, events = browser.new_page(viewport={"width": 1100, "height": 800}), []
    page.on("request", lambda sent: events.append(sent.url.replace(path.as_uri(), "the page")))
    page.on("console", lambda message: events.append(message.text))  # where a blocked request would show
    page.goto(path.as_uri(), wait_until="load")
    return page, nodes, reducers, events


def test_it_asks_for_nothing_but_itself(opened):
    assert opened[-1] == ["the page"]


def test_keys_stay_text(opened):
    page = opened[0]
    assert page.locator("script, img").count() == 0
    shown = page.locator(".keys td:first-child").all_inner_texts()
    assert shown[0] == MARKUP[0] and sorted(shown[1:3]) == sorted([MARKUP[1], MARKUP[2][:60] + "…"])
    assert f"The key '{MARKUP[0]}' is too big to balance" in page.locator(".advice").inner_text()


def test_every_reducer_has_its_bars_and_every_node_its_traffic(opened):
    page, nodes, reducers, _ = opened
    for mark in ("rect.time", "rect.measured", "line.predicted", "rect.baseline", ".timeline rect.reducer"):
        assert page.locator(mark).count() == reducers
    assert page.locator(".timeline rect.map").count() >= nodes
    assert 0 < page.locator(".traffic rect.local").count() <= nodes
    bars = page.locator("rect.measured").evaluate_all(BOXES)
    assert all(bar["width"] >= 3 for bar in bars)
    assert all(left["right"] < right["left"] for left, right in zip(bars, bars[1:]))


def test_labels_are_large_enough_whole_and_apart(opened):
    page = opened[0]
    assert page.evaluate("document.documentElement.scrollWidth") <= 1100
    assert page.locator("svg").count() == 5
    for chart in page.locator("svg").all():
        [frame], labels = chart.evaluate_all(BOXES), chart.locator("text").evaluate_all(BOXES)
        assert len(labels) >= 6
        for label in labels:
            assert label["height"] >= 12
            assert frame["left"] <= label["left"] and label["right"] <= frame["right"]
            assert frame["top"] <= label["top"] and label["bottom"] <= frame["bottom"]
        for a, b in combinations(labels, 2):
            side_by_side = a["right"] <= b["left"] or b["right"] <= a["left"]
            assert side_by_side or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


def test_the_timeline_shows_each_slice_in_a_lane_that_is_free(browser, tmp_path):
    (tmp_path / "rows").write_text("".join(f"k{row}\t0.1\t0.1\n" for row in range(60)))
    files = {name: str(tmp_path / name) for name in ("output", "report")}
    run(ROOT / "benchmarks" / "user" / "waits.py", tmp_path / "rows", options=Options(workers=4, **files))
    phases = [task["phase"] for task in json.loads((tmp_path / "report").read_text())["slices"]]
    page = browser.new_page()
    page.set_content(explain(tmp_path / "report", form="html"))
    assert page.locator("rect.map-slice").count() == phases.count("map") > 0
    assert page.locator("rect.reducer-slice").count() == phases.count("reduce")
    assert "handed back" in page.locator("rect.map title").first.text_content()
    for a, b in combinations(page.locator(".timeline rect").evaluate_all(BOXES), 2):
        assert a["top"] != b["top"] or a["right"] <= b["left"] + 1.5 or b["right"] <= a["left"] + 1.5
