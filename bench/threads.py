"""`dnprof threads` against dotnet-stack on 200 threads: their time, and the target's stall."""
import statistics
import time
from typing import Sequence

from harness.lab import Lab, dnprof_command
from harness.process import Process
from harness.tools import MAJOR_VERSIONS, Runtime, peer

from .figures import Effort, Table

THREADS = 200
# An agent that is still unloading would hold up the next one.
REST_SECONDS = 0.5


def measure(lab: Lab, target: Process, command: Sequence[object]) -> tuple[float, float]:
    """Milliseconds from exec to exit, and the longest stall of a thread that sleeps 1 ms."""
    target.report()
    started = time.monotonic()
    result = lab.run(command)
    elapsed = time.monotonic() - started
    if result.returncode != 0 or (command[0] != "true" and "Sleeper" not in result.stdout):
        raise RuntimeError(f"{command} failed: {result.stdout}{result.stderr}")
    time.sleep(REST_SECONDS)
    return elapsed * 1000, target.report()["stall_ns"] / 1e6


def run(effort: Effort) -> None:
    table = Table("runtime", "tool        ", "median ms", "times dnprof's",
                  "stall, median (worst) ms")
    for runtime in map(Runtime, MAJOR_VERSIONS):
        with Lab() as lab:
            target = lab.start(runtime, "Stocked", 1000, THREADS)
            commands: dict[str, Sequence[object]] = {
                "dnprof": dnprof_command("threads", target.pid),
                "dotnet-stack": [*peer("dotnet-stack"), "report", "-p", target.pid],
                "nothing": ["true"],
            }
            rounds = [[measure(lab, target, command) for command in commands.values()]
                      for _ in range(effort.count(7))]
            own = statistics.median(figures[0][0] for figures in rounds)
            for name, runs in zip(commands, zip(*rounds)):
                times, stalls = zip(*runs)
                median = statistics.median(times)
                table.row(runtime.version, name, f"{median:.0f}", f"{median / own:.1f}",
                          f"{statistics.median(stalls):.1f} ({max(stalls):.1f})")
