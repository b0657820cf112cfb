"""The local minima of a profile, as `scipy.signal.find_peaks` measures those of its negation.

Importing `scipy.signal` takes longer than assessing a suture.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile


@dataclass(frozen=True)
class Dip:
    """A local minimum. `depth` is its prominence, and the width is taken at half of it."""

    index: int
    depth: float
    width_samples: float


def find_dips(values: Sequence[float]) -> Iterator[Dip]:
    """Yield each local minimum of `values`. The index of a flat one is its middle."""
    for value, run in groupby(range(len(values)), values.__getitem__):
        indices = list(run)
        first, last = indices[0], indices[-1]
        if first > 0 and last < len(values) - 1 and values[first - 1] > value < values[last + 1]:
            index = (first + last) // 2
            sides = values[index::-1], values[index:]
            depth = min(max(takewhile(value.__le__, side)) for side in sides) - value
            width = sum(_find_crossing(side, value + depth / 2) for side in sides)
            yield Dip(index, depth, width)


def _find_crossing(values: Sequence[float], level: float) -> float:
    """Return the interpolated index at which `values` first rise to `level`."""
    index = next(index for index in range(1, len(values)) if values[index] >= level)
    if values[index] == level:
        return index
    return index - (values[index] - level) / (values[index] - values[index - 1])
