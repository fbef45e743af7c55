"""A deploy has replaced or removed the files of a process that still runs."""
import json
import shutil
import subprocess
from pathlib import Path

from harness.applications import small_program_command
from harness.neighbours import NO_NULLS, repeat, start_neighbour
from harness.self_contained import glibc_application
from harness.tools import Runtime
from test_diagnose import diagnose


def replace(path, successor):
    path.unlink()
    shutil.copy(successor, path)


def start_self_contained(lab):
    """The host finds the runtime beside the real files of the program, so those are copies."""
    original = glibc_application()
    folder = lab.folder / "app"
    folder.mkdir()
    for file in original.parent.iterdir():
        if file.name.startswith((original.name, "libcoreclr.", "libhost")):
            shutil.copy(file, folder)
        else:
            (folder / file.name).symlink_to(file)
    return lab.start_command([folder / original.name, "Busy", 50]), folder / original.name


def test_the_runtimes_version_is_not_its_successors(lab):
    target, program = start_self_contained(lab)
    replace(program.with_name("libcoreclr.so"), Runtime(8).folder / "libcoreclr.so")
    assert "libcoreclr.so (deleted)" in Path(f"/proc/{target.pid}/maps").read_text()
    processes = json.loads(lab.dnprof("ps", "--format", "json").stdout)["processes"]
    listed, = (one for one in processes if one["pid"] == target.pid)
    assert listed["runtime"] is None  # `ps` asks no runtime
    answer = json.loads(lab.dnprof("threads", "--format", "json", target.pid).stdout)
    assert answer["runtime"] == Runtime(10).version


def test_a_program_whose_file_is_gone_needs_no_agent(lab):
    target, program = start_self_contained(lab)
    program.unlink()
    result = lab.dnprof("record", "--no-agent", "-d", "500ms", target.pid)
    assert result.returncode == 0, result


def test_a_library_with_no_build_id_is_not_named_by_its_successor(lab, newest):
    def build(name, function):
        source = (f"static void {function}(void) {{ for (volatile int i = 0; i < 9999999; i++); }}"
                  f"long step(void) {{ {function}(); return 0; }}")
        subprocess.run(["cc", "-shared", "-fPIC", "-Wl,--build-id=none", "-xc", "-", "-o", name],
                       input=source.encode(), cwd=lab.folder, check=True)
        return lab.folder / name

    target = start_neighbour(lab, newest, NO_NULLS)
    library = build("work.so", "running")
    repeat(target, library, "step")
    assert lab.record_cpu(target, 0.5).stacks.under("running").total > 0
    replace(library, build("next.so", "shipped"))
    stacks = lab.record_cpu(target, 0.5).stacks
    assert stacks.under("step").total > 0 and "shipped" not in stacks.frames


def test_each_lock_has_its_own_owner_without_a_pdb(lab, newest):
    target = lab.start_command(small_program_command(lab, newest, """
        using System;
        using System.Threading;
        static class Small {
            static readonly object stock = new(), prices = new();
            static void HoldStock() { lock (stock) { Start(Sell); Thread.Sleep(-1); } }
            static void HoldPrices() { lock (prices) { Start(Quote); Thread.Sleep(-1); } }
            static void Sell() { lock (stock) {} }
            static void Quote() { lock (prices) {} }
            static void Start(ThreadStart work) => new Thread(work) { IsBackground = true }.Start();
            static void Main() {
                Start(HoldStock);
                Start(HoldPrices);
                while (Monitor.LockContentionCount < 2) Thread.Sleep(1);
                Console.WriteLine("ready");
                Console.ReadLine();
            }
        }"""))
    findings = diagnose(lab, "--max-pause", "1ms", target.pid, seconds=2)["findings"]
    summaries = [one["summary"] for one in findings if one["kind"] == "lock-contention"]
    for waiter, owner in (("Sell", "HoldStock"), ("Quote", "HoldPrices")):
        summary, = (one for one in summaries if f"Small.{waiter}" in one)
        assert f"owner was in Small.{owner}" in summary
