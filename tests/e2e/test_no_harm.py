"""The target survives dnprof, and is afterwards as it was."""
import itertools
import random
import signal
import time

import pytest

from harness import procfs
from harness.footprint import Footprint
from harness.lab import staged_native
from harness.process import wait_until


# The runtime's event session runs only with some kinds, so the cycles take turns.
KINDS = ("cpu,wall,alloc,live,lock,exception", "cpu")


def cycles(count):
    return itertools.islice(itertools.cycle(KINDS), count)


def assert_still_working(target):
    """Every activity of a Storm goes on, and the process then ends in the normal way."""
    before = target.report()
    wait_until(lambda: all(count > before[name] for name, count in target.report().items()),
               "every activity to make progress")
    result = target.finish()
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_footprint_sees_an_attached_agent(lab, newest):
    target = lab.start(newest, "Busy")
    footprint = Footprint(target, lab.temporary)
    recording = lab.start_sampling(target)
    assert footprint.changes().keys() >= {"handlers", "timers", "descriptors", "mappings", "files"}
    target.await_cpu(0.1)
    recording.interrupt()
    footprint.assert_restored()


@pytest.mark.soak
def test_attach_and_detach_in_a_storm(lab, runtime, soak):
    target = lab.start(runtime, "Storm")
    footprint = Footprint(target, lab.temporary)
    for kinds in cycles(400 if soak else 15):
        assert lab.record_cpu(target, 0.1, "-e", kinds).stacks.total > 0
        footprint.assert_restored()
    assert_still_working(target)


@pytest.mark.soak
def test_dnprof_killed_at_random_moments(lab, runtime, soak):
    target = lab.start(runtime, "Storm")
    footprint = Footprint(target, lab.temporary)
    for kinds in cycles(400 if soak else 8):
        recording = lab.start_recording("-e", kinds, "-d", "100ms", target.pid)
        # Spread over the logarithm, since most steps of an attach are in its first milliseconds.
        delay = 0.002 * 300 ** random.random()
        print(f"killing after {delay:.4f} s")
        time.sleep(delay)
        recording.process.kill()
        # Only dnprof can delete an agent file that the runtime was never told about.
        footprint.assert_restored("files")
    # The next run sweeps those, but for an empty one, which another dnprof may be about to write.
    for path in lab.temporary.glob("dnprof-agent-*"):
        if path.stat().st_size == 0:
            path.unlink()
    assert lab.record_cpu(target, 0.2).stacks.total > 0
    footprint.assert_restored()
    assert_still_working(target)


@pytest.mark.soak
def test_handlers_get_their_exceptions_amid_collections(lab, runtime, soak):
    """With the profiler's exception callbacks on, .NET 9 and 10 hand them stale pointers."""
    target = lab.start(runtime, "Filtering", env={"DOTNET_TieredCompilation": "0"})
    recording = lab.start_collecting(target, lab.folder / "thrown.nettrace", "-e", "exception,lock")
    target.await_cpu(30 if soak else 2)
    recording.popen.send_signal(signal.SIGINT)
    assert recording.finish().returncode == 0
    assert_still_working(target)


def test_null_references_while_sampled(lab, runtime):
    target = lab.start(runtime, "Storm", "NullReferences")
    assert lab.record_cpu(target, 2).stacks.share("Workloads.Storm.NullReferences") > 0.5
    assert_still_working(target)


def test_waits_are_not_interrupted(lab, runtime):
    # Tiering suspends the runtime with a signal of its own.
    target = lab.start(runtime, "Waits", env={"DOTNET_TieredCompilation": "0"})
    recording = lab.start_sampling(target)
    before = target.report()
    wait_until(lambda: all(tally["Expired"] >= before[name]["Expired"] + 15
                           for name, tally in target.report().items()), "time-outs to fire")
    assert "Workloads.Work.Spin" in recording.interrupt().stacks.frames
    assert {name: tally["Interrupted"] for name, tally in target.report().items()} == {
        "poll": 0, "nanosleep": 0, "Socket.Poll": 0, "Receive": 0}


def test_repeated_attaches_level_off(lab, runtime):
    target = lab.start(runtime, "Busy", env={"DOTNET_TieredCompilation": "0"})
    footprint = Footprint(target, lab.temporary)

    def after_attaches(count):
        for _ in range(count):
            lab.record_cpu(target, 0.05)
            footprint.assert_restored()
        return procfs.thread_count(target.pid), int(procfs.status(target.pid, "RssAnon"))

    threads, resident_kib = after_attaches(2)
    assert after_attaches(5)[1] < resident_kib + 2048
    wait_until(lambda: procfs.thread_count(target.pid) <= threads, "threads to end")


def test_the_agent_does_without_the_loaders_lock(lab, newest):
    """A child that is forked while anyone has it would hang in dlopen."""
    target = lab.start(newest, "NativeLeaks", staged_native("forks.so"))
    recording = lab.start_sampling(target)
    assert target.report("call hold_lock 1") == 0
    assert lab.record("-d", "1s", target.pid).stacks.ending_in("spin_with_lock").total > 0
    assert target.report("call hold_lock 0") == 0
    recording.interrupt()


def test_a_gc_may_signal_the_agents_thread_late(lab, runtime):
    """.NET 8 aborts if the thread that it signals has ended."""
    target = lab.start(runtime, "CollectsAtSessions", env={
        "LD_PRELOAD": str(staged_native("late_signal.so")), "DOTNET_TieredCompilation": "0"})

    def was_signalled():
        lab.dnprof("record", "-e", "lock", "-d", "100ms", "-o", "locks.json", target.pid)
        assert target.report()["collections"] > 0
        return (lab.folder / "signalled").exists()

    wait_until(was_signalled, "a GC to meet the agent's thread")
    assert target.finish().returncode == 0
