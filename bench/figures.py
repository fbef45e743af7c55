"""How much to measure, and how the figures are summed up and printed."""
import math
import statistics
from dataclasses import dataclass
from typing import Optional, Sequence

# Student's t at 95%, two-sided, by degrees of freedom. One between rows takes the wider row.
T_VALUES = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 7: 2.36, 9: 2.26, 14: 2.14, 19: 2.09,
            29: 2.05, 59: 2.00}


@dataclass(frozen=True)
class Effort:
    scale: float
    core: Optional[int] = None  # for the services of `watch`

    def count(self, full: int) -> int:
        return max(2, round(full * self.scale))

    def seconds(self, full: float) -> float:
        return max(0.5, full * self.scale)


def change(ratios: Sequence[float]) -> str:
    """The mean change in per cent with its 95% confidence interval, and the median change."""
    t_value = T_VALUES[max(degrees for degrees in T_VALUES if degrees < len(ratios))]
    margin = t_value * statistics.stdev(ratios) / math.sqrt(len(ratios))
    return (f"{statistics.mean(ratios) - 1:+.2%} ± {margin:.2%} "
            f"(median {statistics.median(ratios) - 1:+.2%})")


class Table:
    """A Markdown table that prints each row as it comes."""

    def __init__(self, *headings: str):
        self._widths = [len(heading) for heading in headings]
        self.row(*headings)
        self.row(*("-" * width for width in self._widths))

    def row(self, *cells: object) -> None:
        padded = (str(cell).ljust(width) for cell, width in zip(cells, self._widths))
        print(f"| {' | '.join(padded)} |", flush=True)
