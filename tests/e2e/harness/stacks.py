"""Collapsed stacks, and the questions that tests ask of them."""
from collections import Counter
from dataclasses import dataclass
from typing import Callable

TRUNCATED = "[truncated]"
UNKNOWN = "[unknown]"

Stack = tuple[str, ...]  # root first


@dataclass(frozen=True)
class Stacks:
    weights: Counter[Stack]

    @classmethod
    def parse(cls, text: str) -> "Stacks":
        weights: Counter[Stack] = Counter()
        for line in text.splitlines():
            frames, weight = line.rsplit(" ", 1)
            weights[tuple(frames.split(";"))] += int(weight)
        return cls(weights)

    @property
    def total(self) -> int:
        return sum(self.weights.values())

    @property
    def frames(self) -> set[str]:
        return {frame for stack in self.weights for frame in stack}

    def where(self, matches: Callable[[Stack], bool]) -> "Stacks":
        return Stacks(Counter({s: weight for s, weight in self.weights.items() if matches(s)}))

    def under(self, frame: str) -> "Stacks":
        return self.where(lambda stack: frame in stack)

    def ending_in(self, frame: str) -> "Stacks":
        return self.where(lambda stack: stack[-1] == frame)

    def share(self, frame: str) -> float:
        """The fraction of the weight that has `frame` anywhere in its stack."""
        return self.under(frame).total / self.total

    def __repr__(self) -> str:
        return "\n".join(f"{';'.join(s[-12:])} {n}" for s, n in self.weights.most_common(12))
