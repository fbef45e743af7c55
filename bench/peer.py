"""dotnet-trace, sampling as it does by default."""
import json
from collections import Counter

from harness import procfs
from harness.lab import Lab
from harness.process import Process, wait_until
from harness.stacks import Stack, Stacks
from harness.tools import peer

# The last frame of a sample that the runtime took outside managed code.
UNMANAGED = "UNMANAGED_CODE_TIME"


def start(lab: Lab, target: Process, *arguments: str) -> Process:
    """Starts a collection, and waits for the runtime's streaming and sampling threads."""
    threads = procfs.thread_count(target.pid)
    tracer = lab.spawn([*peer("dotnet-trace"), "collect", "-p", target.pid,
                        "-o", "peer.nettrace", *arguments])
    wait_until(lambda: procfs.thread_count(target.pid) >= threads + 2 or not tracer.alive,
               "dotnet-trace to start")
    return tracer


def record(lab: Lab, target: Process, seconds: float) -> Stacks:
    """Stacks weighted in microseconds, with frames named as dnprof names plain methods."""
    duration = f"00:00:{round(seconds) // 60:02}:{max(1, round(seconds) % 60):02}"
    result = start(lab, target, "--duration", duration, "--format", "speedscope").finish()
    if result.returncode != 0:
        raise RuntimeError(f"dotnet-trace failed: {result.stdout}{result.stderr}")
    document = json.loads((lab.folder / "peer.speedscope.json").read_text())
    names = [frame["name"].split("!")[-1].split("(")[0] for frame in document["shared"]["frames"]]
    weights: Counter[Stack] = Counter()
    for thread in document["profiles"]:
        stack: Stack = ()
        previous = 0.0
        for event in thread["events"]:
            if stack:
                weights[stack] += round((event["at"] - previous) * 1000)
            previous = event["at"]
            stack = (*stack, names[event["frame"]]) if event["type"] == "O" else stack[:-1]
    return Stacks(weights)
