"""Runs two examples, and photographs their pages for the manual: `python -m docs.tools.pictures`.

It needs `chromium`, and an otherwise idle machine.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

import mrjob_lelb

ROOT = Path(__file__).parents[2]
IMAGES = ROOT / "docs" / "images"
FLIGHTS = "examples/data/flights-excerpt.csv"

# Each page fits its timeline to its width. This gives the second one the scale of the first.
_ON_ONE_SCALE = """() => {
    const [first, second] = document.querySelectorAll("svg");
    const seconds = svg => parseFloat([...svg.querySelectorAll("text")].at(-1).textContent);
    const factor = seconds(second) / seconds(first);
    const zero = Number(second.querySelector("line").getAttribute("x1"));
    for (const [name, origin] of [["x", zero], ["x1", zero], ["x2", zero], ["width", 0]])
        for (const shape of second.querySelectorAll(`[${name}]`))
            shape.setAttribute(name, origin + (shape.getAttribute(name) - origin) * factor);
    second.querySelectorAll("text").forEach((label, number) => number % 2 && label.remove());
    first.nextElementSibling.remove();
}"""


def show_run(page: Page, *args: str) -> float:
    """Open the page of a run on eight workers, and return its seconds."""
    with tempfile.TemporaryDirectory() as directory:
        report = Path(directory, "run.json")
        command = [sys.executable, "-m", "mrjob_lelb", "run", *args, "--workers", "8", "--report", report]
        subprocess.run(command, cwd=ROOT, stdout=subprocess.DEVNULL, check=True)
        page.set_content(mrjob_lelb.explain(report, form="html"))
        return json.loads(report.read_text())["seconds"]["total"]


def timelines(page: Page) -> None:
    sections = ""
    for title, flags in (("With --fixed-tasks", ["--fixed-tasks"]), ("By default", [])):
        seconds = show_run(page, "examples/weather.py", FLIGHTS, *flags)
        sections += f"<h2>{title}: {seconds:.1f} s</h2>{page.locator('.timeline figure').first.inner_html()}"
    page.locator("main").evaluate("(main, sections) => main.innerHTML = sections", sections)
    page.evaluate(_ON_ONE_SCALE)
    page.add_style_tag(content="main { padding: 1px 24px 12px } h2 { margin-top: 12px }")
    page.locator("main").screenshot(path=IMAGES / "timelines.png")


def hot_key(page: Page) -> None:
    show_run(page, "examples/audit.py", FLIGHTS, "--csv", "--header")
    page.locator("main").screenshot(path=IMAGES / "explain.png")


if __name__ == "__main__":
    with sync_playwright() as playwright:
        for picture in (timelines, hot_key):
            picture(playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page())
