"""The target survives heap snapshots: under load, short of memory, and when dnprof dies."""
import contextlib
import json
import os
import random
import re
import signal
import time

import pytest

from harness import procfs
from harness.cgroups import MEBIBYTE, MemoryGroup
from harness.footprint import Footprint
from harness.lab import dnprof_command
from harness.process import wait_until
from harness.tools import Runtime
from heap.live import by_name, snapshot

BEADS = 50_000
IN_PLACE = ("--in-place", "--max-pause", "60s")


def walkers(target):
    return [pid for pid, name in procfs.children(target.pid).items() if name.startswith("dnprof")]


def assert_going_on(target):
    before = target.report()
    wait_until(lambda: all(count > before[name] for name, count in target.report().items()),
               "every activity to make progress")
    assert target.stderr == ""


def start_unread_snapshot(lab, target, *arguments, **options):
    """Its output is a pipe that fills up, so the walker stays."""
    command = dnprof_command("heap", "--no-report", "-o", "-", *arguments, target.pid)
    taker = lab.spawn(command, **options)
    wait_until(lambda: walkers(target) or not taker.alive, "the walker")
    assert taker.alive, taker.stderr
    return taker


def hold_walker(target):
    """Stops it, so that it stays as one that is still marking does. Returns its pid."""
    [walker] = walkers(target)
    wait_until(lambda: len(os.listdir(f"/proc/{walker}/fd")) <= 2, "it to close what it inherited")
    os.kill(walker, signal.SIGSTOP)
    return walker


@pytest.mark.soak
def test_snapshots_and_statics_in_a_row_under_load(lab, runtime, soak):
    target = lab.start(runtime, "Churn")
    assert_going_on(target)
    footprint = Footprint(target, lab.temporary)
    for turn in range(200 if soak else 3):
        route = IN_PLACE if turn % 3 == 1 else ()
        assert by_name(snapshot(lab, target, *route))["Workloads.Churn.Bead"]["count"] == BEADS
        assert walkers(target) == []
        read = lab.dnprof("statics", "--type", "Workloads.Churn", "--format", "json", target.pid)
        assert [row["value"] for row in json.loads(read.stdout)["statics"]
                if row["field"] == "Beads" and not row["collectible"]] == [BEADS]
        taker = lab.spawn(dnprof_command("heap", "-o", "killed.dnheap", *route, target.pid))
        time.sleep(random.uniform(0, 0.5))
        taker.close()
        wait_until(lambda: not walkers(target), "the walker to be reaped")
    # The pipes to its own children come and go.
    footprint.assert_restored("files", "descriptors")
    assert not [name for _, name in footprint.changes().get("descriptors", ()) if "socket" in name]
    assert_going_on(target)


@pytest.mark.parametrize("route", [(), IN_PLACE], ids=["fork", "in place"])
@pytest.mark.parametrize("victim", ["dnprof", "walker", "target"])
def test_a_death_during_the_walk(lab, newest, victim, route):
    target = lab.start(newest, "Huge", 20_000)
    footprint = Footprint(target, lab.temporary)
    taker = start_unread_snapshot(lab, target, *route)
    walker = hold_walker(target)
    os.kill({"dnprof": taker.pid, "walker": walker, "target": target.pid}[victim], signal.SIGKILL)
    result = taker.finish()
    assert result.returncode != 0
    if victim == "target":
        assert "the process ended" in result.stderr
        wait_until(lambda: not is_running(walker), "the walker to die with its parent")
    else:
        footprint.assert_restored()
        assert walkers(target) == []
        assert victim == "dnprof" or "the target is unharmed" in result.stderr


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return procfs.status(pid, "State") not in "ZX"
    return False


def test_a_walk_in_place_is_stated_first_and_cut_at_the_limit(lab, newest):
    target = lab.start(newest, "Huge", 20_000, "rewrite")
    refusal = lab.dnprof("heap", "--in-place", "--max-pause", "1ms", target.pid)
    assert refusal.returncode == 1 and re.search(r"about \d+ ms.*--max-pause", refusal.stderr)
    taker = start_unread_snapshot(lab, target, "--in-place", "--max-pause", "1s")
    assert re.search(r"in place will stop the process for about \d+ ms", taker.stderr)
    hold_walker(target)
    assert_going_on(target)
    result = taker.finish()
    assert result.returncode == 1 and "given up after 1000 ms" in result.stderr


def test_a_walk_in_place_does_not_wait_for_a_reader(lab, newest):
    target = lab.start(newest, "Huge", 20_000, "rewrite")
    taker = start_unread_snapshot(lab, target, "--in-place", "--max-pause", "1h")
    assert_going_on(target)
    result = taker.finish()
    assert result.returncode == 1 and "its output was not read" in result.stderr, result.stderr


def test_a_second_snapshot_at_once_is_refused(lab, newest):
    target = lab.start(newest, "Huge", 20_000)
    first = start_unread_snapshot(lab, target)
    second = lab.dnprof("heap", target.pid)
    assert second.returncode == 1 and "another dnprof" in second.stderr
    assert first.finish().returncode == 0


@pytest.mark.soak
def test_beside_an_apm_that_suspends_too(lab, apm, soak):
    """Without the agent's guard, .NET 8 soon stays suspended for ever."""
    target = lab.start(Runtime(8), "Monitored", env={**apm, "APM_SUSPEND": "1"})
    lab.start_sampling(target)  # keeps the agent loaded, so that snapshots follow fast
    for _ in range(300 if soak else 12):
        assert snapshot(lab, target)["objects"] > 0
        assert target.stderr == ""
    assert_going_on(target)


def test_after_an_apm_declined(lab, newest, apm):
    target = lab.start(newest, "Idle", env={**apm, "APM_DECLINE": "1"})
    result = lab.dnprof("heap", target.pid)
    assert result.returncode == 0 and "inert library" in result.stderr, result.stderr
    assert target.finish().returncode == 0


def test_near_the_memory_limit(groups, lab, newest):
    group = groups(MemoryGroup)
    inside = group.inside
    target = lab.start(newest, "Huge", 400_000, "rewrite", **inside)
    used = group.used
    command = ("heap", "--no-report", "-o", "tight.dnheap")

    group.leave_room(used // 9)
    refusal = lab.dnprof(*command, "--max-pause", "100ms", target.pid, **inside)
    assert refusal.returncode == 1 and re.search(r"\d+ MiB, and only \d+ MiB", refusal.stderr)

    group.leave_room(64 * MEBIBYTE)
    taken = lab.dnprof("heap", "-o", "/dev/null", "--format", "dnheap", "--no-report",
                       "--max-pause", "60s", target.pid, **inside)
    assert taken.returncode == 0 and "a walk in place" in taken.stderr, taken.stderr

    # There is room for the part of the heap that most programs rewrite, but this one rewrites more.
    group.leave_room(used // 2)
    refusal = lab.dnprof(*command, "--max-pause", "100ms", target.pid, **inside)
    assert refusal.returncode == 1 and "a fork may need" in refusal.stderr, refusal.stderr
    assert_going_on(target)
