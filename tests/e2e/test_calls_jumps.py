"""`dnprof calls` on recursion that fits its stack only as long as its tail calls are jumps."""
import json
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.applications import small_assembly, small_program_command
from harness.lab import dnprof_command, staged, staged_project, workload_command
from harness.tools import peer_folder
from test_calls import start_tracing, stop

DEPTH = 100_000
CALLS = {"Even": DEPTH // 2 + 1, "Odd": DEPTH // 2, "ByFramework": 1, "ByUntraced": DEPTH,
         "Ordinary": 1,
         **dict.fromkeys(("Stepping.Step", "Derived.Walk", "ByDelegate", "ByPointer", "Compare",
                          "Generic<T>", "AfterHandler"), DEPTH + 1)}
ARGUMENTS = ("--method", "Workloads.Jumping.*", "--format", "json")
OPTIMIZED = {"DOTNET_TieredCompilation": "0"}


def read_answer(result):
    answer = json.loads(result.stdout)
    refused = {row["method"]: row["reason"] for row in answer["refused"]}
    assert set(refused) == {f"Workloads.Jumping.{name}"
                            for name in ("Wide", "WideToInterface", "WideToDelegate", "Slim")}
    assert all("depend on inlining" in reason for reason in refused.values())
    methods = {row["method"].removeprefix("Workloads.Jumping."): row for row in answer["methods"]}
    assert methods["Ordinary"]["total_ns"] >= 20e6 * 0.99  # its last call is part of it
    assert not [name for name, row in methods.items() if row["running"] or row["thrown"]]
    return {name: methods[name]["calls"] for name in CALLS}


@pytest.mark.parametrize("environment", [OPTIMIZED, {}], ids=["optimized", "tiered"])
def test_rewritten_cycles_keep_their_jumps(lab, runtime, environment):
    target = lab.start(runtime, "Jumps", env=environment)
    control = target.report()
    tracer = start_tracing(lab, target, *ARGUMENTS)
    assert target.report() == control
    assert read_answer(stop(tracer)) == CALLS
    assert target.report() == control


def test_hooked_cycles_keep_their_jumps(lab, runtime):
    control = lab.start(runtime, "Jumps", env=OPTIMIZED).report()
    command = dnprof_command("calls", *ARGUMENTS, "--", *workload_command(runtime, "Jumps"))
    tracer = lab.spawn(command, env=OPTIMIZED)
    tracer.popen.stdin.write(b"report\n")
    result = tracer.finish()
    assert json.loads(result.stderr.splitlines()[1]) == control
    counts = read_answer(result)
    assert all(0 <= counts[name] - calls < 700 for name, calls in CALLS.items())  # its warm-up


def two_assemblies_command(lab, runtime):
    """Each cycle needs a method of the program inlined, and closes in the library. The program
    loads that only once it has read a line, and runs the cycles after each."""
    wide = "int n, int a, int b, int c, int d, int e, int f, int g, int h, int i"
    less = "n - a - b - c - d - e - f - g - h - i"
    library = small_assembly(lab, runtime, "Relay", """
        public interface IHop { int Hop(int n); }
        public static class Relay<T> {
            public static IHop Next;
            public static System.Func<int, int> Bound;
            public static int ByInterface(int n) => Next.Hop(n);
            public static int ByDelegate(int n) => Bound(n);
        }""", "-optimize", "-target:library")
    return small_program_command(lab, runtime, f"""
        using System;
        using System.Runtime.CompilerServices;
        class Hopper : IHop {{
            public int Hop(int n) => n == 0 ? 3 : Small.Wide(n, 1, 0, 0, 0, 0, 0, 0, 0, 0);
        }}
        static class Extensions {{
            public static int Skip(this string text, int n) =>
                n == 0 ? 4 : Small.WideToBound(n, 1, 0, 0, 0, 0, 0, 0, 0, 0);
        }}
        static class Small {{
            [MethodImpl(MethodImplOptions.AggressiveInlining)]
            public static int Wide({wide}) => Relay<int>.ByInterface({less});
            [MethodImpl(MethodImplOptions.AggressiveInlining)]
            public static int WideToBound({wide}) => Relay<int>.ByDelegate({less});
            static int WideOnNoCycle({wide}) => Math.Abs({less});
            [MethodImpl(MethodImplOptions.NoInlining)]
            static int Run() {{
                Relay<int>.Next = new Hopper();
                Relay<int>.Bound = "".Skip;
                return Relay<int>.ByInterface(5_000_000) * Relay<int>.ByDelegate(5_000_000)
                       + WideOnNoCycle(0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
            }}
            static void Main() {{
                Console.WriteLine("ready");
                while (Console.ReadLine() != null) Console.WriteLine(Run());
            }}
        }}""", "-optimize", f"-r:{library}")


@pytest.mark.matrix
@pytest.mark.parametrize("when", ["launched", "before the library loads", "after it has loaded"])
def test_a_cycle_that_needs_inlining_may_close_in_another_assembly(lab, newest, when):
    command = two_assemblies_command(lab, newest)
    arguments = ("--method", "Small.Wide*", "--format", "json")
    if when == "launched":
        tracer = lab.spawn(dnprof_command("calls", *arguments, "--", *command), env=OPTIMIZED)
        tracer.popen.stdin.write(b"\n")
        result = tracer.finish()
        assert "\n12\n" in result.stderr
    else:
        target = lab.spawn(command, env=OPTIMIZED)
        assert target.read_line() == "ready"
        if when == "after it has loaded":
            target.popen.stdin.write(b"\n")
            assert target.read_line() == "12"
        tracer = start_tracing(lab, target, *arguments)
        target.popen.stdin.write(b"\n")
        assert target.read_line() == "12"
        result = stop(tracer)
    answer = json.loads(result.stdout)
    assert {row["method"] for row in answer["refused"]} == {"Small.Wide", "Small.WideToBound"}
    assert [(row["method"], row["calls"]) for row in answer["methods"]] == [
        ("Small.WideOnNoCycle", 1)]


needs_crossgen = pytest.mark.skipif(platform.machine() != "x86_64",
                                    reason="the compiler is installed for x86-64")


def precompile(runtime, assembly, composite=False):
    compiler = staged(peer_folder("Microsoft.NETCore.App.Crossgen2.linux-x64")) / "crossgen2"
    with tempfile.TemporaryDirectory() as folder:
        output = f"{folder}/{assembly.stem}{'.r2r' if composite else ''}.dll"
        subprocess.run([compiler, assembly, "-O", "-o", output, "-r", runtime.folder / "*.dll",
                        "-r", assembly.parent / "*.dll", *["--composite"] * composite], check=True)
        for made in Path(folder).iterdir():
            shutil.copy(made, assembly.parent)


def padding(branches):
    return "".join(f"if (n == -{n}) seen = {n};" for n in range(1, branches))


@pytest.mark.soak_only
@needs_crossgen
@pytest.mark.parametrize("composite", [False, True], ids=["alone", "composite"])
def test_precompiled_cycles_that_are_not_traced_keep_their_jumps(lab, newest, composite):
    usual = staged_project("tests/workloads")
    precompiled = shutil.copytree(usual.parent, lab.folder / "precompiled") / usual.name
    precompile(newest, precompiled, composite)
    command = newest.command(precompiled, "Jumps", "at-once")
    control = lab.run(command)
    result = lab.dnprof("calls", "--method", "Jumps.Start", "--child-status", "--", *command)
    assert (control.returncode, result.returncode) == (0, 0), (control, result)
    assert "Stack overflow" in lab.run(command, env={"DOTNET_ReadyToRun": "0"}).stderr
    assert "Workloads.Jumps.Start" in result.stdout


@pytest.mark.soak_only
@needs_crossgen
def test_a_precompiled_method_that_is_too_large_to_rewrite_keeps_its_jump(lab, newest):
    command = small_program_command(lab, newest, f"""
        static class Small {{
            static int seen;
            static int Large(int n) {{ {padding(600)} return n == 0 ? seen : Back(n - 1); }}
            static int Back(int n) => Large(n);
            static int Main() => Large(1_000_000);
        }}""", "-optimize")
    precompile(newest, lab.folder / "Small.dll")
    control = lab.run(command)
    result = lab.dnprof("calls", "--method", "Small.Large", "--child-status", "--", *command)
    assert (control.returncode, result.returncode) == (0, 0), (control, result)
    assert "too large" in result.stderr and "Small.Large" in result.stdout


def huge_method_command(lab, runtime, last_call):
    """For each line, recurses as deep as that says through a precompiled library's method, which
    the JIT would not optimize."""
    library = small_assembly(lab, runtime, "Machine", f"""
        using System.Runtime.CompilerServices;
        public static class Machine {{
            static int seen;
            public static int Huge(int n) {{ {padding(2600)} return n == 0 ? 7 : {last_call}; }}
            [MethodImpl(MethodImplOptions.AggressiveInlining)]
            static int Less(int n) => n - 1;
            static int Back(int n) {{ {padding(100)} return Huge(n); }}  // too long to inline
            static int Aside(int n) => 7;
        }}""", "-optimize", "-target:library", "-nowarn:414")
    command = small_program_command(lab, runtime, """
        using System;
        Console.WriteLine("ready");
        while (Console.ReadLine() is {} line) Console.WriteLine(Machine.Huge(int.Parse(line)));
        """, "-optimize", f"-r:{library}")
    precompile(runtime, library)
    return command


def launch_with_input(lab, command, line, env):
    tracer = lab.spawn(dnprof_command("calls", "--method", "Machine.*", "--", *command), env=env)
    tracer.popen.stdin.write(line)
    return tracer.finish()


@pytest.mark.soak_only
@needs_crossgen
def test_a_launch_is_refused_if_only_precompiled_code_has_a_cycles_jumps(lab, newest):
    command = huge_method_command(lab, newest, "Back(Less(n))")
    result = launch_with_input(lab, command, b"1000000\n", OPTIMIZED)
    assert (result.returncode, result.stdout) == (1, ""), result  # not even "ready"
    assert "Machine.Huge, which may be on a cycle" in result.stderr
    result = launch_with_input(lab, command, b"5\n", {"DOTNET_ReadyToRun": "0"})
    assert result.returncode == 0 and "Machine.Back" in result.stdout, result


@pytest.mark.soak_only
@needs_crossgen
def test_a_huge_precompiled_method_on_no_cycle_is_no_obstacle(lab, newest):
    command = huge_method_command(lab, newest, "Aside(Less(n))")
    result = launch_with_input(lab, command, b"5\n", OPTIMIZED)
    assert result.returncode == 0 and "Machine.Less" in result.stdout, result


@pytest.mark.soak_only
@needs_crossgen
def test_what_a_huge_precompiled_method_on_a_cycle_has_inlined_is_refused(lab, newest):
    target = lab.spawn(huge_method_command(lab, newest, "Back(Less(n))"), env=OPTIMIZED)
    assert target.read_line() == "ready"
    target.popen.stdin.write(b"1000000\n")
    assert target.read_line() == "7"
    tracer = start_tracing(lab, target, "--method", "Machine.*", "--format", "json")
    target.popen.stdin.write(b"1000000\n")
    assert target.read_line() == "7"
    answer = json.loads(stop(tracer).stdout)
    refused = {row["method"]: row["reason"] for row in answer["refused"]}
    assert "inlined into Machine.Huge" in refused["Machine.Less"]
    assert {row["method"]: row["calls"] for row in answer["methods"]}["Machine.Back"] == 1_000_000
