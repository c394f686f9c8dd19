"""The layout that docs/explanation/architecture.md describes is the real one."""

import ast
import functools
import importlib.util
import inspect
import re
from pathlib import Path

import graphlib
import pytest

from mrjob_lelb._core.registry import KINDS
from tests.support import ROOT

PACKAGE = ROOT / "mrjob_lelb"
# Each may import only from its own line and those below.
LAYERS = [
    {"__init__", "__main__"},
    {"_cli"},
    {"_api", "jobs", "spark"},
    {"_driver"},
    {"_user", "_tables", "_text"},
    {"_kind"},
    {"_backends"},
    {"_mrjob"},
    {"_report"},
    {"_planning"},
    {"_engine"},
    {"_io"},
    {"_core"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
LIBRARY_HOMES = {
    "click": {"_cli"},
    "jinja2": {"_report"},
    "mrjob": {"_api", "jobs", "_user", "_backends", "_mrjob"},
}


@functools.cache
def modules():
    return {
        path.relative_to(PACKAGE).with_suffix(""): ast.parse(path.read_text())
        for path in PACKAGE.rglob("*.py")
    }


def imported_by(module, tree):
    """Through import statements of any form and at any depth, and through import paths in strings."""
    package = ".".join(["mrjob_lelb", *module.parts[:-1]])
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{origin}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"mrjob_lelb\.[\w.:]+", str(node.value)):
            # The registry names everything, and a kind names its definition. The layers above load them.
            loaded_above = module == Path("_core/registry") or node.value.startswith("mrjob_lelb.jobs.")
            if not loaded_above:
                yield node.value


def upward_imports(module, tree):
    layer = module.parts[0]
    for name in imported_by(module, tree):
        top, second = [*name.split("."), "__init__"][:2]
        if (top == "mrjob_lelb" and DEPTH.get(second, 0) < DEPTH[layer]) or layer not in LIBRARY_HOMES.get(
            top, DEPTH
        ):
            yield name


def test_imports_point_down():
    assert {module.parts[0] for module in modules()} <= set(DEPTH)
    assert [(str(m), name) for m, tree in modules().items() for name in upward_imports(m, tree)] == []


@pytest.mark.parametrize(
    "statement",
    [
        "import mrjob_lelb._driver.run",
        "from mrjob_lelb import _driver",
        "from mrjob_lelb import Options",
        "from .._driver import run",
        "from .. import _driver",
        "def later():\n    import click",
        "importlib.import_module('mrjob_lelb._driver.run')",
    ],
)
def test_every_form_of_an_upward_import_is_seen(statement):
    assert list(upward_imports(Path("_engine/task"), ast.parse(statement)))


def test_no_modules_import_each_other_in_a_circle():
    """Not even inside a function, or for annotations alone."""
    names = {
        ".".join(["mrjob_lelb", *module.parts]).removesuffix(".__init__"): module for module in modules()
    }
    imports = {
        name: {
            imported if imported in names else imported.rpartition(".")[0]
            for node in ast.walk(modules()[module])
            if isinstance(node, (ast.Import, ast.ImportFrom))
            for imported in imported_by(module, node)
        }
        - {name}
        for name, module in names.items()
    }
    graphlib.TopologicalSorter(imports).prepare()


def test_only_one_folder_uses_mrjobs_private_names():
    from mrjob import bin, hadoop, inline, job, local, runner, sim

    of_mrjob = set()
    for module in (bin, hadoop, inline, job, local, runner, sim):
        of_mrjob.update(re.findall(r"(?:def |self\.)(_[a-z]\w+)", inspect.getsource(module)))
    used = []
    for module, tree in modules().items():
        if module.parts[0] == "_mrjob":
            continue
        used += [(module, name) for name in imported_by(module, tree) if re.match(r"mrjob\b.*\._", name)]
        for node in ast.walk(tree):
            # In `self._x` the name is the class's own, unless that class is a job.
            own = isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("self", "cls")
            is_job = module.parts[0] == "jobs" or module.name in ("adopt", "definitions")
            if isinstance(node, ast.Attribute) and node.attr in of_mrjob and (is_job or not own):
                used.append((module, node.attr))
    assert used == []


def test_only_a_kinds_own_code_knows_its_name():
    compared = [
        (str(module), side.value)
        for module, tree in modules().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare) and module.parts[0] not in ("_user", "_tables", "_text", "jobs")
        for side in ast.walk(node)
        if isinstance(side, ast.Constant) and side.value in (*KINDS, "user")
    ]
    assert compared == []


def test_every_class_says_what_it_is_for():
    classes = [
        (m, node)
        for m, tree in modules().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.ClassDef)
    ]
    assert [(str(module), node.name) for module, node in classes if not ast.get_docstring(node)] == []
