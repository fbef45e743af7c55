"""A target that is nearly out of descriptors or threads: the real cause, and no harm from us."""
import contextlib
import json
import platform
import signal
import socket
import struct
from pathlib import Path

import pytest

from harness import procfs
from harness.cgroups import Group, Unavailable
from harness.footprint import Footprint
from harness.lab import IS_ROOT, dnprof_command, staged_native
from harness.neighbours import NO_NULLS, assert_unharmed, call, start_neighbour
from harness.process import wait_until

NEED_THE_SOCKET = (
    ("record", "-d", 1), ("record", "--no-agent", "-d", 1), ("trace", "-d", 1), ("top", "-d", 1),
    ("counters", "-d", 2), ("watch", "--when", "rss>1M"), ("heap",), ("heap", "--no-agent"),
    ("plugin", "list"), ("calls", "--main-slot", "-m", "Idle"),
    ("attach", "--clsid", "1a7e0123-4567-89ab-cdef-0123456789ab", "--path", "/bin/sh"))
# These read from outside, where the kernel allows it.
MAY_DO_WITHOUT = (("threads",), ("statics", "--type", "Workloads.Work"), ("mem",))


def check_verbs(lab, target, cause, **options):
    footprint = Footprint(target, lab.temporary)
    for arguments in NEED_THE_SOCKET + MAY_DO_WITHOUT:
        result = lab.dnprof(*arguments, target.pid, **options)
        has_worked = arguments in MAY_DO_WITHOUT and result.returncode == 0
        assert has_worked or (result.returncode in (1, 3) and cause in result.stderr), result
    listed, = (one for one in json.loads(lab.dnprof("ps", "--format", "json", **options).stdout)[
        "processes"] if one["pid"] == target.pid)
    assert cause in listed["reason"]
    footprint.assert_restored()


def limit(lab, target, resource, count):
    assert lab.run(["prlimit", f"--pid={target.pid}", f"--{resource}={count}:"]).returncode == 0


def leave_descriptors(lab, target, spare):
    used = {int(number) for number, _ in procfs.descriptors(target.pid)}
    free = [number for number in range(max(used) + spare + 2) if number not in used]
    limit(lab, target, "nofile", free[spare])


def start_idle_session(lab, target, sessions):
    """Sends CollectTracing2 for a provider that does not exist. Returns whether it was taken."""
    name = "Nobody\0".encode("utf-16-le")
    body = struct.pack("<IIBIQII", 1, 1, 0, 1, 0, 1, len(name) // 2) + name + bytes(4)
    port, = lab.temporary.glob(f"dotnet-diagnostic-{target.pid}-*-socket")
    connection = sessions.enter_context(socket.socket(socket.AF_UNIX))
    connection.connect(str(port))
    connection.sendall(struct.pack("<14sHBBH", b"DOTNET_IPC_V1", 20 + len(body), 2, 3, 0) + body)
    return connection.recv(20, socket.MSG_WAITALL)[17] == 0


def start_settled(lab, runtime, **options):
    target = lab.start(runtime, "Busy", env={"DOTNET_TieredCompilation": "0"}, **options)
    target.report()  # which loads what it needs to answer
    target.report("signals")
    return target


def test_descriptors(lab, runtime):
    target = start_settled(lab, runtime)
    for spare in range(7):
        leave_descriptors(lab, target, spare)
        check_verbs(lab, target, "file descriptors, and dnprof needs")
    leave_descriptors(lab, target, 32)
    assert "Workloads.Busy.Operate" in lab.record_cpu(target, 0.2, "-e", "cpu,alloc").stacks.frames
    assert (target.finish().returncode, target.stderr) == (0, "")


@pytest.mark.soak_only
def test_descriptors_that_run_out_during_a_trace(lab, newest):
    target = start_settled(lab, newest)
    tracer = lab.spawn(dnprof_command("trace", "--clrevents", "gc", "-d", 3, target.pid))
    wait_until(lambda: "tracing" in tracer.stderr, "the trace")
    leave_descriptors(lab, target, 0)
    assert "file descriptors, and dnprof needs" in tracer.finish().stderr


def test_pids(lab, runtime):
    try:
        group = Group("pids", ("pids.max", "pids.max"))
    except Unavailable as reason:
        pytest.skip(str(reason))
    with contextlib.ExitStack() as undo:
        undo.callback(group.remove)
        target = start_settled(lab, runtime, **group.inside)
        undo.callback(target.kill)
        for spare in (0, 1):
            group.write("pids.max", int(group.read("pids.current")) + spare)
            check_verbs(lab, target, "pids, which threads count against", root=True)
        for arguments in (("heap",), ("record", "-e", "cpu,alloc,exception", "-d", 1)):
            group.write("pids.max", int(group.read("pids.current")) + 8)
            result = lab.dnprof(*arguments, target.pid, root=True)
            assert result.returncode == 0, result
        assert group.number("pids.events", "max") == 0
        assert (target.finish().returncode, target.stderr) == (0, "")


@pytest.mark.skipif(not IS_ROOT, reason="the limit would count the threads of the tests")
def test_threads_of_the_user(lab, newest):
    target = start_settled(lab, newest)
    limit(lab, target, "nproc", int(procfs.status(target.pid, "Threads")) + 1)
    check_verbs(lab, target, "--nproc")
    assert (target.finish().returncode, target.stderr) == (0, "")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="-e native needs x86-64")
def test_mappings(lab, newest):
    most = int(Path("/proc/sys/vm/max_map_count").read_text())
    if most > 300_000:
        pytest.skip("vm.max_map_count is too high to come near")
    target = start_neighbour(lab, newest, NO_NULLS)
    assert call(target, staged_native("mappings.so"), "take_mappings", most - 10_000) == 0
    result = lab.dnprof("record", "-e", "native", "-d", 1, target.pid)
    assert result.returncode == 1 and "vm.max_map_count" in result.stderr, result
    assert_unharmed(target)


def test_exceptions_are_refused_if_the_runtime_has_no_session_left(lab, newest):
    target = start_settled(lab, newest)
    with contextlib.ExitStack() as sessions:
        assert sum(start_idle_session(lab, target, sessions) for _ in range(65)) == 64
        result = lab.dnprof("record", "-e", "cpu,exception", "-d", 1, target.pid)
    assert "no room for another EventPipe session" in result.stderr, result
    assert result.returncode != 0


def test_waits_are_not_dropped_in_silence_when_a_session_cannot_restart(lab, newest):
    target = start_settled(lab, newest)
    other = lab.start_collecting(target, lab.folder / "alloc.nettrace", "-e", "alloc")
    waits = lab.start_collecting(target, lab.folder / "lock.nettrace", "-e", "lock")
    limit(lab, target, "nproc", 1)
    for recorder in (other, waits):
        recorder.popen.send_signal(signal.SIGINT)
        result = recorder.finish()
    assert "another dnprof came or went" in result.stderr, result
