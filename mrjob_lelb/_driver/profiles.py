"""`--profile`: each task's profile, kept where the user wants it."""

from __future__ import annotations

import os
from typing import Any, Sequence

from mrjob_lelb._core.whole_files import write_whole
from mrjob_lelb._driver.run import Run
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.files import read_file

_TOP_FUNCTIONS = 8


def keep_profiles(run: Run, spec: Spec, tasks: Sequence[dict[str, Any]]) -> None:
    """Each task's `profile` names its dumps. Merge them into one file, and put its top functions there."""
    if not run.options.profile:
        return
    import marshal
    import pstats

    os.makedirs(run.options.profile, exist_ok=True)
    for task in tasks:
        profile: Any = pstats.Stats()
        for dump in task["profile"]:
            copy = f"{run.runner.local_scratch}/profile"
            write_whole(copy, read_file(run.files, dump))
            profile.add(copy)
        phase = "slice" if "phase" in task else "reduce" if "bytes_from" in task else "map"
        name = f"step-{spec.step + 1}-{phase}-{task['number']:05d}.prof"
        write_whole(os.path.join(run.options.profile, name), marshal.dumps(profile.stats))
        task["profile"] = {"file": name, "functions": _top_functions(profile.stats)}


def _top_functions(stats: dict[tuple[str, int, str], tuple[Any, ...]]) -> list[dict[str, Any]]:
    functions = [
        {
            "function": f"{name} ({os.path.basename(file)}:{line})" if line else name,
            "seconds": round(own_seconds, 4),
            "calls": calls,
        }
        for (file, line, name), (_, calls, own_seconds, *_) in stats.items()
    ]
    return sorted(functions, key=lambda function: -function["seconds"])[:_TOP_FUNCTIONS]
