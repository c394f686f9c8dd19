"""Finding a column by its name."""

from __future__ import annotations

from typing import Sequence


def places_of(wanted: str, names: Sequence[str]) -> list[int]:
    """The numbers of the columns of that name. Spaces around it and case count only where they decide."""
    for plain in (str, str.strip, lambda name: name.strip().casefold()):
        found = [place for place, name in enumerate(names, 1) if plain(name) == plain(wanted)]
        if found:
            return found
    return []
