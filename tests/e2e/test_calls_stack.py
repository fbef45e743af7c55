"""`dnprof calls` on recursion that fits its stack only as long as its frames are its own."""
import json
import signal
from types import SimpleNamespace

import pytest

from harness import procfs
from harness.applications import runtime_async_command, small_program_command
from harness.lab import dnprof_command
from harness.process import wait_until
from test_calls import is_counting, start_tracing, stop

OPTIMIZED = {"DOTNET_TieredCompilation": "0"}
MAIN_STACK = 8 << 20
STACK_LIMIT = ["prlimit", f"--stack={MAIN_STACK}"]
FILLED = 0.85
# Each line is a depth, and the size of each of three threads' stacks or 0 for the main thread. The
# answer is the bytes that a level takes. Collections go on meanwhile.
PROGRAM = """
    using System;
    using System.Linq;
    using System.Runtime.CompilerServices;
    using System.Threading;
    static unsafe class Small {
        [MethodImpl(MethodImplOptions.NoInlining)]
        static long Here() { long local = 0; return (long)&local; }
        static long One() => 1;
#if LAUNCHED
        [MethodImpl(MethodImplOptions.NoInlining)]  // its new code cannot inline itself
#endif
#if JUMPS
        static long Descend(int n) => n == 0 ? Here() : Descend(n - 1);
#else
        static long Descend(int n) => n == 0 ? Here() : Descend(n - 1) + One();
#endif
        static void Collect() { for (;; Thread.Sleep(5)) GC.Collect(0); }
        static void Main() {
            new Thread(Collect) { IsBackground = true }.Start();
            Console.WriteLine("ready");
            while (Console.ReadLine()?.Split() is [var levels, var bytes]) {
                int depth = int.Parse(levels), size = int.Parse(bytes);
                long taken = 0;
                void Run() => taken = Here() - (Descend(depth) - depth);
                var threads = Enumerable.Range(0, size == 0 ? 0 : 3)
                    .Select(_ => new Thread(Run, size)).ToList();
                threads.ForEach(thread => thread.Start());
                threads.ForEach(thread => thread.Join());
                if (size == 0) Run();
                Console.WriteLine(taken / depth);
            }
        }
    }"""


def program(lab, runtime, *flags):
    return small_program_command(lab, runtime, PROGRAM, "-optimize", "-unsafe", *flags)


def start(lab, command, environment):
    process = lab.spawn([*STACK_LIMIT, *command], env=environment)
    assert process.read_line() == "ready"
    return process


def recurse(process, depth, stack):
    process.popen.stdin.write(f"{depth} {stack}\n".encode())
    return int(process.read_line())


def depth_that_fills(process, stack):
    return int(FILLED * (stack or MAIN_STACK) / recurse(process, 1000, stack))


def launch_traced(lab, runtime):
    """Also returns the depth that fills the main thread's stack without dnprof."""
    command = program(lab, runtime, "-define:LAUNCHED")
    depth = depth_that_fills(start(lab, command, OPTIMIZED), 0)
    traced = dnprof_command("calls", "--method", "Small.Descend", "--", *command)
    return start(lab, traced, OPTIMIZED), depth


def assert_ended_early(result, place="Small.Descend"):
    assert result.returncode == 3, result
    assert f"stack was filling at {place}" in result.stderr
    assert "not confirmed" not in result.stderr


STACKS = pytest.mark.parametrize("stack", [0, 1 << 20], ids=["main", "threads"])
TIERS = pytest.mark.parametrize("environment", [
    OPTIMIZED, pytest.param({}, marks=pytest.mark.matrix)], ids=["optimized", "tiered"])


@STACKS
@TIERS
def test_a_running_recursion_gets_its_own_code_back(lab, runtime, stack, environment):
    target = start(lab, program(lab, runtime), environment)
    depth = depth_that_fills(target, stack)
    recurse(target, depth, stack)  # the control
    tracer = start_tracing(lab, target, "--method", "Small.Descend", "--format", "json")
    shallow = (stack or MAIN_STACK) // 10 // recurse(target, 1000, stack)  # in traced frames
    recurse(target, shallow, stack)
    assert is_counting(target)
    recurse(target, depth, stack)
    result = tracer.finish()
    assert_ended_early(result)
    row, = json.loads(result.stdout)["methods"]
    assert row["at_least"] and shallow < row["calls"] < 3 * depth
    assert not is_counting(target)


@STACKS
@TIERS
def test_a_launched_recursion_loses_its_hooks(lab, runtime, stack, environment):
    command = program(lab, runtime, "-define:LAUNCHED")
    control = start(lab, command, environment)
    depth = depth_that_fills(control, stack)
    recurse(control, depth, stack)
    tracer = start(lab, dnprof_command("calls", "--method", "Small.Descend", "--", *command),
                   environment)
    tracer.popen.stdin.write(f"{depth} {stack}\n".encode() * 2)
    assert_ended_early(tracer.finish())


@pytest.mark.matrix
def test_a_launched_recursion_fits_after_dnprof_is_killed(lab, newest):
    tracer, depth = launch_traced(lab, newest)
    recurse(tracer, 100, 0)
    tracer.popen.kill()
    assert recurse(tracer, depth, 0) > 0


@pytest.mark.matrix
def test_a_launched_recursion_is_guarded_in_a_later_session(lab, newest):
    launch, depth = launch_traced(lab, newest)
    pid, = procfs.children(launch.pid)
    target = SimpleNamespace(pid=pid)
    launch.popen.kill()
    wait_until(lambda: not is_counting(target), "the revert")
    frame = recurse(launch, depth, 0)
    tracer = start_tracing(lab, target, "--method", "Small.One")
    recurse(launch, depth, 0)
    assert_ended_early(tracer.finish(), "a caller of a traced method")
    assert recurse(launch, depth, 0) == frame


@pytest.mark.matrix
def test_a_method_first_called_before_a_late_revert_keeps_its_jumps(lab, newest):
    target = start(lab, program(lab, newest, "-define:JUMPS"), {})
    first_tier = recurse(target, 1000, 0)
    wait_until(lambda: recurse(target, 1000, 0) < first_tier, "optimized frames")
    tracer = start_tracing(lab, target, "--method", "Small.Descend")
    assert lab.run(["prlimit", f"--pid={target.pid}", "--nproc=1:"]).returncode == 0
    tracer.popen.send_signal(signal.SIGINT)
    assert "has not confirmed the end" in tracer.finish().stderr
    assert recurse(target, MAIN_STACK, 0) < first_tier


@pytest.mark.matrix
def test_runtime_async_methods_work_without_their_probes(lab):
    tracer = lab.spawn(dnprof_command("calls", "--method", "Workloads.Awaited.*", "--",
                                      *runtime_async_command("AsyncCalls")))
    assert tracer.read_line() == "ready"
    expected = tracer.report()["sum"]
    tracer.popen.kill()
    assert [tracer.report()["sum"] for _ in range(3)] == [expected] * 3


@pytest.mark.matrix
@pytest.mark.parametrize("when", ["during", "afterwards"])
def test_a_recursion_that_had_inlined_the_method_gets_its_own_code_back(lab, runtime, when):
    """Once optimized it has inlined itself too. The runtime compiles it again at its next call."""
    stack = 1 << 20
    target = start(lab, program(lab, runtime), {})
    first_tier = recurse(target, 1000, stack)
    wait_until(lambda: recurse(target, 1000, stack) < first_tier, "optimized frames")
    depth = stack * 2 // 3 // recurse(target, 1000, stack)
    assert depth * first_tier > stack
    tracer = start_tracing(lab, target, "--method", "Small.One")
    if when == "afterwards":
        stop(tracer)
    assert recurse(target, depth, stack) < first_tier
    if when == "during":
        assert_ended_early(tracer.finish(), "a caller of a traced method")


@pytest.mark.matrix
def test_an_inliner_keeps_its_handlers_and_its_lines(lab, runtime):
    target = start(lab, small_program_command(lab, runtime, """
        using System;
        using System.Diagnostics;
        static class Small {
            static int One() => 1;
            static string Caller(string line) {
                int caught = 0;
                try { int.Parse(line); }
                catch (FormatException) when (line.Length > 0) { caught += One(); }
                finally { caught += 10; }
                return $"{caught} {new StackFrame(0, true).GetFileLineNumber()}";
            }
            static void Main() {
                Console.WriteLine("ready");
                Func<string, string> caller = Caller;
                while (Console.ReadLine() is {} line) Console.WriteLine(caller(line));
            }
        }""", "-optimize", "-debug:embedded"), OPTIMIZED)
    target.popen.stdin.write(b"x\n")
    assert target.read_line() == "11 11"
    tracer = start_tracing(lab, target, "--method", "Small.One", "--format", "json")
    target.popen.stdin.write(b"x\n")
    assert target.read_line() == "11 11"
    assert json.loads(stop(tracer).stdout)["methods"][0]["calls"] == 1


@pytest.mark.matrix
def test_runtime_async_inliners_give_the_same_results(lab):
    target = lab.start_command(runtime_async_command("AsyncCalls"), env=OPTIMIZED)
    expected = target.report()["sum"]
    tracer = start_tracing(lab, target, "--method", "System.Threading.Tasks.Task.Yield",
                           "--method", "YieldAwaitable", "--format", "json")
    assert target.report()["sum"] == expected
    assert any(row["calls"] for row in json.loads(stop(tracer).stdout)["methods"])
    assert target.report()["sum"] == expected
