"""Choosing how to join, and saying so."""

from __future__ import annotations

from typing import Mapping, Sequence

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._io.splits import Source
from mrjob_lelb._kind import Setup
from mrjob_lelb._report.numbers import size as size_text
from mrjob_lelb._tables.join import stdlib
from mrjob_lelb._tables.join.joining import LEFT, RIGHT, SIDES, Joining
from mrjob_lelb._tables.join.survey import Survey, near_miss, pairs_out
from mrjob_lelb._tables.keys import texts_in

# A join explodes if it gives this many times the rows that it reads, and no fewer than the second.
_EXPLODING, _MANY_ROWS = 10, 100_000
_ARROW_ROW_BYTES = 48  # beside its values


def name_of(side: int, sources: Sequence[Source]) -> str:
    return sources[0].name if len(sources) == 1 else f"the {('left', 'right')[side]} table"


def choose(
    asked: str,
    joining: Joining,
    surveys: Sequence[Survey],
    names: Sequence[str],
    setup: Setup,
) -> tuple[int | None, str]:
    """The side to broadcast, if any, and the line for the summary. Only sampling has no `limit`."""
    budget, limit, options = setup.budget, setup.limit, setup.options
    of_a_shuffle = ("plan", "save_plan", "learn_from", "algorithm", "shuffle")
    given = [f"--{name.replace('_', '-')}" for name in of_a_shuffle if getattr(options, name)]
    if asked == "broadcast" and given:
        raise UsageError(f"--method broadcast and {given[0]} contradict each other: nothing is shuffled")
    if asked == "shuffle" or given or limit is None:
        why = "--method shuffle" if asked == "shuffle" else given[0] if given else "a plan"
        return None, f"method: shuffle, as {why} asks for it"

    has_arrow = options.kernel != "stdlib" or any(table.schema for table in joining.tables)
    sizes = [
        each.size + each.rows * (_ARROW_ROW_BYTES if has_arrow else stdlib.ROW_BYTES) for each in surveys
    ]
    room = budget.reduce_buffer
    side = min(reversed(SIDES), key=sizes.__getitem__)
    # With the right side in the index, a limit can stop early, and most joins need no second stage.
    if sizes[RIGHT] <= room and (
        limit.cuts or (joining.alone[LEFT] is not None and joining.alone[RIGHT] is None)
    ):
        side = RIGHT
    measures = (
        f"{names[side]} takes about {size_text(sizes[side])}, and a task has room for {size_text(room)}"
    )
    if sizes[side] <= room:
        return side, f"method: broadcast, with no shuffle, since {measures}"
    if asked == "broadcast":
        return side, f"method: broadcast, as --method asks, although {measures}"
    return None, f"method: shuffle, since even {measures}"


def explosion(joining: Joining, surveys: Sequence[Survey], hot: Mapping[bytes, Sequence[float]]) -> list[str]:
    rows_in, rows_out = sum(survey.rows for survey in surveys), pairs_out(*surveys) if joining.pairs else 0
    if rows_out < max(_EXPLODING * rows_in, _MANY_ROWS):
        return []
    key, (left, right) = max(hot.items(), key=lambda item: item[1][LEFT] * item[1][RIGHT])
    return [
        f"this join will explode: about {rows_in:,.0f} rows will give about {rows_out:,.0f}; "
        f"key {_shown(key)} alone has about {left:,.0f} rows on the left "
        f"and {right:,.0f} on the right; add a -k, or name a placeholder key with --null"
    ]


def near_misses(surveys: Sequence[Survey], names: Sequence[str]) -> list[str]:
    keys = near_miss(*surveys)
    if not keys:
        return []
    left, right = (f"{_shown(key)} in {name}" for key, name in zip(keys, names))
    return [
        "some keys do not match because of spaces, letter case, or how a number or a time is written, "
        f"such as {left} and {right}"
    ]


def splitting(shapes: Sequence[Sequence[int]]) -> list[str]:
    """What became of the hot keys. Each has the bands and the columns of its grid."""
    grids = sum(min(shape) > 1 for shape in shapes)
    one_sided = len(shapes) - grids
    counted = {"split, with the other side copied": one_sided, "cut into a grid": grids}
    return [
        f"{keys} hot {'key was' if keys == 1 else 'keys were'} {how}" for how, keys in counted.items() if keys
    ]


def _shown(key: bytes) -> str:
    return ", ".join(f'"{shorten(field)}"' for field in texts_in(key))
