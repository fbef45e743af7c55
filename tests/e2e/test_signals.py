"""Ticks and suspensions beside other libraries' signal handlers, small stacks and fibers."""
import json
import platform
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import procfs
from harness.applications import small_program_command
from harness.footprint import Footprint
from harness.lab import dnprof_command, staged_native, workload_command
from harness.neighbours import (NO_NULLS, STORM, assert_unharmed, call, go_library, repeat,
                                start_neighbour)
from harness.process import wait_until
from harness.self_contained import musl_command
from harness.stacks import TRUNCATED

COMPUTE, CATCH = "Workloads.Neighbour.Compute", "Workloads.Neighbour.Catch"
SIGSEGV, SIGRTMIN, SA_ONSTACK = 11, 34, 0x8000000


def load_go(target):
    repeat(target, go_library(), "step")


def load_chained_handler(target):
    assert call(target, staged_native("handlers.so"), "install") == 0
    repeat(target, staged_native("handlers.so"), "fault_and_recover")


def load_both(target):
    load_chained_handler(target)
    load_go(target)


NEIGHBOURS = pytest.mark.parametrize("load", [load_go, load_chained_handler],
                                     ids=["go", "chained"])


def action(target, number):
    """The handler, the mask and the flags."""
    words = target.report("signals")[number - 1].split()
    return tuple(int(word, 16) for word in words[1::2])


def has_agent(target):
    return any("dnprof-agent-" in name for name in procfs.mapped_files(target.pid))


def assert_managed_stacks(profile):
    assert not [frame for frame in profile.stacks.frames if "not sampled: s" in frame]
    assert profile.stacks.under(COMPUTE).whole_share > 0.9
    assert profile.stacks.under(CATCH).total > 0


def thread_seconds(target, name):
    folder = Path(f"/proc/{target.pid}/task")
    return sum(int((task / "schedstat").read_text().split()[0]) for task in folder.iterdir()
               if (task / "comm").read_text() == f"{name}\n") / 1e9


def assert_time_appears(lab, target, thread, frame):
    """The frame has the thread's CPU time while dnprof sampled, by the kernel's account."""
    at_most = -thread_seconds(target, thread)
    recording = lab.start_sampling(target)
    start = thread_seconds(target, thread)
    wait_until(lambda: thread_seconds(target, thread) > start + 0.5, "the thread to work")
    profile = recording.interrupt()
    at_most += thread_seconds(target, thread)
    assert 0.45 < profile.stacks.under(frame).total * 0.004 < at_most + 0.02
    assert any(frame in warning for warning in profile.summary["warnings"])
    assert profile.stacks.under(COMPUTE).whole_share > 0.9


@NEIGHBOURS
def test_control_without_dnprof(lab, runtime, load):
    target = start_neighbour(lab, runtime, STORM)
    load(target)
    target.await_cpu(0.5)
    assert_unharmed(target)


@pytest.mark.soak
@NEIGHBOURS
def test_handler_that_was_there_first(lab, runtime, load, soak):
    target = start_neighbour(lab, runtime, STORM)
    load(target)
    wait_until(lambda: target.report()["repeated"], "the library to work")
    footprint = Footprint(target, lab.temporary)
    assert_managed_stacks(lab.record_cpu(target, 10 if soak else 1.2))
    footprint.assert_restored()
    assert_unharmed(target)


@NEIGHBOURS
def test_handler_that_comes_during_a_recording(lab, runtime, load):
    go_library()
    target = start_neighbour(lab, runtime, STORM)
    runtimes_handler = action(target, SIGRTMIN)[0]
    recording = lab.start_sampling(target)
    load(target)
    target.await_cpu(1)
    profile = recording.interrupt()
    assert_managed_stacks(profile)
    assert "stays loaded" in profile.result.stderr and has_agent(target)
    handler, _, flags = action(target, SIGRTMIN)
    assert (handler, bool(flags & SA_ONSTACK)) == (runtimes_handler, load is load_go)
    assert_managed_stacks(lab.record_cpu(target, 0.6))
    assert_unharmed(target)


def test_handlers_that_come_and_go(lab, newest):
    library = staged_native("handlers.so")
    target = start_neighbour(lab, newest, STORM)
    footprint = Footprint(target, lab.temporary)
    recording = lab.start_sampling(target)
    for _ in range(10):
        for function in ("install", "uninstall"):
            assert call(target, library, function) == 0
            target.await_cpu(0.03)
    assert_managed_stacks(recording.interrupt())
    footprint.assert_restored()
    assert_unharmed(target)


def test_older_handler_that_leaves_and_takes_ours_with_it(lab, newest):
    library = staged_native("handlers.so")
    target = start_neighbour(lab, newest, NO_NULLS)
    runtimes = action(target, SIGSEGV)
    assert call(target, library, "install") == 0
    recording = lab.start_sampling(target)
    assert call(target, library, "uninstall") == 0
    wait_until(lambda: action(target, SIGSEGV) != runtimes, "faults to be guarded again")
    target.await_cpu(0.1)
    recording.interrupt()
    assert action(target, SIGSEGV) == runtimes
    assert_unharmed(target)


def test_go_keeps_its_flag_where_fibers_had_set_it_first(lab, newest):
    go_library()
    target = start_neighbour(lab, newest, STORM)
    assert call(target, staged_native("fibers.so"), "run_fiber") == 0
    recording = lab.start_sampling(target)
    assert action(target, SIGRTMIN)[2] & SA_ONSTACK
    load_go(target)
    target.await_cpu(0.5)
    assert_managed_stacks(recording.interrupt())
    assert action(target, SIGRTMIN)[2] & SA_ONSTACK
    assert_unharmed(target)


def test_collections_while_the_signal_is_on_alternate_stacks(lab, runtime):
    target = start_neighbour(lab, runtime, STORM)
    load_go(target)
    recording = lab.start_sampling(target)
    for _ in range(50):
        target.report("collect")
        time.sleep(0.002)
    recording.interrupt()
    assert_unharmed(target)


@pytest.mark.soak
def test_snapshots_beside_handlers(lab, runtime, soak):
    target = start_neighbour(lab, runtime, STORM)
    load_both(target)
    wait_until(lambda: target.report()["repeated"], "the libraries to work")
    footprint = Footprint(target, lab.temporary)
    for _ in range(100 if soak else 2):
        result = lab.dnprof("heap", "-o", "snapshot.dnheap", target.pid)
        assert result.returncode == 0, result.stderr
    footprint.assert_restored()
    assert_unharmed(target)


@NEIGHBOURS
def test_runtimes_sampler_is_guarded_in_a_trace(lab, runtime, load):
    go_library()
    target = start_neighbour(lab, runtime, STORM)
    tracer = lab.spawn(dnprof_command("trace", "-o", "first.nettrace", target.pid))
    wait_until(lambda: "tracing" in tracer.stderr or not tracer.alive, "the trace to start")
    load(target)
    target.await_cpu(0.5)
    tracer.popen.send_signal(signal.SIGINT)
    assert tracer.finish().returncode == 0, tracer.stderr
    second = lab.dnprof("trace", "--duration", "500ms", "-o", "second.nettrace", target.pid)
    assert second.returncode == 0, second.stderr
    for name in ("first", "second"):
        assert COMPUTE in lab.dnprof("report", "--format", "collapsed", f"{name}.nettrace").stdout
    assert_unharmed(target)


def test_launched_trace_is_guarded(lab, runtime):
    go_library()
    command = workload_command(runtime, "Neighbour", STORM)
    tracer = lab.start_command(dnprof_command("trace", "--show-child-io", "--", *command))
    load_go(tracer)
    wait_until(lambda: tracer.report()["computed"] > 100 and tracer.report()["repeated"], "work")
    assert tracer.finish().returncode == 0, tracer.stderr


def test_trace_that_is_killed_stays_guarded_to_its_end(lab, newest):
    target = start_neighbour(lab, newest, STORM)
    load_go(target)
    wait_until(lambda: target.report()["repeated"], "the library to work")
    footprint = Footprint(target, lab.temporary)
    tracer = lab.spawn(dnprof_command("trace", "-o", "killed.nettrace", target.pid))
    wait_until(lambda: "tracing" in tracer.stderr or not tracer.alive, "the trace to start")
    tracer.kill()
    footprint.assert_restored()
    assert_unharmed(target)


@pytest.mark.parametrize("load, reason", [(load_go, "goroutines.so is written in Go"),
                                          (load_chained_handler, "SIGSEGV in the runtime's place")],
                         ids=["go", "chained"])
def test_nothing_suspends_such_a_process_without_the_agent(lab, runtime, load, reason):
    target = start_neighbour(lab, runtime, STORM, DOTNET_EnableDiagnostics_Profiler="0")
    load(target)
    for words in (["record", "--no-agent", "-d", "1s"], ["record", "-d", "1s"],
                  ["trace", "--duration", "1s"], ["heap", "--no-agent"]):
        result = lab.dnprof(*words, target.pid)
        assert result.returncode == 1 and reason in result.stderr, result.stderr
    harmless = lab.dnprof("trace", "--profile", "gc-collect", "--duration", "100ms", target.pid)
    assert harmless.returncode == 0, harmless.stderr
    assert_unharmed(target)


def test_a_library_that_was_replaced_or_deleted_still_counts(lab, newest):
    target = start_neighbour(lab, newest, NO_NULLS)
    library = shutil.copy(go_library(), lab.folder / "service.so")
    repeat(target, library, "step")
    for is_replaced, reason in ((True, "is written in Go"), (False, "cannot be read")):
        library.unlink()
        if is_replaced:
            shutil.copy(go_library(), library)
        result = lab.dnprof("record", "--no-agent", "-d", "1s", target.pid)
        assert result.returncode == 1 and reason in result.stderr, result.stderr
    assert_unharmed(target)


def test_recording_without_the_agent_ends_when_a_handler_comes(lab, newest):
    target = start_neighbour(lab, newest, NO_NULLS)
    recorder = lab.start_collecting(target, lab.folder / "cut.nettrace", "--no-agent")
    assert call(target, staged_native("handlers.so"), "install") == 0
    result = recorder.finish()
    assert result.returncode == 3 and "handlers.so" in result.stderr, result.stderr
    assert_unharmed(target)


@pytest.mark.parametrize("how", ["overflow_stack", "dereference_null"])
def test_crash_is_the_same_as_without_dnprof(lab, runtime, how):
    def crash(target):
        with pytest.raises(EOFError):
            target.report(f"call {staged_native('handlers.so')} {how}")
        return target.popen.returncode, target.stderr.splitlines()[:1]
    control = crash(start_neighbour(lab, runtime, NO_NULLS))
    target = start_neighbour(lab, runtime, NO_NULLS)
    lab.start_sampling(target)
    assert crash(target) == control and control[0] < 0


def test_traced_calls_beside_go(lab, runtime):
    target = start_neighbour(lab, runtime, STORM)
    load_go(target)
    result = lab.dnprof("calls", "--main-slot", "-d", "300ms", "-m", COMPUTE, target.pid)
    assert result.returncode == 0 and "Compute" in result.stdout, result.stderr
    assert_unharmed(target)


def test_ticks_come_back_after_a_library_has_restored_the_runtimes_action(lab, newest):
    target = start_neighbour(lab, newest, NO_NULLS)
    assert call(target, staged_native("handlers.so"), "save_activations") == 0
    first = lab.start_sampling(target)
    assert call(target, staged_native("handlers.so"), "restore_activations") == 0
    target.await_cpu(0.3)
    first.interrupt()
    assert lab.record_cpu(target, 0.3).stacks.share(COMPUTE) > 0.5
    assert any("dnprof-agent-" in name for name in procfs.mapped_files(target.pid))
    assert_unharmed(target)


def test_no_ticks_once_the_signal_is_ignored(lab, newest):
    target = start_neighbour(lab, newest, NO_NULLS)
    recording = lab.start_sampling(target)
    call(target, staged_native("handlers.so"), "ignore_activations")
    wait_until(lambda: not procfs.timers(target.pid), "the timers to go")
    target.await_cpu(0.2)
    assert recording.interrupt().stacks.under("[not sampled: signal handlers]").total > 30


def test_small_thread_gets_no_tick(lab, runtime):
    target = start_neighbour(lab, runtime, NO_NULLS)
    assert call(target, staged_native("threads.so"), "start_small_thread") == 0
    target.await_cpu(0.1)  # the control
    assert_time_appears(lab, target, "small", "[not sampled: small stack]")
    assert_unharmed(target)


@pytest.mark.matrix
def test_diagnose_does_not_vouch_for_cpu_time_without_stacks(lab, newest):
    target = start_neighbour(lab, newest, NO_NULLS)
    for _ in range(8):  # to get their share of a crowded machine
        assert call(target, staged_native("threads.so"), "start_small_thread") == 0
    result = lab.dnprof("diagnose", "-d", 2, "--max-pause", "1ms", "--format", "json", target.pid)
    assert "CPU" not in json.loads(result.stdout)["checked"], result


def test_small_threads_that_start_during_a_recording(lab, runtime):
    target = start_neighbour(lab, runtime, NO_NULLS)
    recording = lab.start_sampling(target)
    repeat(target, staged_native("threads.so"), "run_small_thread")
    wait_until(lambda: target.report()["repeated"] >= 10, "ten threads")
    assert recording.interrupt().stacks.under("[not sampled: small stack]").total > 0
    assert_unharmed(target)


def test_thread_that_blocks_signals(lab, newest):
    target = start_neighbour(lab, newest, NO_NULLS)
    assert call(target, staged_native("threads.so"), "start_blocking_thread") == 0
    assert_time_appears(lab, target, "blocking", "[not sampled: blocks signals]")


def test_fiber_on_a_managed_thread_is_never_touched(lab, runtime):
    target = start_neighbour(lab, runtime, STORM)
    repeat(target, staged_native("fibers.so"), "run_fiber")
    target.await_cpu(0.1)  # the control
    footprint = Footprint(target, lab.temporary)
    profile = lab.record_cpu(target, 1)
    assert_managed_stacks(profile)
    assert profile.stacks.under("work_on_fiber").total > 0
    footprint.assert_restored()
    assert_unharmed(target)


@pytest.mark.parametrize("name, ticks", [("fibers.so", 0), ("hidden_fibers.so", 1)])
def test_fiber_on_a_native_thread(lab, runtime, name, ticks):
    library = staged_native(name)
    target = start_neighbour(lab, runtime, NO_NULLS)
    assert call(target, library, "start_fiber_thread") == 0
    target.await_cpu(0.1)
    assert call(target, library, "count_damaged_runs") == 0
    assert_time_appears(lab, target, "fibers", "[not sampled: fibers]")
    assert call(target, library, "count_damaged_runs") <= ticks
    assert_unharmed(target)


def test_hidden_fiber_on_a_managed_thread_is_sampled_after_one_tick(lab, newest):
    library = staged_native("hidden_fibers.so")
    target = start_neighbour(lab, newest, NO_NULLS)
    repeat(target, library, "count_a_run")
    assert lab.record_cpu(target, 0.6).stacks.under("work_on_fiber").total > 20
    assert call(target, library, "count_damaged_runs") <= 1
    assert_unharmed(target)


def test_thread_30_megabytes_deep_is_sampled_and_loses_no_ticks(lab, runtime):
    target = lab.start(runtime, "Descent", 30)
    profile = lab.record_cpu(target, 0.5)
    deep = profile.stacks.under("Workloads.Descent.Operate")
    assert deep.total > 0.8 * profile.stacks.total and profile.summary["lost"] == 0
    assert all(stack[0] == TRUNCATED and stack.count("Workloads.Descent.Descend") > 50
               for stack in deep.weights)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the runtime is for x86-64")
def test_small_thread_under_musl(lab):
    target = lab.start_command(musl_command("Neighbour", NO_NULLS))
    assert call(target, staged_native("threads.so"), "start_small_thread") == 0
    assert_time_appears(lab, target, "small", "[not sampled: small stack]")
    assert_unharmed(target)


def test_an_older_kernel_is_sent_no_tick_inside_a_system_call(lab, newest):
    """There it could interrupt a sleep. The time in the kernel is checked against /proc."""
    target = lab.start_command(["setarch", "--uname-2.6", *small_program_command(lab, newest, """
        using var zeros = System.IO.File.OpenRead("/dev/zero");
        var bytes = new byte[1 << 20];
        System.Console.WriteLine("ready");
        while (true) { zeros.ReadExactly(bytes); System.Threading.Thread.SpinWait(1000); }""")])

    def user_and_kernel():
        fields = Path(f"/proc/{target.pid}/stat").read_text().rpartition(")")[2].split()
        return int(fields[11]), int(fields[12])

    recording = lab.start_sampling(target)
    assert all(int(clock) % 8 == 5 for clock in re.findall(  # a thread's time in user mode
        r"ClockID: (\S+)", Path(f"/proc/{target.pid}/timers").read_text()))
    before = user_and_kernel()
    target.await_cpu(1.5)
    user, kernel = (now - then for now, then in zip(user_and_kernel(), before))
    profile = recording.interrupt()
    assert min(user, kernel) > 10
    assert profile.stacks.share("[not sampled: kernel]") == pytest.approx(kernel / (user + kernel),
                                                                          abs=0.1)
    assert any("interrupt a sleep" in warning for warning in profile.summary["warnings"])


def test_a_trace_through_a_port_is_guarded(lab, newest):
    target = start_neighbour(lab, newest, STORM)
    load_go(target)
    port, = lab.temporary.glob("dotnet-diagnostic-*")
    tracer = lab.spawn(dnprof_command("trace", "--dport", f"{port},connect"))
    wait_until(lambda: "tracing" in tracer.stderr or not tracer.alive, "the trace to start")
    assert has_agent(target)
    target.await_cpu(0.3)
    tracer.popen.send_signal(signal.SIGINT)
    assert tracer.finish().returncode == 0, tracer.stderr
    assert_unharmed(target)
