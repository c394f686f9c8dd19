"""Finding a kernel's native twin, which exists only where the package was built with a C compiler."""

from __future__ import annotations

import importlib
from types import ModuleType

from mrjob_lelb._engine.spec import Spec


def native_twin(spec: Spec, name: str) -> ModuleType | None:
    """All twins send the same blocks, so the tasks of one job need not agree."""
    try:
        return importlib.import_module(name) if spec.code.twin == "auto" and not spec.sample else None
    except ImportError:
        return None
