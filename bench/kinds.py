"""What each kind costs Kestrel: bursts of load with and without it, paired, in one process."""
import contextlib
import re
import signal
import time
from pathlib import Path
from typing import Iterator

from harness import procfs
from harness.applications import start_shop
from harness.lab import Lab
from harness.process import Process, wait_until
from harness.tools import MAJOR_VERSIONS, Runtime, peer

from .figures import Effort, Table, change

PAIRS = 12
PEER_PAIRS = 3
# Lets a kind use up its burst allowance, which is paid once, and dnprof learn the usual stacks.
SETTLE_SECONDS = 0.7
WINDOW_SECONDS = 0.8

RUNTIME = "Microsoft-Windows-DotNETRuntime"
SAMPLER = "Microsoft-DotNETCore-SampleProfiler"
# What dotnet-trace must collect for the same answer. It has nothing for `live`.
PEER_PROVIDERS = {
    "cpu": None,
    "wall": SAMPLER,
    "alloc": f"{RUNTIME}:0x80000000001:4",
    "live": None,
    "lock": f"{RUNTIME}:0x40000004000:5",
    "exception": f"{RUNTIME}:0x8000:4",
    "cpu,wall,alloc,live,lock,exception": f"{SAMPLER},{RUNTIME}:0xC000000C001:5",
}

# One request in ten takes a lock, and one in ten of those throws.
SCRIPT = """
local sent = 0
request = function()
    sent = sent + 1
    return wrk.format("GET", sent % 10 == 0 and "/reserve" or "/products")
end
"""


@contextlib.contextmanager
def dnprof(lab: Lab, target: Process, kinds: str) -> Iterator[None]:
    trace = lab.folder / "kinds.nettrace"
    trace.unlink(missing_ok=True)
    recorder = lab.start_collecting(target, trace, "-e", kinds)
    yield
    recorder.popen.send_signal(signal.SIGINT)
    recorder.finish()


@contextlib.contextmanager
def dotnet_trace(lab: Lab, target: Process, address: str, providers: str) -> Iterator[None]:
    def is_connected() -> bool:
        return Path("/proc/net/unix").read_text().count(f"dotnet-diagnostic-{target.pid}-") > 1

    tracer = lab.spawn([*peer("dotnet-trace"), "collect", "-p", target.pid, "-o", "peer.nettrace",
                        "--providers", providers])
    wait_until(lambda: is_connected() or not tracer.alive, "dotnet-trace to start")
    time.sleep(0.4)  # it is still compiling its own code
    yield
    if not tracer.alive:
        raise RuntimeError(f"dotnet-trace failed: {tracer.finish()}")
    tracer.kill()
    # The runtime ends a session when it next has an event to write.
    wait_until(lambda: measure(lab, target, address, 0.1, 0.1) and not is_connected(),
               "the session to end")


def measure(lab: Lab, target: Process, address: str, settle_seconds: float,
            seconds: float = WINDOW_SECONDS) -> tuple[float, float]:
    """Requests a second, and the target's CPU time for each."""
    def load(duration: float) -> tuple[int, float]:
        client = lab.spawn(["wrk", "--threads", 1, "--connections", 16, "--duration", "10s",
                            "--script", "mix.lua", address])
        # Until then it has no handler for the signal that makes it report.
        wait_until(lambda: int(procfs.status(client.pid, "SigCgt"), 16) & 1 << signal.SIGINT - 1,
                   "wrk to start")
        time.sleep(duration)
        client.popen.send_signal(signal.SIGINT)
        report = client.finish().stdout
        client.close()
        found = re.search(r"(\d+) requests in.*Requests/sec: +([\d.]+)", report, re.DOTALL)
        if not found:
            raise RuntimeError(f"wrk failed: {report}")
        return int(found[1]), float(found[2])

    load(settle_seconds)
    cpu_ns = procfs.cpu_ns(target.pid)
    requests, rate = load(seconds)
    return rate, (procfs.cpu_ns(target.pid) - cpu_ns) / max(requests, 1)


def measure_pair(lab: Lab, target: Process, address: str,
                 profiler: contextlib.AbstractContextManager[None],
                 index: int) -> tuple[float, float]:
    """With the profiler over without. The order alternates, which cancels a steady drift."""
    off = None if index % 2 else measure(lab, target, address, 0.1)
    with profiler:
        on = measure(lab, target, address, SETTLE_SECONDS)
    off = off or measure(lab, target, address, 0.1)
    return on[0] / off[0], on[1] / off[1]


def run(effort: Effort) -> None:
    table = Table("kinds".ljust(34), "profiler    ", "pairs", "throughput, 95% interval".ljust(33),
                  "CPU per request, 95% interval".ljust(33))
    with Lab() as lab:
        (lab.folder / "mix.lua").write_text(SCRIPT)
        target, address = start_shop(lab, Runtime(MAJOR_VERSIONS[-1]))
        # Tiered compilation must be over, also of what the first event session runs.
        with dnprof(lab, target, "alloc"):
            for _ in range(effort.count(8)):
                measure(lab, target, address, 1)
        for kinds, providers in PEER_PROVIDERS.items():
            plans = {"dnprof": [dnprof(lab, target, kinds) for _ in range(effort.count(PAIRS))]}
            if providers:
                plans["dotnet-trace"] = [dotnet_trace(lab, target, address, providers)
                                         for _ in range(effort.count(PEER_PAIRS))]
            for name, profilers in plans.items():
                pairs = [measure_pair(lab, target, address, profiler, index)
                         for index, profiler in enumerate(profilers)]
                table.row(kinds, name, len(pairs), change([pair[0] for pair in pairs]),
                          change([pair[1] for pair in pairs]))
