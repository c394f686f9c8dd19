"""Numbers as a partition file shows them."""

from __future__ import annotations

import math
from typing import Callable


def tidy(figure: float, rounding: Callable[[float], int] = round) -> float:
    """Round to a whole number, or below 1,000 to hundredths. Whole numbers become ints."""
    if figure >= 1e15:
        return float(figure)
    if figure >= 1000 or figure == int(figure):
        return rounding(figure)
    hundredths = rounding(figure * 100)
    return hundredths / 100 if hundredths % 100 else hundredths // 100


def tidy_lower_bound(figure: float) -> float:
    return tidy(round(figure, 6), math.floor)


def tidy_upper_bound(figure: float) -> float:
    return tidy(round(figure, 6), math.ceil)


def tidy_share(share: float) -> float:
    rounded = round(share, 4)
    return 1 if rounded == 1 else rounded
