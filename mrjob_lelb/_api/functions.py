"""How the function of an `apply` gets to the tasks: they import a file, as they would a job's."""

from __future__ import annotations

import base64
import contextlib
import io
import linecache
import marshal
import os
import sys
import tempfile
import types
import zlib
from pathlib import Path
from typing import Any, Callable, Iterator

import cloudpickle
import pyarrow as pa

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.options import Options
from mrjob_lelb._user.loading.finding import script_of_function
from mrjob_lelb._user.loading.isolation import is_users_module
from mrjob_lelb._user.settings import Script
from mrjob_lelb.jobs._apply import Apply

_WITHOUT_REFERENCES = 2  # marshal's last version whose bytes depend on the code alone
# The tasks get cloudpickle as they get any module that stands beside a script which imports it.
_SCRIPT = """\
import base64
import linecache
import sys

if sys.version_info[:2] != {version!r}:
    raise SystemExit(
        "the function comes from Python %d.%d, and a worker has %d.%d: name another with --python-bin, "
        "or give the function as 'FILE.py:FUNCTION'" % ({version!r} + sys.version_info[:2])
    )

import cloudpickle

linecache.cache.update({cells!r})
function = cloudpickle.loads(base64.b64decode({pickled!r}))
"""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """For tracebacks, it keeps the names of files, which cloudpickle drops, and notes the text of cells."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.cells: dict[str, Any] = {}

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, types.CodeType):
            return super().reducer_override(value)
        if not os.path.exists(value.co_filename) and (lines := linecache.getlines(value.co_filename)):
            # Its own name has the kernel's process id, which a checkpoint would take for a change.
            name = f"<cell {zlib.crc32(''.join(lines).encode()):08x}>"
            self.cells[name] = sum(map(len, lines)), None, lines, name
            value = _in_file(value, name)
        return marshal.loads, (marshal.dumps(value, _WITHOUT_REFERENCES),)


def _in_file(code: types.CodeType, name: str) -> types.CodeType:
    inner = (_in_file(each, name) if isinstance(each, types.CodeType) else each for each in code.co_consts)
    return code.replace(co_filename=name, co_consts=tuple(inner))


@contextlib.contextmanager
def job_for(function: Callable[[Any], Any] | str, schema: Any, options: Options) -> Iterator[type]:
    if schema is not None and not isinstance(schema, pa.Schema):
        raise UsageError(f"schema is of type {type(schema).__name__}: give a pyarrow.Schema")
    if callable(function):
        with _as_script(function, options) as script:
            yield Apply.of(script, function, schema)
    elif isinstance(function, str):
        yield Apply.of(script_of_function(function), None, schema)
    else:
        kind = type(function).__name__
        raise UsageError(f"the first argument is of type {kind}: give a function, or 'FILE.py:FUNCTION'")


@contextlib.contextmanager
def _as_script(function: Callable[[Any], Any], options: Options) -> Iterator[Script]:
    """A file that defines the function as it is now. Without a path, tasks are copies of this process."""
    source = None
    try:
        source = None if options.in_process and not options.checkpoint else _source_of(function)
    except Exception as error:  # any class may raise its own
        if options.runner != "inline":
            raise UsageError(
                f"the function cannot be sent to the tasks of -r {options.runner}: {error}. Make files, "
                "connections and locks inside the function, or give it as 'FILE.py:FUNCTION'"
            ) from None
    if source is None:
        yield Script("", "function", "", "", ())
        return
    with tempfile.TemporaryDirectory(prefix="mrjob-lelb-function-") as directory:
        Path(directory, "cloudpickle").symlink_to(os.path.dirname(cloudpickle.__file__))
        Path(directory, "applied_function.py").write_text(source, "utf-8")
        yield script_of_function(f"{directory}/applied_function.py:function", is_checked=False)


def _source_of(function: Callable[[Any], Any]) -> str:
    """What comes from the user's own modules goes by value, since no worker has those."""
    registered = cloudpickle.list_registry_pickle_by_value()
    own = [
        module
        for name, module in list(sys.modules.items())
        if is_users_module(module) and module.__name__ == name and name not in registered
    ]
    pickled = io.BytesIO()
    pickler = _Pickler(pickled)
    with contextlib.ExitStack() as stack:
        for module in own:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        pickler.dump(function)
    text = base64.b64encode(pickled.getbuffer()).decode()
    return _SCRIPT.format(version=tuple(sys.version_info[:2]), cells=pickler.cells, pickled=text)
