"""What the tests of reading share: a command run in this process, and its notes."""

import io

import pytest

import mrjob_lelb
from mrjob_lelb._core.flags import flags_of

_SHARED = {flag.name for flag in flags_of(mrjob_lelb.Options)} | {"output"}


def ran(*inputs, command="sort", **settings):
    """What it printed, and the notes of its summary."""
    shared = {name: settings.pop(name) for name in _SHARED & set(settings)}
    options, stdout = mrjob_lelb.Options(**{"in_process": True, **shared}), io.BytesIO()
    arguments = [settings.pop("job")] if command == "run" else []
    result = getattr(mrjob_lelb, command)(
        *arguments, list(inputs), options=options, stdout=stdout, **settings
    )
    return stdout.getvalue(), "\n".join(result.report["notes"])


def printed(*inputs, **settings):
    return ran(*inputs, **settings)[0]


def refused(*inputs, **settings):
    with pytest.raises(mrjob_lelb.LELBError) as raised:
        ran(*inputs, **settings)
    return str(raised.value)
