"""What `record -e wall` costs beside 1,000 idle threads, and how true its shares are."""
import time

from harness import procfs
from harness.accuracy import growth, shares
from harness.lab import Lab
from harness.tools import MAJOR_VERSIONS, Runtime

from .figures import Effort, Table

IDLE_THREADS = 1000


def cost(lab: Lab, runtime: Runtime, effort: Effort) -> tuple[str, str, str]:
    target = lab.start(runtime, "Busy", IDLE_THREADS)
    recording = lab.start_sampling(target, "-e", "wall", "-o", "wall.html", "-o", "wall.nettrace")
    time.sleep(effort.seconds(2))

    def read() -> tuple[int, int, int]:
        return (procfs.named_threads_cpu_ns(target.pid, "dnprof-agent"),
                procfs.cpu_ns(recording.process.pid), time.monotonic_ns())

    before = read()
    time.sleep(effort.seconds(10))
    agent, own, elapsed = (now - then for now, then in zip(read(), before))
    recording.interrupt()
    target.kill()
    return f"{agent / elapsed:.2%}", f"{own / elapsed:.2%}", f"{(agent + own) / elapsed:.2%}"


def worst_error(lab: Lab, runtime: Runtime, effort: Effort) -> str:
    target = lab.start(runtime, "Waiting")
    target.report()
    recording = lab.start_sampling(target, "-e", "wall", "-i", "5ms")
    before = target.report()
    time.sleep(effort.seconds(20))
    truth = shares(growth(before, target.report()))
    stacks = recording.interrupt().stacks
    found = shares({phase: stacks.under(phase).total for phase in truth})
    return f"{max(abs(found[phase] - truth[phase]) for phase in truth) * 100:.1f}"


def run(effort: Effort) -> None:
    table = Table("runtime", "agent, of a core", "dnprof, of a core", "together",
                  "worst share, points off")
    for runtime in map(Runtime, MAJOR_VERSIONS):
        with Lab() as lab:
            table.row(runtime.version, *cost(lab, runtime, effort),
                      worst_error(lab, runtime, effort))
