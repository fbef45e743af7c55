"""`dnprof mem`, against a workload that grows by known amounts and against the kernel's totals."""
import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness import procfs
from harness.footprint import Footprint
from harness.lab import IS_ROOT, NOBODY, staged_native
from harness.process import wait_until

MIB = 1 << 20
# What starting a thread, compiling a method or the GC's own tables may add.
SLACK = 2 * MIB

GROWS = {
    "objects": "gc_heap.gen0",
    "mallocs": "malloc.main_arena",
    "thread-mallocs": "malloc.thread_arenas",
    "large-mallocs": "malloc.mmapped_blocks",
    # It lands just below those blocks, and the kernel merges it with them.
    "mmap": "other.unidentified",
    "stacks": "stacks.other_threads",
    "file": "mapped_files.data_files",
}
GENERATIONS = ("gen0", "gen1", "gen2", "large_objects", "pinned_objects")
# No GC but those that the workload asks for.
CALM = {"DOTNET_GCgen0size": "4000000", "DOTNET_GCgen0MaxBudget": "4000000",
        "DOTNET_GCDynamicAdaptationMode": "0", "DOTNET_TieredCompilation": "0"}
SERVER = {"DOTNET_gcServer": "1"}
SEGMENTS = {"DOTNET_GCName": "libclrgc.so"}
HARD_LIMIT = {"DOTNET_GCHeapHardLimit": "20000000"}
# Another group may use the process's socket but not its /proc/PID/mem, as under Yama.
OTHER_GROUP = {"root": True,
               "wrapper": ["setpriv", f"--reuid={NOBODY}", "--regid=1", "--clear-groups"]}
needs_root = pytest.mark.skipif(not IS_ROOT, reason="only root can start dnprof in another group")


def examine(lab, target, **options):
    """The JSON, checked for its sums, with each part's RSS added under "GROUP.PART"."""
    result = lab.dnprof("mem", "--format", "json", target.pid, **options)
    assert (result.returncode, result.stderr) == (0, "")
    answer = json.loads(result.stdout)
    answer["flat"] = {}
    for key in ("rss_bytes", "swap_bytes"):
        assert answer[key] == sum(group[key] for group in answer["parts"].values())
    for name, group in answer["parts"].items():
        parts = {f"{name}.{part}": one["rss_bytes"] for part, one in group["parts"].items()}
        assert group["rss_bytes"] == sum(parts.values())
        answer["flat"].update(parts)
    return answer


def kernel_bytes(target, field):
    return int(procfs.status(target.pid, field)) * 1024


def start(lab, runtime, *steps, env=None):
    target = lab.start(runtime, "Growing", "nothing", *steps, env={**CALM, **(env or {})})
    target.report()
    return target


def growth(before, after):
    return {part: size - before["flat"][part] for part, size in after["flat"].items()}


def test_the_part_that_grows_is_named(lab, runtime):
    target = start(lab, runtime, *GROWS)
    before = examine(lab, target)
    assert before["flat"]["other.unidentified"] < 0.03 * before["rss_bytes"]
    collections = 0
    for step, part in GROWS.items():
        report = target.report()
        assert report["collections_before"] == collections
        collections = report["collections"]
        after = examine(lab, target)
        expected = dict.fromkeys(after["flat"], 0) | {part: report["bytes"]}
        assert growth(before, after) == pytest.approx(expected, abs=SLACK), step
        # Before Linux 6.2, VmRSS may lack the last 64 pages that each thread has touched.
        lag = procfs.thread_count(target.pid) * 64 * 4096
        counted = kernel_bytes(target, "VmRSS")
        assert 0.98 * counted <= after["rss_bytes"] <= 1.02 * counted + lag
        before = after
    assert target.report()["collections"] == collections
    largest = after["files"][0]
    assert (Path(largest["path"]).name, largest["part"]) == ("grown.data", "data_files")
    parts = {Path(file["path"]).name: file["part"] for file in after["files"]}
    assert parts["System.Private.CoreLib.dll"] == "assemblies"
    assert parts["libcoreclr.so"] == "native_libraries"


@pytest.mark.parametrize("env", [{}, SERVER | HARD_LIMIT, SEGMENTS, SEGMENTS | SERVER | HARD_LIMIT],
                         ids=["regions", "server-limit", "segments", "segments-server-limit"])
def test_generations_agree_with_the_gc(lab, runtime, env):
    target = start(lab, runtime, "pinned-objects", "large-objects", "objects", "collect",
                   "objects", "collect", "objects", env=env)
    reports = [target.report() for _ in range(7)]
    sizes = dict(zip(GENERATIONS, reports[-1]["generations"]))
    assert reports[-1]["collections"] == reports[-2]["collections"]
    sizes["gen0"] += reports[-1]["bytes"]
    assert min(sizes.values()) > 10 * SLACK
    flat = examine(lab, target)["flat"]
    assert {name: flat[f"gc_heap.{name}"] for name in sizes} == pytest.approx(sizes, abs=SLACK)
    assert flat["gc_heap.frozen_objects"] > 0 and flat["gc_heap.bookkeeping"] > 0
    assert flat["other.unidentified"] < SLACK


def test_emitted_code_with_and_without_write_xor_execute(lab, runtime):
    totals = []
    for switch in "10":
        target = start(lab, runtime, "code", env={"DOTNET_EnableWriteXorExecute": switch})
        before = examine(lab, target)
        least = target.report()["bytes"]
        after = examine(lab, target)
        grown = growth(before, after)
        assert least <= grown["code_and_types.code"] < 4 * least
        assert grown["other.unidentified"] < least / 4
        flat = after["flat"]
        totals.append(flat["code_and_types.code"] + flat["code_and_types.type_data"])
        if switch == "1":
            shared = re.findall(r"doublemapper.*\n(?:.*\n)*?Rss: *(\d+).*\nPss: *(\d+)",
                                Path(f"/proc/{target.pid}/smaps").read_text())
            rss, pss = (sum(int(row[column]) for row in shared) * 1024 for column in (0, 1))
            assert after["parts"]["code_and_types"]["rss_bytes"] == rss
            assert rss - pss <= flat["code_and_types.writable_views"] + 4096 < least
    assert totals[1] == pytest.approx(totals[0], rel=0.15)


def test_a_heap_that_is_being_collected(lab, newest):
    target = lab.start(newest, "Garbage")
    for _ in range(10):
        assert examine(lab, target)["flat"]["other.unidentified"] < SLACK


@needs_root
def test_the_agent_reads_where_proc_is_closed(lab, runtime):
    target = start(lab, runtime, "objects", "large-mallocs", "stacks")
    collections = [target.report() for _ in range(3)][-1]["collections"]
    footprint = Footprint(target, lab.temporary)
    direct = examine(lab, target)
    through_agent = examine(lab, target, **OTHER_GROUP)
    assert through_agent["flat"] == pytest.approx(direct["flat"], abs=SLACK)
    agents = [any("dnprof-agent" in file["path"] for file in answer["files"])
              for answer in (direct, through_agent)]
    assert agents == [False, True] or Path("/proc/sys/kernel/yama").exists()
    footprint.assert_restored()
    assert target.report()["collections"] == collections


@needs_root
def test_the_agent_leaves_after_an_apm_declined(lab, runtime):
    """The runtime then miscounts its profilers, and a plain detach crashes it."""
    target = lab.start(runtime, "Idle", env={
        "CORECLR_ENABLE_PROFILING": "1", "APM_DECLINE": "1",
        "CORECLR_PROFILER": "{5ad1c0de-0000-4000-8000-000000000001}",
        "CORECLR_PROFILER_PATH": str(staged_native("apm.so"))})
    result = lab.dnprof("mem", target.pid, **OTHER_GROUP)
    assert result.returncode == 0 and "inert library" in result.stderr
    wait_until(lambda: not any("dnprof-agent" in name for name in procfs.mapped_files(target.pid)),
               "the agent to unload")
    assert target.finish().returncode == 0


def test_the_table(lab, newest):
    target = start(lab, newest, "large-mallocs")
    target.report()
    result = lab.dnprof("mem", target.pid)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith(f"Workloads  .NET {newest.version}  ")
    assert re.search(r"^ +66\.0 MiB +\d+% .* large blocks \(mmap\)$", result.stdout, re.M)
    assert re.search(r" native libraries\n.* libcoreclr\.so\n", result.stdout)


@pytest.mark.skipif(not IS_ROOT, reason="under Yama only root can read a stopped process")
def test_a_stopped_process_without_diagnostics(lab, newest):
    target = start(lab, newest, "objects", env={"DOTNET_EnableDiagnostics": "0"})
    grown = target.report()["bytes"]
    os.kill(target.pid, signal.SIGSTOP)
    flat = examine(lab, target, root=True)["flat"]
    assert flat["gc_heap.gen0"] == pytest.approx(grown, abs=SLACK)


def test_bad_command_lines(lab):
    wrong_format = lab.dnprof("mem", "--format", "html", 1)
    assert wrong_format.returncode == 2 and "use txt or json" in wrong_format.stderr
    absent = lab.dnprof("mem", "NoSuchApp")
    assert absent.returncode == 1 and "NoSuchApp" in absent.stderr
