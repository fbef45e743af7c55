"""Compares a profile with what a SelfTimed workload measured about itself."""
import math
from dataclasses import dataclass
from typing import Mapping

from .lab import Lab, Profile
from .process import Process

# A normal variable strays this far about once in 1.7 million tries.
DEVIATIONS = 5


def shares(weights: Mapping[str, float]) -> dict[str, float]:
    total = sum(weights.values())
    return {name: weight / total for name, weight in weights.items()}


def error_points(truth: Mapping[str, float], measured: Mapping[str, float]) -> float:
    """Half the sum of the absolute differences between the shares, in percentage points."""
    expected, found = shares(truth), shares(measured)
    return 50 * sum(abs(expected[name] - found[name]) for name in expected)


def tolerance(share: float, samples: int) -> float:
    """The two points that dnprof may be off, plus what chance can add at this sample count."""
    return 0.02 + DEVIATIONS * math.sqrt(share * (1 - share) / samples)


def growth(before: Mapping[str, int], after: Mapping[str, int]) -> dict[str, int]:
    return {name: after[name] - before[name] for name in before}


@dataclass(frozen=True)
class Comparison:
    profile: Profile
    true_ns: dict[str, int]  # by phase

    @classmethod
    def record(cls, lab: Lab, target: Process, cpu_seconds: float) -> "Comparison":
        target.report()  # so that the next one compiles nothing
        recording = lab.start_sampling(target)
        before = target.report()
        target.await_cpu(cpu_seconds)
        after = target.report()
        return cls(recording.interrupt(), growth(before, after))

    @property
    def samples(self) -> dict[str, int]:
        return {phase: self.profile.stacks.under(phase).total for phase in self.true_ns}
