"""The fixtures that all end-to-end tests share, their order, and the account of their time."""
import os
import re
import signal
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from harness.cgroups import Unavailable
from harness.lab import Lab, staged_native
from harness.tools import CI_VERSIONS, MAJOR_VERSIONS, NEWEST_LTS, Runtime

LONGEST_FILES = ("requests", "routes", "signals", "page", "shapes", "heap_dumps", "native",
                 "diagnose", "frames", "no_harm", "watch", "gvisor", "async", "kinds", "accuracy",
                 "report", "calls", "trace")
# Under `make soak` each runtime's part of these takes long enough to be a worker's unit.
LONGEST_SOAKS = ("endurance", "no_harm", "tight_pod", "native", "neighbours", "routes", "requests",
                 "shapes")
# Unusual deployments, hostile conditions and comparisons with peers, which `make test` leaves out.
MATRIX_FILES = ("accuracy", "agent_socket", "capture_no_harm", "coexistence", "deploys",
                "dotnet_run", "dotnet_tools", "endings", "events_traceevent", "files", "guides",
                "gvisor", "heap_dumps", "layers", "memory_limits", "musl", "neighbours",
                "never_waits", "no_harm", "page_browsers", "plugin_throws", "quotas", "release",
                "shapes", "signals", "stacks", "symbols", "threads_reading", "tight_pod",
                "untrusted", "versions")
CPU_NOTED = pytest.StashKey()


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="give the soak tests their full counts")


def pytest_configure():
    """Children would inherit what nohup or a shell's & ignores, but they inherit no handler."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_itemcollected(item):
    marker = item.get_closest_marker("ci_runtimes")
    usual = marker.args if marker else CI_VERSIONS
    named = re.search(r"\bnet(\d+)\b", item.callspec.id) if hasattr(item, "callspec") else None
    is_unusual = named and int(named[1]) in set(MAJOR_VERSIONS) - set(usual)
    topic = item.path.stem.removeprefix("test_")
    if named and int(named[1]) != NEWEST_LTS or topic in MATRIX_FILES:
        item.add_marker(pytest.mark.matrix)
    part = named[0] if named and topic in LONGEST_SOAKS else ""
    item.add_marker(pytest.mark.xdist_group(topic + part))
    if item.get_closest_marker("soak_only") or is_unusual:
        item.add_marker(pytest.mark.soak)
        if not item.config.getoption("--soak"):
            item.add_marker(pytest.mark.skip("too costly for CI; make soak runs it"))


def pytest_collection_modifyitems(config, items):
    """Workers take whole files in this order, and a long one must not come last."""
    longest = ((*LONGEST_SOAKS, "arm64") if config.getoption("--soak") else ()) + LONGEST_FILES
    places = {f"test_{name}": longest.index(name) for name in longest}
    items.sort(key=lambda item: places.get(item.path.stem, len(longest)))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Notes the CPU time that this worker and its ended children have used since the last note.
    The soak also logs each test's output and failure at once, as pytest tells hours later."""
    used = sum(os.times()[:4])
    report = (yield).get_result()
    report.cpu_seconds = used - item.config.stash.get(CPU_NOTED, 0)
    item.config.stash[CPU_NOTED] = used
    if "SOAK_LOG" in os.environ and (report.failed or report.when == "call" and report.capstdout):
        with open(os.environ["SOAK_LOG"], "a") as log:
            log.write(f"==== {report.outcome} {report.nodeid}\n"
                      f"{report.capstdout}{report.longreprtext}\n")


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("durations"):
        return
    wall, cpu, cpu_by_test = defaultdict(float), defaultdict(float), Counter()
    for reports in terminalreporter.stats.values():
        for report in (one for one in reports if hasattr(one, "cpu_seconds")):
            wall[report.fspath] += report.duration
            cpu[report.fspath] += report.cpu_seconds
            cpu_by_test[report.nodeid] += report.cpu_seconds
    terminalreporter.section("time by file")
    for path in sorted(wall, key=wall.get, reverse=True):
        terminalreporter.line(f"{wall[path]:5.0f} s, {cpu[path]:4.0f} s of CPU  {path}")
    terminalreporter.section("costliest tests")
    for test, seconds in cpu_by_test.most_common(config.getoption("durations")):
        terminalreporter.line(f"{seconds:5.1f} s of CPU  {test}")


@pytest.fixture
def soak(request):
    return request.config.getoption("--soak")


@pytest.fixture(params=MAJOR_VERSIONS, ids=lambda major: f"net{major}")
def runtime(request):
    """Runs the test once on each runtime."""
    return Runtime(request.param)


@pytest.fixture
def newest():
    """The newest runtime with long-term support, for a test whose subject does not depend on it."""
    return Runtime(NEWEST_LTS)


@pytest.fixture
def lab():
    with Lab() as made:
        yield made


@pytest.fixture
def groups(lab):
    """Makes a cgroup of a class in harness.cgroups, or skips the test."""
    made = []

    def make(kind, *arguments):
        try:
            made.append(kind(*arguments))
        except Unavailable as reason:
            pytest.skip(str(reason))
        return made[-1]

    yield make
    lab.end_processes()
    for group in reversed(made):
        group.remove()


@pytest.fixture
def tmpfs():
    """A folder whose files count as their writer's memory."""
    if not os.path.isdir("/dev/shm"):
        pytest.skip("there is no /dev/shm")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.fixture
def frameless():
    """The path of the native library that the Mixed and Callback scenarios take."""
    return staged_native("frameless.so")


@pytest.fixture
def apm():
    """The variables that put native/apm.c in the main profiler slot."""
    return {"CORECLR_ENABLE_PROFILING": "1",
            "CORECLR_PROFILER": "{5ad1c0de-0000-4000-8000-000000000001}",
            "CORECLR_PROFILER_PATH": str(staged_native("apm.so"))}
