"""Attribution error against the workload that times itself, unprivileged."""
from harness.accuracy import Comparison, error_points, growth
from harness.lab import Lab, staged_native
from harness.tools import MAJOR_VERSIONS, Runtime

from . import peer
from .figures import Effort, Table


def run(effort: Effort) -> None:
    table = Table("runtime", "samples", "dnprof error, points", "total / kernel's",
                  "dotnet-trace error", "its managed time alone")
    for runtime in map(Runtime, MAJOR_VERSIONS):
        with Lab() as lab:
            target = lab.start(runtime, "Mixed", staged_native("frameless.so"))
            ours = Comparison.record(lab, target, effort.seconds(22))
            summary = ours.profile.summary

            before = target.report()
            theirs = peer.record(lab, target, effort.seconds(6))
            truth = growth(before, target.report())
            peer_totals = [
                {phase: stacks.under(phase).total for phase in truth}
                for stacks in (theirs, theirs.where(lambda stack: stack[-1] != peer.UNMANAGED))]

            table.row(runtime.version, sum(ours.samples.values()),
                      f"{error_points(ours.true_ns, ours.samples):.2f}",
                      f"{summary['sampled_cpu_ns'] / summary['kernel_cpu_ns']:.3f}",
                      *(f"{error_points(truth, totals):.1f}" if any(totals.values())
                        else "no samples" for totals in peer_totals))
