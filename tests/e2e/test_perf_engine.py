"""`--engine perf` samples faster than the tick, or refuses if it could not see kernel time."""
from pathlib import Path

import pytest

from harness.footprint import Footprint
from harness.lab import IS_ROOT

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


@pytest.mark.skipif(not IS_ROOT and PARANOID > 1, reason="needs root, or perf_event_paranoid <= 1")
def test_samples_kernel_time_at_1000_hz(lab, runtime, frameless):
    target = lab.start(runtime, "Mixed", frameless, root=True)
    footprint = Footprint(target, lab.temporary)
    profile = lab.record("--engine", "perf", "-i", "1ms", "-d", "1.5s", target.pid, root=True)
    summary = profile.summary
    assert (summary["engine"], summary["period_ns"]) == ("perf", 1_000_000)
    assert profile.stacks.total * 1_000_000 == pytest.approx(summary["kernel_cpu_ns"], rel=0.15)
    assert profile.stacks.share("Workloads.Mixed.SystemCalls") > 0.03
    footprint.assert_restored()


@pytest.mark.skipif(PARANOID < 2, reason="this kernel lets every user sample it")
def test_refuses_without_the_privilege(lab, runtime):
    target = lab.start(runtime, "Busy")
    footprint = Footprint(target, lab.temporary)
    result = lab.dnprof("--engine", "perf", "-d", "1", target.pid)
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert "perf_event_paranoid" in result.stderr
    footprint.assert_restored()
