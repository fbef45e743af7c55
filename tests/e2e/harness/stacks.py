"""Collapsed stacks, and the questions that tests ask of them."""
import re
from collections import Counter
from dataclasses import dataclass
from typing import Callable

TRUNCATED = "[truncated]"
UNKNOWN = "[unknown]"
MANAGED_NAME = re.compile(r"[A-Z]\w*\.")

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

    @property
    def whole_share(self) -> float:
        return 1 - self.share(TRUNCATED)

    @property
    def named_share(self) -> float:
        """Of the managed frames. Every unknown frame is counted as a managed one."""
        named = unknown = 0
        for stack, weight in self.weights.items():
            named += weight * sum(1 for frame in stack if MANAGED_NAME.match(frame))
            unknown += weight * stack.count(UNKNOWN)
        return named / (named + unknown)

    def __repr__(self) -> str:
        return "\n".join(f"{';'.join(s[-12:])} {n}" for s, n in self.weights.most_common(12))
