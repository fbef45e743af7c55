"""`dnprof diagnose` names each planted fault first, and finds nothing in a healthy program."""
import json
import os
import shlex
import signal
import time

import pytest

from harness import dumps, faults, procfs
from harness.applications import debug_build_command, small_program_command
from harness.cgroups import MEBIBYTE, CpuGroup, MemoryGroup
from harness.faults import FAULTS
from harness.footprint import Footprint
from harness.lab import dnprof_command
from harness.process import wait_until
from harness.service import GRPC, Service
from outputs.browser import Browser

SECONDS = 4
# One for each source of facts. `make soak` has the others.
IN_CI = ("slow-partner", "two-locks", "threads", "timers", "serializer")


def diagnose(lab, *arguments, seconds=SECONDS, **options):
    """Returns the JSON, with the text under "text"."""
    path = lab.folder / "diagnosis.json"
    duration = ("-d", seconds) if seconds else ()
    result = lab.dnprof("diagnose", *duration, "-o", path, *arguments, **options)
    print(result.stdout, result.stderr)
    assert result.returncode == 0, result
    return {**json.loads(path.read_text()), "text": result.stdout}


def kinds(answer):
    return [finding["kind"] for finding in answer["findings"]]


@pytest.mark.quiet
@pytest.mark.parametrize("name", [
    pytest.param(name, marks=pytest.mark.ci_runtimes(10) if name in IN_CI
                 else pytest.mark.soak_only) for name in FAULTS])
def test_the_cause_is_the_first_finding(lab, runtime, name):
    answer = diagnose(lab, faults.start(lab, runtime, FAULTS[name]),
                      seconds=None if FAULTS[name].is_slight else SECONDS)
    assert answer["findings"] and FAULTS[name].is_told_by(answer["findings"][0]), answer["text"]


@pytest.mark.ci_runtimes(8, 10)
def test_three_faults_at_once_fit_a_terminal(lab, runtime):
    planted = [FAULTS[name] for name in ("call-for-each-item", "write-under-lock", "event")]
    service = faults.start_service(lab, runtime)
    for fault in planted:
        fault.load(service)
    answer = diagnose(lab, service.pid)
    for fault in planted:
        assert any(map(fault.is_told_by, answer["findings"][:5])), answer["text"]
    routes = {finding["kind"]: finding for finding in answer["findings"]}
    assert routes["many-calls"]["route"] == "GET /shop/basket"
    assert routes["many-calls"]["evidence"]["calls_per_request"] == pytest.approx(15, abs=3)
    lines = answer["text"].splitlines()[:-1]  # the last has the lab's long path
    assert max(map(len, lines)) <= 80
    assert len(lines) < 24 or len(answer["findings"]) > 3
    command = shlex.split(routes["many-calls"]["next"])
    assert "Storefront.cs" in lab.dnprof(*command[1:], "-d", 1).stdout


@pytest.mark.matrix
def test_requests_that_were_mostly_unseen_are_not_called_sound(lab, newest):
    service = Service(lab, newest, downstream=True)
    service.load(["/report/1"], users=4, pause_ms=5, warm_up=30)
    tool = lab.spawn(dnprof_command("diagnose", "-d", 12, "--max-pause", "1ms", "--format", "json",
                                    service.pid))
    wait_until(lambda: procfs.timers(service.pid), "the measurement to begin")
    time.sleep(2)
    tool.popen.send_signal(signal.SIGSTOP)
    time.sleep(12)
    tool.popen.send_signal(signal.SIGCONT)
    answer = json.loads(tool.finish().stdout)
    assert "deadlocks" in answer["checked"] and "requests" not in answer["checked"], answer


@pytest.mark.matrix
def test_compiling_that_cpu_samples_miss_is_found(lab, newest):
    fault = FAULTS["expression"]
    pid = faults.start(lab, newest, fault)
    lab.dnprof("record", "-e", "cpu,alloc", "-i", "500ms", "-d", 8, "-o", "a.nettrace", pid)
    answer = diagnose(lab, "a.nettrace", seconds=None)
    assert any(map(fault.is_told_by, answer["findings"])), answer["text"]


def test_a_debug_build(lab, newest):
    target = lab.start_command(debug_build_command(newest, "Chores", "Rest"))
    assert kinds(diagnose(lab, target.pid, seconds="300ms")) == ["debug-build"]


def test_a_cpu_limit(lab, newest, groups):
    group = groups(CpuGroup)
    target = lab.start(newest, "Chores", "Dispatch", **group.inside)
    group.limit(0.05)
    first = diagnose(lab, target.pid, seconds=2, root=True)["findings"][0]
    assert first["kind"] == "cpu-throttling" and "limit of 0.05 cores" in first["summary"]


@pytest.mark.soak_only
def test_neighbours_that_take_its_core(lab, newest):
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    target = lab.start(newest, "Chores", *["Dispatch"] * 3, wrapper=pinned)
    for _ in range(8):
        lab.spawn([*pinned, "sha1sum", "/dev/zero"])
    used, began = procfs.cpu_ns(target.pid), time.monotonic_ns()
    answer = diagnose(lab, "--max-pause", "1ms", target.pid, seconds=10)
    cores = (procfs.cpu_ns(target.pid) - used) / (time.monotonic_ns() - began)
    assert kinds(answer) == ["hot-code", "cpu-starvation"]
    assert answer["findings"][1]["evidence"]["share"] == pytest.approx(1 - cores / 3, abs=0.05)


def test_more_heaps_than_cores(lab, newest, groups):
    group = groups(CpuGroup)
    group.limit(1)
    target = lab.start(newest, "Chores", "Rest", **group.inside,
                       env={"DOTNET_gcServer": "1", "DOTNET_PROCESSOR_COUNT": "2"})
    assert "gc-mode" in kinds(diagnose(lab, target.pid, seconds="300ms", root=True))


def test_near_the_memory_limit_it_says_so_and_takes_no_snapshot(lab, newest, groups):
    group = groups(MemoryGroup)
    target = lab.start(newest, "Chores", "Preload", **group.inside)
    limit = group.leave_room(24 * MEBIBYTE)
    answer = diagnose(lab, target.pid, seconds=1, root=True)
    first = answer["findings"][0]
    assert (first["kind"], first["evidence"]["limit_bytes"]) == ("memory-limit", limit)
    assert "GC heap" in first["summary"]
    assert "heap growth" in [one["check"] for one in answer["skipped"]]
    assert group.kills == 0


def test_an_idle_process_is_in_order_and_left_as_it_was(lab, runtime):
    target = lab.start(runtime, "Chores", "Rest")
    diagnose(lab, target.pid, seconds="100ms")  # the first session loads assemblies
    footprint = Footprint(target, lab.temporary)
    result = lab.dnprof("diagnose", "-d", 1, target.pid)
    assert result.returncode == 0 and "Nothing wrong was found." in result.stdout, result
    assert "Nothing wrong with: deadlocks, locks" in result.stdout
    assert "Skipped requests: Kestrel served none." in result.stdout
    footprint.assert_restored()
    assert sorted(path.suffix for path in lab.folder.glob("Workloads-*")) == [".html", ".nettrace"]


def test_a_new_process_is_warming_up_and_a_pause_can_be_refused(lab, newest):
    answer = diagnose(lab, "--max-pause", "1ms", lab.start(newest, "Chores", "Rest").pid,
                      seconds="300ms")
    assert "warming up" in answer["notes"][0] and answer["findings"] == []
    reasons = {one["check"]: one["reason"] for one in answer["skipped"]}
    assert "--max-pause" in reasons["heap growth"] and "heap growth" not in answer["checked"]


@pytest.mark.soak_only
@pytest.mark.quiet
def test_the_service_without_its_faults(lab, runtime):
    service = Service(lab, runtime, database=True, downstream=True)
    assert kinds(diagnose(lab, service.pid, seconds=2)) == []
    service.load(["/orders/1", "/report/1", "/search/a", "/login", "/version", GRPC], "http2",
                 pause_ms=50)
    assert kinds(diagnose(lab, service.pid, seconds=10)) == []


def test_a_recording_and_two_snapshots(lab, newest):
    target = lab.start(newest, "Chores", "Tally", "Remind")
    lab.dnprof("heap", "-o", "old.dnheap", target.pid)
    lab.dnprof("record", "-d", 2, "-e", "cpu,lock", "-o", "app.nettrace", target.pid)
    lab.dnprof("heap", "-o", "new.dnheap", target.pid)
    answer = diagnose(lab, "app.nettrace", "old.dnheap", "new.dnheap", seconds=None)
    lock, = filter(FAULTS["shared-lock"].is_told_by, answer["findings"])
    growth, = (one for one in answer["findings"] if one["kind"] == "heap-growth")
    assert lock["next"] == "dnprof report -e lock app.nettrace"
    assert "Reminder" in lab.dnprof(*shlex.split(growth["next"])[1:]).stdout
    assert {"check": "exceptions", "reason": "not in the recording"} in answer["skipped"]
    assert kinds(diagnose(lab, "new.dnheap", "old.dnheap", seconds=None)) == []


@pytest.mark.matrix
def test_a_file_vouches_only_for_what_it_holds(lab, newest):
    target = lab.start_command(small_program_command(lab, newest, """
        System.Console.WriteLine("ready");
        for (;; System.Threading.Thread.Sleep(20)) System.GC.KeepAlive(new byte[4 << 20]);"""))
    lab.dnprof("record", "-d", 2, "-o", "cpu.nettrace", target.pid)
    lab.dnprof("record", "-d", 1, "--no-agent", "-o", "threads.nettrace", target.pid)
    answer = diagnose(lab, "cpu.nettrace", seconds=None)
    assert "GC" not in answer["checked"] and "throttling" in answer["checked"], answer
    assert "throttling" not in diagnose(lab, "threads.nettrace", seconds=None)["checked"]


def test_a_dump(lab, newest):
    target = lab.start(newest, "Chores", "Restock")
    wait_until(lambda: "deadlock" in lab.dnprof("threads", target.pid).stdout.lower(), "a deadlock")
    dump = dumps.take(lab, newest, target, "heap")
    first = diagnose(lab, dump, seconds=None)["findings"][0]
    assert FAULTS["two-locks"].is_told_by(first) and first["next"] == f"dnprof threads {dump}"


def test_watch_diagnoses_the_files_of_a_trigger(lab, newest):
    target = lab.start(newest, "Chores", "Tally", "Import")
    older = lab.folder / "spike.dnheap"  # which gives the new one a number
    older.write_text("of an earlier trigger")
    os.utime(older, (0, 0))
    result = lab.dnprof("watch", "-e", "cpu,lock", "--when", "rss>1M", "--after", 2, "--count", 1,
                        "--then", "heap,diagnose", "-o", "spike.html", target.pid)
    assert result.returncode == 0, result
    text = (lab.folder / "spike.diagnosis.txt").read_text()
    assert "waiting for a lock" in text and "duplicate strings" in text


def test_a_process_that_ends_gives_what_was_seen(lab, newest):
    target = lab.start(newest, "Chores", "Restock")
    wait_until(lambda: "deadlock" in lab.dnprof("threads", target.pid).stdout.lower(), "a deadlock")
    tool = lab.spawn(dnprof_command("diagnose", "-d", "10m", "-o", "a.nettrace", target.pid))
    wait_until((lab.folder / "a.nettrace").exists, "the recording")
    target.popen.kill()
    result = tool.finish()
    assert result.returncode == 3 and "deadlocked" in result.stdout, result


@pytest.mark.parametrize("arguments, status, words", [
    (("./absent.nettrace",), 1, "absent.nettrace"),
    (("./notes.txt",), 1, "notes.txt"),
    (("-d", 1, "./notes.txt"), 2, "for a running process"),
    (("./notes.txt", "-o", "a.nettrace"), 2, "txt, json or html"),
    (("./notes.txt", "-o", "notes.txt"), 2, "itself"),
])
def test_bad_input(lab, arguments, status, words):
    (lab.folder / "notes.txt").write_text("no recording")
    result = lab.dnprof("diagnose", *arguments)
    assert result.returncode == status and words in result.stderr, result


def test_the_page_has_the_findings_on_top_with_links(lab, newest):
    target = lab.start(newest, "Chores", "Tally", "Import")
    answer = diagnose(lab, "-o", "live.html", target.pid, seconds=1)
    lab.dnprof("heap", "-o", "<b>.dnheap", target.pid)
    diagnose(lab, "-o", "heap.html", "<b>.dnheap", seconds=None)
    page = Browser()
    try:
        page.open(lab.folder / "live.html")
        assert page.texts("#findings li .summary") == [one["summary"] for one in answer["findings"]]
        page("click", "#findings li a")
        wait_until(lambda: page.texts("#tabs [aria-pressed=true]") == ["lock"], "the link's view")
        assert page("inputValue", "#search") == "Workloads.Chores.Post"
        page.open(lab.folder / "heap.html")
        assert page.texts("#findings .next") == ["dnprof heap --why System.String '<b>.dnheap'"]
    finally:
        page.close()


@pytest.mark.soak_only
def test_calls_are_counted_once_their_caller_is_optimized(lab, runtime):
    """On .NET 11 its box's methods are then inlined into the dispatcher of runtime async."""
    service = faults.start_service(lab, runtime)
    service.load(["/shop/basket"], users=1, warm_up=40)
    first = diagnose(lab, service.pid)["findings"][0]
    assert first["evidence"]["calls_per_request"] == pytest.approx(15, abs=2)
