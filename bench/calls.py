"""What tracing adds to a call, in each mode, beside an untraced twin in the same process."""
import json
import signal
import statistics

from harness.lab import Lab, dnprof_command, workload_command
from harness.process import wait_until
from harness.tools import MAJOR_VERSIONS, Runtime

from .figures import Effort, Table

TRACE = ("calls", "--method", "CallCost.Traced")
GOAL_NS = 60

Times = dict[str, float]


def with_hooks(lab: Lab, runtime: Runtime, runs: int) -> list[Times]:
    command = workload_command(runtime, "CallCost", "once")
    results = [lab.dnprof(*TRACE, "--", *command) for _ in range(runs)]
    for result in results:
        if result.returncode != 0:
            raise RuntimeError(result.stderr)
    return [json.loads(result.stdout.splitlines()[0]) for result in results]


def with_rejit(lab: Lab, runtime: Runtime, runs: int) -> list[Times]:
    target = lab.start(runtime, "CallCost")
    tracer = lab.spawn(dnprof_command(*TRACE, "--main-slot", "-d", "10m", target.pid))
    wait_until(lambda: "Ctrl-C" in tracer.stderr or not tracer.alive, "the tracing")
    times = [target.report() for _ in range(runs)]
    tracer.popen.send_signal(signal.SIGINT)
    if tracer.finish().returncode != 0:
        raise RuntimeError(tracer.stderr)
    return times


def run(effort: Effort) -> None:
    table = Table("runtime", "mode ", "plain ns", "traced ns", "added ns", f"within {GOAL_NS} ns")
    for runtime in map(Runtime, MAJOR_VERSIONS):
        for mode, measure in (("hooks", with_hooks), ("ReJIT", with_rejit)):
            with Lab() as lab:
                times = measure(lab, runtime, effort.count(5))
            plain, traced = (statistics.median(one[key] for one in times)
                             for key in ("plain", "traced"))
            table.row(runtime.version, mode, f"{plain:.1f}", f"{traced:.1f}",
                      f"{traced - plain:.1f}", "yes" if traced - plain <= GOAL_NS else "NO")
