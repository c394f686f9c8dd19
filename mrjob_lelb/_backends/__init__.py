"""mrjob's runners, extended. Nothing outside this package uses mrjob's private hooks."""

from __future__ import annotations

import logging
from typing import Any, Callable

from mrjob_lelb._mrjob.compat import import_mrjob

import_mrjob()

from mrjob_lelb._backends.backend import Runner  # noqa: E402
from mrjob_lelb._core.errors import LELBError, UsageError, cause_of  # noqa: E402

# Having no mrjob.conf is normal, and no reason for a warning on every run.
logging.getLogger("mrjob.conf").addFilter(
    lambda record: not record.getMessage().startswith("No configs specified")
)


def build_runner(job: Any, conduct: Callable[[Runner], None], progress: Callable[[str], None]) -> Runner:
    """The runner that `job`'s options ask for. Its `run()` calls `conduct`."""
    kind: type[Runner]
    if job.options.runner == "hadoop":
        from mrjob_lelb._backends.hadoop.backend import HadoopRunner as kind
    elif job.options.runner == "local":
        from mrjob_lelb._backends.fork.local import LocalRunner as kind
    else:
        from mrjob_lelb._backends.fork.inline import InlineRunner as kind
    try:
        return kind(type(job), conduct, progress, **job._runner_kwargs())
    except (NotImplementedError, ValueError) as error:
        raise UsageError(str(error)) from None
    except OSError as error:
        raise LELBError(f"{error.filename}: {cause_of(error)}" if error.filename else str(error)) from None
