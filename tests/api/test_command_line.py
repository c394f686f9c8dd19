"""Help, completion and spelling mistakes."""

import os
import subprocess
import sys

import pytest

import mrjob_lelb
from mrjob_lelb._cli.help import TOPICS
from mrjob_lelb._core.options import SHARED_FLAGS
from tests.support import lelb, refusal


def test_help_leads_with_the_everyday_options_and_examples():
    first, _, rest = lelb("sort", "--help").stdout.decode().partition("\nExamples:\n  mrjob-lelb sort")
    assert all(flag in first for flag in ("--key", "--csv", "--output-dir", "--runner", "--limit"))
    assert "--ltv" in rest and "--ltv" not in first


def test_every_shared_option_has_a_topic():
    assert {flag.name for flag in SHARED_FLAGS} <= set(" ".join(TOPICS.values()).split())


@pytest.mark.parametrize(
    ("args", "meant"),
    [
        (["wordcuont"], "wordcount"),
        (["sort", "--reducres", "3"], "--reducers"),
        (["sort", "-r", "hadop"], "hadoop"),
        (["sort", "--algorithm", "hsah"], "hash"),
        (["explain", "x", "--jsno"], "--json"),
    ],
)
def test_a_spelling_mistake_gets_a_suggestion(args, meant):
    assert meant in refusal(*args, code=2).lower().partition("did you mean")[2]


@pytest.mark.parametrize(
    ("typed", "offered"), [("wor", "wordcount"), ("sort --rev", "--reverse"), ("sort --combine ne", "never")]
)
def test_the_shell_completes(typed, offered):
    words = {"COMP_WORDS": f"mrjob-lelb {typed}", "COMP_CWORD": str(len(typed.split()))}
    done = lelb(env={**os.environ, **words, "_MRJOB_LELB_COMPLETE": "bash_complete"})
    assert done.stdout.decode().split() == [f"plain,{offered}"]


def test_dir_lists_the_public_names():
    assert {"sort", "run", "Options", "LELBJob"} <= set(dir(mrjob_lelb))
    assert not [name for name in dir(mrjob_lelb) if name.startswith("_")]
    every_name = "import mrjob_lelb as m; [getattr(m, name) for name in dir(m)]"
    subprocess.run([sys.executable, "-c", every_name], check=True)


def test_an_error_spells_out_what_a_terminal_would_obey():
    assert "no\\x1b[2J\\xffsuch: no such file" in refusal("sort", os.fsdecode(b"no\x1b[2J\xffsuch"))
