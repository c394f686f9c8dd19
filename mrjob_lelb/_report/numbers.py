"""Figures as people read them."""

from __future__ import annotations

from typing import Sequence


def amount(figure: float) -> str:
    if abs(figure) >= 1e15:
        return f"{figure:.3g}"
    return f"{figure:,.0f}" if abs(figure) >= 100 else f"{round(figure, 2):g}"


def brief(figure: float) -> str:
    """At most three digits, for an axis or a cell."""
    for prefix in ("", "k", "M", "G", "T", "P"):
        if figure < 999.5:
            return f"{figure:.3g}{prefix}"
        figure /= 1000
    return f"{figure * 1e18:.2g}"


def size(count: float) -> str:
    """A number of bytes."""
    spelled = brief(count)
    digits = spelled.rstrip("kMGTP")
    return f"{digits} {spelled[len(digits) :]}B"


def seconds(time: float) -> str:
    return f"{time:,.2f} s" if time < 100 else f"{time:,.0f} s"


def wall_and_cpu(wall: float, cpu: float) -> str:
    return f"{seconds(wall)} ({seconds(cpu)} of CPU)"


def percent(part: float, whole: float) -> str:
    return f"{part / whole if whole else 0:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def times_mean(loads: Sequence[float]) -> str:
    return f"{skew(loads):.2f}\N{MULTIPLICATION SIGN} the mean"


def skew(loads: Sequence[float]) -> float:
    """The heaviest load over the mean."""
    return max(loads) / sum(loads) * len(loads) if any(loads) else 1.0
