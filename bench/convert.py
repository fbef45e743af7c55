"""A large trace converted to speedscope's format, by dnprof and by dotnet-trace."""
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple, Sequence

from harness.tools import BUILD, peer

from .big_trace import FULL_MEGABYTES, big_trace
from .figures import Effort, Table

RUNS = 3


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(command: Sequence[object], folder: Path) -> Cost:
    """Through time(1), since the peak from our own wait4 would include this Python."""
    report = folder / "peak"
    started = time.monotonic()
    subprocess.run(["/usr/bin/time", "-f", "%M", "-o", str(report), *map(str, command)], check=True,
                   capture_output=True, env={**os.environ, "TMPDIR": str(folder)})
    return Cost(time.monotonic() - started, int(report.read_text()) * 1024 / 1e6)


def compare(trace: Path, table: Table) -> None:
    with tempfile.TemporaryDirectory(dir=trace.parent) as name:
        folder = Path(name)
        # dotnet-trace writes a file of its own beside its input.
        source = folder / trace.name
        source.hardlink_to(trace)
        outputs = folder / "ours.speedscope.json", folder / "peer.speedscope.json"
        ours = sorted(measure([BUILD / "dnprof", "report", source, "-o", outputs[0]], folder)
                      for _ in range(RUNS))[RUNS // 2]
        if not json.loads(outputs[0].read_text())["profiles"]:
            raise RuntimeError("dnprof found no samples")
        theirs = measure([*peer("dotnet-trace"), "convert", source, "--format", "speedscope",
                          "-o", folder / "peer"], folder)
        size = f"{trace.stat().st_size / 1e6:.0f}"
        for tool, cost, output in zip(("dnprof", "dotnet-trace"), (ours, theirs), outputs):
            table.row(size, tool, f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}",
                      f"{output.stat().st_size / 1e6:.0f}")
        table.row(size, "ratio", f"{theirs.seconds / ours.seconds:.1f}x",
                  f"{theirs.megabytes / ours.megabytes:.1f}x", "")


def run(effort: Effort) -> None:
    traces = [big_trace(FULL_MEGABYTES * effort.scale * share) for share in (0.1, 1)]
    table = Table("trace, MB", "tool        ", "time, s", "peak RSS, MB", "output, MB")
    for trace in traces:
        compare(trace, table)
    print("\nGoals, on the larger trace: ratios of 20 for time and 5 for memory.")
