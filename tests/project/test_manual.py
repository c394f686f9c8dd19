"""The manual: its links, its reference of options, and the commands and code that it shows."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.io.s3_server import S3Server
from docs.tools import options
from docs.tools.transcripts import rerun, stable_part
from tests.spark.session import quiet_spark
from tests.support import ROOT

README, GUIDES = ROOT / "README.md", ROOT / "docs" / "guides"
PAGES = [README, ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
NEEDING_TOOLS = [GUIDES / "spark.md", GUIDES / "s3.md"]


def text_of(page):
    return page.read_text("utf-8")


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", text_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text_of(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, file, anchor))
    assert broken == []


def test_every_file_that_a_page_or_the_code_names_exists():
    named = {
        path
        for file in ROOT.glob("mrjob_lelb/**/*.py")
        for path in re.findall(r"docs/\S+\.md", text_of(file))
    }
    for page in PAGES:
        paths = re.findall(
            r"`((?:_[a-z]+|benchmarks|docs|examples|hadoop_conf|tests)/[\w./-]*)`", text_of(page)
        )
        named.update(f"mrjob_lelb/{path}" if path.startswith("_") else path for path in paths)
    assert named and [path for path in named if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"{page.relative_to(ROOT)})" not in text_of(README)] == []


def test_the_reference_of_options_is_current():
    assert text_of(options.PAGE) == options.page(), "run `make docs`"


def test_commands_that_are_not_run_have_real_options():
    of_command, of_mrjob, unknown = options.contexts(), {"--spark-master"}, []
    for page in PAGES:
        for name, rest in re.findall(r"(?m)^ *mrjob-lelb (\w+)((?:.*\\\n)*.*)", text_of(page)):
            known = {flag for param in of_command[name].command.params for flag in param.opts}
            unknown += set(re.findall(r" (--?[a-zA-Z][\w-]*)", rest.partition(" -- ")[0])) - known - of_mrjob
    assert unknown == []


def test_quoted_code_is_that_of_the_examples():
    quotes = re.findall(r"(?s)```python\n# (examples/\S+)\n(.*?)```", "".join(map(text_of, PAGES)))
    assert quotes
    for example, code in quotes:
        assert set(code.splitlines()) <= set(text_of(ROOT / example).splitlines())


@pytest.mark.slow
def test_commands_print_what_the_pages_show():
    shown = [text_of(page) for page in PAGES if page not in NEEDING_TOOLS]
    with ThreadPoolExecutor(4) as threads:  # their jobs mostly wait
        for page, printed in zip(shown, threads.map(rerun, shown)):
            assert stable_part(printed) == stable_part(page)


@pytest.mark.tools
def test_the_guide_to_spark(tmp_path):
    page = text_of(GUIDES / "spark.md")
    assert stable_part(rerun(page, quiet_spark(tmp_path))) == stable_part(page)


@pytest.mark.tools
def test_the_guide_to_s3(tmp_path):
    page, server = text_of(GUIDES / "s3.md"), S3Server(tmp_path / "objects")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    environment.update(server.variables, AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)
    server.start()
    try:
        assert stable_part(rerun(page, environment)) == stable_part(page)
    finally:
        server.stop()
