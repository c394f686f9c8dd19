"""What a script does when it is run, read from its syntax tree without running it.

A main block that *starts* the job (`Job.run()`) is run again in every task, as on a cluster. One that
*drives* it (`make_runner()`, `mrjob_lelb.run(...)`) cannot be: it might write its input or clear its output.
"""

from __future__ import annotations

import ast
from typing import Iterable, Iterator

_Function = (ast.FunctionDef, ast.AsyncFunctionDef)


def starts_job(script: ast.Module) -> bool:
    """Whether it calls `run()` or `execute()` on a class, or on a variable that was made from one."""
    jobs = _class_names(script)
    bindings = [binding for binding in _bindings(script) if "make_runner" not in _attributes(binding[1])]
    for _ in range(3):  # a table of classes, a class from the table, and an instance of that
        jobs |= {name for names, value in bindings if _words(value) & jobs for name in names}
    return any(
        isinstance(node, ast.Call)
        and isinstance(node.func, ast.Attribute)
        and node.func.attr in ("run", "execute")
        and not (node.args or node.keywords)
        and "make_runner" not in _attributes(node.func.value)
        and _words(node.func.value) & jobs
        for node in ast.walk(script)
    )


def is_safe_to_import(script: ast.Module) -> bool:
    """Whether it leaves the driving of its jobs to a main block, so that importing it runs none."""
    top = [node for node in script.body if not _is_guard(node) and not isinstance(node, _Function)]
    top = [node for node in top if not isinstance(node, (ast.ClassDef, ast.Import, ast.ImportFrom))]
    calls = [
        node.func for code in _reached(script, top) for node in ast.walk(code) if isinstance(node, ast.Call)
    ]
    return not any(_words(call) & {"make_runner", "run_job", "run", "sample"} for call in calls)


def set_up_by_main(script: ast.Module, local_modules: Iterable[str]) -> list[str]:
    """The variables that both the main block and the script's classes touch. It errs towards too many."""
    classes = [node for node in script.body if isinstance(node, ast.ClassDef)]
    guards = [node for node in script.body if _is_guard(node)]
    main = _reached(script, guards)
    top = [node for node in script.body if not isinstance(node, (ast.ClassDef, *_Function))]
    variables = {name for node in top for name in _names(node, ast.Store)} | set(local_modules)
    variables |= {name for node in ast.walk(script) if isinstance(node, ast.Global) for name in node.names}
    used_by_jobs = {name for code in _reached(script, classes) for name in _globals_read(code)}
    touched = {name for code in main for name in _names(code, (ast.Load, ast.Store))}
    class_names = {node.name for node in classes}
    attributes = {
        f"{node.value.id}.{node.attr}"
        for code in main
        for node in ast.walk(code)
        if isinstance(node, ast.Attribute)
        and isinstance(node.value, ast.Name)
        and node.value.id in class_names
    }
    return sorted((variables & touched & used_by_jobs) | attributes)


def _is_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__name__" in _names(node.test, ast.Load)


def _reached(script: ast.Module, start: Iterable[ast.AST]) -> list[ast.AST]:
    """`start`, and the script's functions that it names, directly or through each other."""
    unreached = {node.name: node for node in script.body if isinstance(node, _Function)}
    reached = list(start)
    for code in reached:
        reached += [unreached.pop(name) for name in _names(code, ast.Load) if name in unreached]
    return reached


def _globals_read(code: ast.AST) -> set[str]:
    """The names that it reads, but for the parameters and variables of its functions."""
    if isinstance(code, (*_Function, ast.Lambda)):
        parameters = {node.arg for node in ast.walk(code) if isinstance(node, ast.arg)}
        declared = {name for node in ast.walk(code) if isinstance(node, ast.Global) for name in node.names}
        return (_names(code, ast.Load) - _names(code, ast.Store) - parameters) | declared
    if isinstance(code, ast.Name):
        return {code.id}
    return {name for inner in ast.iter_child_nodes(code) for name in _globals_read(inner)}


def _class_names(script: ast.Module) -> set[str]:
    """Its own classes, and whatever else is spelled like one."""
    own = {node.name for node in ast.walk(script) if isinstance(node, ast.ClassDef)}
    return own | {word for word in _words(script) if word[0].isupper() and not word.isupper()} | {"globals"}


def _bindings(script: ast.Module) -> Iterator[tuple[set[str], ast.AST]]:
    for node in ast.walk(script):
        if isinstance(node, ast.Assign):
            yield {name for target in node.targets for name in _names(target, ast.Store)}, node.value
        elif isinstance(node, ast.AnnAssign) and node.value:
            yield _names(node.target, ast.Store), node.value
        elif isinstance(node, ast.For):
            yield _names(node.target, ast.Store), node.iter


def _names(code: ast.AST, use: type | tuple[type, ...]) -> set[str]:
    return {node.id for node in ast.walk(code) if isinstance(node, ast.Name) and isinstance(node.ctx, use)}


def _attributes(code: ast.AST) -> set[str]:
    return {node.attr for node in ast.walk(code) if isinstance(node, ast.Attribute)}


def _words(code: ast.AST) -> set[str]:
    return _names(code, ast.Load) | _attributes(code)
