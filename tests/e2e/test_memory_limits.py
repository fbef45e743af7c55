"""dnprof fits into what a memory limit leaves. Each target has first run there without it."""
import json
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness.cgroups import MEBIBYTE, CpuGroup, MemoryGroup
from harness.lab import can_make_namespaces, dnprof_command, workload_command
from harness.pods import Pod
from harness.process import wait_until
from test_capture_no_harm import hold_walker, start_unread_snapshot

THROWS = ("--clrevents", "exception", "--clreventlevel", "verbose")


@pytest.fixture
def pod(lab, groups):
    def start(runtime, *arguments, room, **options):
        made = Pod(lab, groups(MemoryGroup), groups(CpuGroup), runtime, *arguments, **options)
        made.leave_room(room)
        made.target.await_cpu(0.2)
        made.assert_unharmed()
        return made
    return start


@pytest.mark.soak
@pytest.mark.ci_runtimes(10)
def test_a_heap_that_64_threads_rewrite_is_not_forked(lab, pod, runtime, soak):
    tight = pod(runtime, "rewrite", 250, 64, *(() if soak else (300,)), room=150, cores=2)
    pid = tight.target.pid
    for verb in (("heap", "--max-pause", "100ms"), ("threads", "--async")):
        result = lab.dnprof(*verb, pid, root=True)
        tight.assert_unharmed()
        assert re.search(r"a fork may need [23]\d\d MiB", result.stderr + result.stdout), result
    taken = lab.dnprof("heap", "--max-pause", "60s", "-o", "heap.json", pid, root=True)
    assert taken.returncode == 0 and "a walk in place" in taken.stderr, taken.stderr
    tight.assert_unharmed()


@pytest.mark.ci_runtimes(10)
def test_a_fork_that_fits_may_have_every_page_copied(lab, pod, runtime):
    tight = pod(runtime, "rewrite", 150, 64, 300, room=300)
    before = tight.memory.used
    taker = lab.spawn(dnprof_command("heap", "--no-report", "-o", "-", tight.target.pid),
                      **tight.memory.inside)
    wait_until(lambda: tight.memory.used > before + 145 * MEBIBYTE, "every page to be copied")
    # The second must count with the first one's claim.
    second = lab.dnprof("heap", "--no-agent", "--max-pause", "60s", tight.target.pid, root=True)
    assert second.returncode == 1 and "can be spared" in second.stderr, second.stderr
    result = taker.finish()
    assert (result.returncode, "in place" in result.stderr) == (0, False), result.stderr
    tight.assert_unharmed()


@pytest.mark.parametrize("how", ["stopped", "unread"])
def test_a_trace_that_is_not_taken_fills_no_more_than_fits(lab, pod, runtime, how):
    tight = pod(runtime, "throw", 1, 1, room=40)
    tracer = lab.spawn(dnprof_command("trace", *THROWS, "-o", "-" if how == "unread" else
                                      "a.nettrace", tight.target.pid), **tight.memory.inside)
    wait_until(lambda: "tracing" in tracer.stderr, "the session")
    if how == "stopped":
        tracer.popen.send_signal(signal.SIGSTOP)
    tight.await_steps(10_000)  # 80 MB of events
    tracer.popen.send_signal(signal.SIGINT)
    tracer.popen.send_signal(signal.SIGCONT)
    result = tracer.finish()
    assert result.returncode == 0, result.stderr
    assert re.search(r"[1-9]\d* events were lost, as dnprof was stopped", result.stderr)
    assert "in the rundown" in result.stdout + result.stderr
    tight.assert_unharmed()


def test_a_fork_gives_way_to_files_on_a_tmpfs(lab, groups, newest, tmpfs):
    if shutil.disk_usage(tmpfs).free < 400 * MEBIBYTE:
        pytest.skip("the tmpfs is too small")
    group = groups(MemoryGroup)
    target = lab.start(newest, "Huge", 20_000, **group.inside)
    group.leave_room(400 * MEBIBYTE)
    taker = start_unread_snapshot(lab, target, root=True)
    hold_walker(target)
    assert lab.run(["fallocate", "-l", "372M", tmpfs / "upload"], **group.inside).returncode == 0
    result = taker.finish()
    assert result.returncode == 1 and "came too near" in result.stderr, result.stderr
    assert group.kills == 0 and target.alive


@pytest.mark.skipif(not can_make_namespaces(), reason="it needs root, and mount namespaces")
@pytest.mark.parametrize("kilobytes, forks", [(1, False), (1 << 40, True)])
def test_a_fork_leaves_room_under_strict_overcommit(lab, newest, kilobytes, forks):
    """The setting is the machine's, so dnprof is only shown it."""
    target = lab.start(newest, "Idle")
    (lab.folder / "mode").write_text("2\n")
    (lab.folder / "meminfo").write_text(re.sub(r"CommitLimit:.*", f"CommitLimit: {kilobytes} kB",
                                               Path("/proc/meminfo").read_text()))
    script = ("mount --bind mode /proc/sys/vm/overcommit_memory && "
              'mount --bind meminfo /proc/meminfo && exec "$@"')
    result = lab.dnprof("heap", "--max-pause", "60s", target.pid, root=True,
                        wrapper=["unshare", "-m", "sh", "-c", script, "sh"])
    assert result.returncode == 0 and ("no memory for a fork" not in result.stderr) == forks, result


def test_a_recording_that_outgrows_the_pod_ends_with_a_result(lab, pod, runtime):
    tight = pod(runtime, "allocate", 1, 1, room=26)
    profile = lab.record("-d", "10m", "-e", "cpu,alloc", "-o", "page.html", tight.target.pid,
                         status=3, **tight.memory.inside)
    assert profile.summary["partial"]
    assert "memory limit" in profile.result.stdout + profile.result.stderr
    assert profile.stacks.share("Workloads.Tight.Wander") > 0.5
    tight.assert_unharmed()


@pytest.mark.ci_runtimes(8)
def test_a_rundown_of_many_methods_fits_or_is_refused(lab, groups, runtime):
    group = groups(MemoryGroup)
    target = lab.start(runtime, "ManyMethods", 30_000, **group.inside)
    target.await_cpu(0.5)
    group.leave_room(16 * MEBIBYTE)
    command = ("trace", "-d", "100ms", "--clrevents", "gc", target.pid)
    result = lab.dnprof(*command, root=True)
    assert ("with a rundown needs" if runtime.major < 10 else "were lost") in result.stderr
    assert lab.dnprof(*command, "--rundown", "false", root=True).returncode == 0
    assert group.kills == 0 and target.finish().returncode == 0


def test_files_on_a_tmpfs_count(lab, pod, newest, tmpfs):
    tight = pod(newest, "throw", 1, 1, room=64)
    trace = tmpfs / "a.nettrace"
    result = lab.dnprof("trace", *THROWS, "-o", trace, tight.target.pid, **tight.memory.inside)
    assert result.returncode == 3 and "files on a tmpfs" in result.stderr, result.stderr
    assert "in the rundown" in result.stdout and trace.stat().st_size > 10 * MEBIBYTE
    tight.assert_unharmed()


def test_dnprof_ends_itself_before_the_kernel_must(lab, groups, newest, tmpfs):
    target = lab.start(newest, "Huge", 40_000)
    assert lab.dnprof("heap", "--no-report", "-o", "a.dnheap", target.pid).returncode == 0
    recording = lab.start(newest, "Tight", "allocate", 1, 1)
    lab.record_cpu(recording, 3, "-e", "cpu,alloc", "-o", "a.nettrace")
    recording.close()
    group = groups(MemoryGroup)
    group.leave_room(5 * MEBIBYTE)
    result = lab.dnprof("report", "a.nettrace", "-o", "a.html", **group.inside)
    assert result.returncode == 1 and "out of memory" in result.stderr, result.stderr
    group.leave_room(95 * MEBIBYTE)
    result = lab.dnprof("report", "a.dnheap", "-o", tmpfs / "a.sqlite", env={"TMPDIR": str(tmpfs)},
                        **group.inside)
    assert result.returncode == 1 and "on a tmpfs" in result.stderr, result.stderr
    assert group.kills == 0 and not list(tmpfs.iterdir())


def test_the_writers_of_a_watch_keep_within_the_limit(lab, pod, newest, tmpfs):
    tight = pod(newest, "allocate", 1, 1, room=20)
    outputs = [word for name in ("collapsed", "speedscope.json", "html", "nettrace")
               for word in ("-o", tmpfs / f"spike-%n.{name}")]
    watcher = lab.spawn(dnprof_command("watch", "-e", "cpu,alloc", "--when", "rss>1M", "--after", 0,
                                       "--cooldown", "100ms", *outputs, tight.target.pid),
                        **tight.memory.inside)
    wait_until(lambda: "memory limit" in watcher.stderr or not watcher.alive, "a shortage", 120)
    tight.target.await_cpu(1)
    tight.assert_unharmed()
    assert "memory limit" in watcher.stderr and list(tmpfs.iterdir()), watcher.stderr


def test_several_at_once_share_the_room(lab, pod, newest):
    tight = pod(newest, "throw", 1, 1, room=64)
    tracers = [lab.spawn(dnprof_command("trace", *THROWS, "-o", "-", tight.target.pid),
                         **tight.memory.inside) for _ in range(10)]
    wait_until(lambda: all(tracer.stderr for tracer in tracers), "each to start or refuse")
    tight.await_steps(5_000)
    tight.assert_unharmed()
    assert any("tracing" in tracer.stderr for tracer in tracers)
    assert any("can be spared" in tracer.stderr for tracer in tracers)


@pytest.mark.parametrize("verb", [("record", "-o", "a.json"), ("trace", "--show-child-io")],
                         ids=lambda words: words[0])
def test_dnprof_is_first_to_be_killed_and_its_command_is_not(lab, newest, verb):
    own = Path("/proc/self/oom_score_adj").read_text()
    script = 'cat /proc/$$/oom_score_adj; exec "$@"'
    launcher = lab.spawn(dnprof_command(*verb, "--", "sh", "-c", script, "sh",
                                        *workload_command(newest, "Idle")))
    assert [launcher.read_line(), launcher.read_line()] == [own.strip(), "ready"]
    assert Path(f"/proc/{launcher.pid}/oom_score_adj").read_text() == "1000\n"
    launcher.finish()


@pytest.mark.skipif(not can_make_namespaces(), reason="it needs root, and mount namespaces")
def test_a_limit_that_only_a_hidden_parent_sets(lab, groups, runtime):
    """The container sees its own group alone, and not where that is usually mounted."""
    task = groups(MemoryGroup)
    if task.is_unified:
        pytest.skip("only cgroup v1 tells a group of the limits above it")
    container = groups(MemoryGroup, task)
    place = lab.temporary / "odd place"
    place.mkdir()
    script = f'mount --bind {container.folder} "{place}" && umount -l /sys/fs/cgroup && exec "$@"'
    inside = {"wrapper": [*container.wrapper, "unshare", "-m", "sh", "-c", script, "sh"],
              "root": True}
    target = lab.start(runtime, "Tight", "rewrite", 100, 0, **inside)
    limit = task.leave_room(64 * MEBIBYTE)
    told = json.loads(lab.dnprof("mem", "--format", "json", target.pid, **inside).stdout)
    assert told["cgroup"]["limit_bytes"] == limit
    refusal = lab.dnprof("heap", "--max-pause", "10ms", target.pid, **inside)
    assert "a fork may need" in refusal.stderr, refusal.stderr


@pytest.mark.ci_runtimes(10)
def test_a_cpu_limit_on_a_parent_shows_as_throttling(lab, groups, runtime):
    parent = groups(CpuGroup)
    if parent.is_unified:
        parent.write("cgroup.subtree_control", "+cpu")
    target = lab.start(runtime, "Busy", **groups(CpuGroup, parent).inside)
    assert lab.record_cpu(target, 0.2, root=True).summary["cgroup_throttled"] == 0
    parent.limit(0.05)
    summary = lab.record_cpu(target, 0.1, root=True).summary
    counted = parent.number("cpu.stat", "nr_throttled")
    assert summary["cgroup_periods"] / 2 < summary["cgroup_throttled"] <= counted
