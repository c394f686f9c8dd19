"""Reading a script's main block from its syntax tree, where running it could do harm.

A main block that *starts* the job (`Job.run()`) is run again in every task, as on a cluster. One that
*drives* it (`make_runner()`, `mrjob_lelb.run(...)`) never is: it might write its input or clear its output.
Where the driver runs the script, `finding` sees which of the two it does, and needs no more than a veto here.
"""

from __future__ import annotations

import ast
from typing import Collection, Iterable, Iterator

_Function = (ast.FunctionDef, ast.AsyncFunctionDef)
_STARTING = ("run", "execute")
_DRIVING = {"make_runner", "run_job", "run", "sample"}


def only_drives(script: ast.Module) -> bool:
    """Whether it plainly drives a job, and has no call that might start one."""
    outside_classes = [node for node in script.body if not isinstance(node, ast.ClassDef)]
    return _drives(outside_classes) and not may_start(script)


def may_start(script: ast.Module) -> bool:
    return any(_started_names(script, _STARTING))


def plainly_starts(script: ast.Module, jobs: Collection[str], methods: Collection[str] = _STARTING) -> bool:
    """Whether it calls such a method on one of these classes, or on a variable made from one."""
    names = set(jobs)
    for _ in range(3):  # a table of classes, a class from the table, and an instance of that
        names |= {name for bound, value in _bindings(script) if _words(value) & names for name in bound}
    return any(words & names for words in _started_names(script, methods))


def is_safe_to_import(script: ast.Module) -> bool:
    """Whether it leaves the driving of its jobs to a main block, so that importing it runs none."""
    top = [node for node in script.body if not _is_guard(node) and not isinstance(node, _Function)]
    top = [node for node in top if not isinstance(node, (ast.ClassDef, ast.Import, ast.ImportFrom))]
    return not _drives(_reached(script, top))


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
    attributes_of_jobs = {name for code in classes for name in _attributes(code)}
    attributes = {
        f"{node.value.id}.{node.attr}"
        for code in main
        for node in ast.walk(code)
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
        if node.value.id in class_names
        or (isinstance(node.ctx, ast.Store) and node.attr in attributes_of_jobs)
    }
    return sorted((variables & touched & used_by_jobs) | attributes)


def _drives(code: Iterable[ast.AST]) -> bool:
    calls = (node for each in code for node in ast.walk(each) if isinstance(node, ast.Call))
    return any(_words(call.func) & _DRIVING for call in calls)


def _started_names(script: ast.Module, methods: Collection[str]) -> Iterator[set[str]]:
    """For each bare call of one that is not a runner's, the names in what it is called on."""
    runners = {name for bound, value in _bindings(script) if "make_runner" in _words(value) for name in bound}
    for node in ast.walk(script):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            is_bare = node.func.attr in methods and not (node.args or node.keywords)
            words = _words(node.func.value)
            if is_bare and not words & {"make_runner", "runner", *runners}:
                yield words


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


def _bindings(script: ast.Module) -> Iterator[tuple[set[str], ast.AST]]:
    for node in ast.walk(script):
        if isinstance(node, ast.Assign):
            yield {name for target in node.targets for name in _names(target, ast.Store)}, node.value
        elif isinstance(node, ast.AnnAssign) and node.value:
            yield _names(node.target, ast.Store), node.value
        elif isinstance(node, ast.For):
            yield _names(node.target, ast.Store), node.iter
        elif isinstance(node, ast.withitem) and node.optional_vars:
            yield _names(node.optional_vars, ast.Store), node.context_expr


def _names(code: ast.AST, use: type | tuple[type, ...]) -> set[str]:
    return {node.id for node in ast.walk(code) if isinstance(node, ast.Name) and isinstance(node.ctx, use)}


def _attributes(code: ast.AST) -> set[str]:
    return {node.attr for node in ast.walk(code) if isinstance(node, ast.Attribute)}


def _words(code: ast.AST) -> set[str]:
    return _names(code, ast.Load) | _attributes(code)
