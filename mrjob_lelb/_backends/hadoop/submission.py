"""Running one Hadoop job to its end, and saying why it failed."""

from __future__ import annotations

import contextlib
import re

from mrjob_lelb._backends.backend import Caller
from mrjob_lelb._backends.failures import TaskFailed, failures_in
from mrjob_lelb._backends.hadoop.client import Client
from mrjob_lelb._backends.hadoop.shim import Shim
from mrjob_lelb._io.files import read_file

_SHOWN_LINES = 30
_SIGNALLED = 128  # Java and the shell add this to a signal's number


def see_through(client: Client, shim: Shim, step: int, job_dir: str, caller: Caller) -> None:
    """Return when the job has succeeded. Whatever else happens, it is not left running."""
    awaited = set()

    def raise_for(failure: TaskFailed) -> None:
        raise TaskFailed(client.with_url(str(failure)), failure.place, failure.final)

    def watch() -> None:
        caller.progress(client.progress)
        if (server := client.unreachable) and server not in awaited:
            awaited.add(server)
            caller.warn(f"still waiting for {server}, which does not answer Hadoop's client")
        for failure in failures_in(shim.files, job_dir):
            if failure.final:
                raise_for(failure)

    try:
        if not client.wait(watch):
            raise_for(_cause_of_failure(client, shim, step, job_dir))
    finally:
        client.stop(None if shim.framework == "local" else shim.kill)


def _cause_of_failure(client: Client, shim: Shim, step: int, job_dir: str) -> TaskFailed:
    """What ended the job, and never the error of an attempt that a retry has cured."""
    own_words: list[TaskFailed] = []
    reasons, printed = client.failed_attempts(), {}
    with contextlib.suppress(OSError):  # the cluster may be what failed
        own_words = failures_in(shim.files, job_dir)
        if shim.framework == "classic" and client.job_id:
            reasons = shim.fatal_attempts(client.job_id)
        printed = {entry.name: entry.path for entry in shim.files.children(f"{job_dir}/stderr")}
    if shim.framework == "local":  # which never retries
        last_lines = client.unlogged_lines()[-_SHOWN_LINES:]
        message = "\n".join([f"step {step + 1}: the job failed in Hadoop's local job runner", *last_lines])
        return own_words[0] if own_words else TaskFailed(message)
    attempts = fatal = list(reasons)
    if shim.framework == "yarn":  # its client prints every failed attempt but the fatal one
        known = [*reasons, *printed, *(word.attempt for word in own_words)]
        attempts = [name for name in known if name.startswith(f"attempt{client.failed_task}_")]
        fatal = [name for name in attempts if name not in reasons]
    for word in own_words:
        if word.final or word.attempt in fatal:
            return word
    # The task left no word of its own: it is a stock one, was killed, or never started.
    if not attempts:
        return TaskFailed(client.diagnosis())
    # The latest of which Hadoop has told the reason. Of a task's very last, YARN does not.
    attempt = max(attempts, key=lambda name: (name in reasons, _number_of(name)))
    stderr = b""
    with contextlib.suppress(OSError, KeyError):
        stderr = read_file(shim.files, printed[attempt])
    return TaskFailed(describe_failure(step, attempt, reasons.get(attempt, ""), stderr))


def describe_failure(step: int, attempt: str, reason: str, stderr: bytes) -> str:
    """`reason` is Hadoop's, with Java's stack traces."""
    phase = "map" if "_m_" in attempt else "reduce"
    if found := re.search(r"subprocess (?:failed with|exited with error) code (\d+)", reason):
        status = int(found[1])
        fate = f"exited with status {status}"
        if _SIGNALLED < status <= _SIGNALLED + 64:
            fate += f", as after signal {status - _SIGNALLED}"
    else:
        causes = re.findall(r"^Caused by: (.*)", reason, flags=re.MULTILINE)
        cause = causes[-1] if causes else reason.strip().partition("\n")[0]
        fate = f"failed: {cause[:500]}" if cause else "failed"
    lines = stderr.decode(errors="replace").strip().splitlines()[-_SHOWN_LINES:]
    message = f"step {step + 1}: a {phase} task {fate} ({attempt})"
    return "\n".join([f"{message}. Its last lines were:", *lines]) if lines else message


def _number_of(attempt: str) -> int:
    return int(attempt.rpartition("_")[2])
