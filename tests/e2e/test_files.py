"""No verb loses an older file, and what `record` and `watch` write holds no command line."""
import gzip
import json
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness.lab import dnprof_command, workload_command
from harness.process import wait_until
from harness.pyroscope import Pyroscope
from test_ps import needs_namespaces
from test_trace import traceevent
from test_watch import await_file, end, start_watch

OLDER = b"an older result"
SECRET = "Password=hunter2"
FORMATS = ("nettrace", "html", "json", "txt", "collapsed", "speedscope.json", "chromium.json",
           "pb.gz")
EVERY_OUTPUT = [word for extension in FORMATS for word in ("-o", f"a.{extension}")]
FORBID = {"DOTNET_EnableDiagnostics_Profiler": "0"}


def plant(lab, *names):
    for name in names:
        (lab.folder / name).write_bytes(OLDER)
        owner = lab.run(["id", "-u"]).stdout
        assert lab.run(["chown", owner.strip(), name], root=True).returncode == 0


def contents(lab):
    return {path.name: gzip.decompress(path.read_bytes()) if path.suffix == ".gz"
            else path.read_bytes() for path in lab.folder.iterdir()}


def holds(data, text):
    return text.encode() in data or text.encode("utf-16-le") in data


def take_outputs(lab):
    files = contents(lab)
    assert len(files) == len(FORMATS)
    for name in files:
        (lab.folder / name).unlink()
    return files


def assert_no_secret(lab):
    assert not [name for name, data in take_outputs(lab).items() if holds(data, SECRET)]


def test_a_recording_holds_no_command_line(lab, runtime):
    target = lab.start(runtime, "Busy", 0, SECRET, env={"CONNECTION": SECRET})
    control = lab.dnprof("trace", "-d", "100ms", "-o", "a.nettrace", target.pid)
    assert control.returncode == 0 and holds(contents(lab)["a.nettrace"], SECRET)
    assert lab.dnprof("--no-agent", "-d", "300ms", *EVERY_OUTPUT, target.pid).returncode == 0
    assert traceevent(lab.folder / "a.nettrace")["lost"] == 0
    assert lab.dnprof("report", "a.nettrace").stdout.startswith("Workloads ")
    assert_no_secret(lab)
    command = [*workload_command(runtime, "Job", 0), "true", SECRET]
    for environment, status in (({}, 0), (FORBID, 3)):
        result = lab.dnprof("record", "-e", "cpu,alloc,lock", *EVERY_OUTPUT, "--", *command,
                            env=environment)
        assert result.returncode == status, result.stderr
        assert_no_secret(lab)


def test_a_watch_writes_and_pushes_no_command_line(lab, newest):
    target = lab.start(newest, "Busy", 0, SECRET, env={"CONNECTION": SECRET})
    with Pyroscope().start() as server:
        watcher = start_watch(lab, "-e", "cpu,wall,alloc,exception", "--when", "rss>100G",
                              "--after", 0, "--push", server.url, "--push-interval", "1s",
                              *EVERY_OUTPUT, target.pid)
        server.await_accepted()
        watcher.popen.send_signal(signal.SIGUSR1)
        await_file(lab.folder / "a.pb.gz")
        end(watcher)
    assert not [one for one in server.requests if holds(one.body + one.plain, SECRET)]
    assert_no_secret(lab)


def test_every_format_says_that_thread_time_stands_in(lab, newest):
    target = lab.start(newest, "Busy", env=FORBID)
    assert lab.dnprof("-d", "300ms", *EVERY_OUTPUT, target.pid).returncode == 3
    assert lab.dnprof("report", "a.nettrace").returncode == 3
    for name, data in take_outputs(lab).items():
        assert holds(data, "thread time in place of CPU time"), name
    assert lab.dnprof("-e", "wall", "-d", "300ms", "-o", "-", target.pid).returncode == 0


@pytest.mark.parametrize("route", [(), ("--no-agent",)], ids=["agent", "eventpipe"])
def test_only_a_result_replaces_a_recording(lab, runtime, route):
    target = lab.start(runtime, "Busy")
    plant(lab, "a.nettrace", "a.json")
    arguments = (*route, "-d", "300ms", "-o", "a.nettrace", "-o", "a.json", target.pid)
    failed = lab.dnprof("-e", "lock", "--include", "Nothing", *arguments)
    assert failed.returncode == 1 and "wrote" not in failed.stdout
    assert contents(lab) == {"a.nettrace": OLDER, "a.json": OLDER}
    assert lab.dnprof(*arguments).returncode == 0
    assert len(contents(lab)) == 2 and OLDER not in contents(lab).values()


def test_a_diagnosis_without_a_recording_writes_none(lab, newest):
    target = lab.start(newest, "Idle", env=FORBID)
    plant(lab, "a.nettrace")
    named = lab.dnprof("diagnose", "-d", 1, "-o", "a.nettrace", target.pid, root=True)
    assert named.returncode == 1 and "no recording for a.nettrace" in named.stderr, named
    assert contents(lab) == {"a.nettrace": OLDER}
    assert lab.dnprof("diagnose", "-d", 1, target.pid, root=True).returncode == 3
    assert sorted(Path(name).suffix for name in contents(lab)) == [".html", ".nettrace"]


@pytest.mark.parametrize("verb", ["record", "trace"])
def test_killing_dnprof_leaves_both_recordings(lab, newest, verb):
    target = lab.start(newest, "Busy")
    plant(lab, "a.nettrace")
    recorder = lab.spawn(dnprof_command(verb, "-o", "a.nettrace", target.pid))
    newer = await_file(lab.folder / "a.nettrace.new")
    wait_until(lambda: newer.stat().st_size > 5000, "samples")
    recorder.kill()
    assert contents(lab)["a.nettrace"] == OLDER and newer.read_bytes().startswith(b"Nettrace")


@needs_namespaces
def test_a_file_that_is_mounted_by_itself_is_kept_too(lab, newest):
    target = lab.start(newest, "Busy")
    plant(lab, "a.nettrace")
    mounted = ["unshare", "-m", "sh", "-c", 'mount --bind a.nettrace a.nettrace; exec "$@"', "-"]
    arguments = ("-d", "300ms", "-o", "a.nettrace", target.pid)
    assert lab.dnprof("-e", "lock", *arguments, root=True, wrapper=mounted).returncode == 1
    assert contents(lab) == {"a.nettrace": OLDER}
    assert lab.dnprof(*arguments, root=True, wrapper=mounted).returncode == 0
    assert "Busy.Operate" in lab.dnprof("report", "a.nettrace").stdout


@pytest.mark.parametrize("verb, count", [(("heap",), 1), (("record", "-d", "300ms"), 2),
                                         (("trace", "-d", "100ms"), 1)],
                         ids=["heap", "record", "trace"])
def test_runs_in_the_same_second_get_names_of_their_own(lab, newest, verb, count):
    targets = [lab.start(newest, "Busy") for _ in range(3)]
    time.sleep(1 - time.time() % 1)
    runs = [lab.spawn(dnprof_command(*verb, target.pid)) for target in targets]
    results = [run.finish() for run in runs]
    assert [result.returncode for result in results] == [0, 0, 0], results
    assert len(contents(lab)) == count * len(targets)
    for target, result in zip(targets, results):
        names = result.stdout.rpartition("wrote ")[2].strip().split(", ")
        assert len({name.rpartition(".")[0] for name in names}) == 1
        assert json.loads(lab.dnprof("report", names[-1], "--format", "json").stdout)[
            "pid"] == target.pid


def test_a_second_watch_keeps_the_files_of_the_first(lab, newest):
    target = lab.start(newest, "Busy")
    names = ("1.json", "1.threads.txt", "1.dnheap")
    plant(lab, *names)
    watcher = start_watch(lab, "--after", 0, "--count", 1, "--then", "threads,heap",
                          "-o", "%n.json", target.pid)
    watcher.popen.send_signal(signal.SIGUSR1)
    assert watcher.finish().returncode == 0
    assert {name: data == OLDER for name, data in contents(lab).items()} == {
        **dict.fromkeys(names, True), **{name.replace("1", "1-2"): False for name in names}}


def test_the_name_of_another_tool_keeps_the_older_file(lab, newest):
    target = lab.start(newest, "Busy")
    plant(lab, "a.speedscope.json", "counter.csv", "counter.csv.old")
    for arguments in (("trace", "-d", "300ms", "-o", "a.nettrace", "--format", "speedscope"),
                      ("counters", "collect", "-d", "2s")):
        result = lab.dnprof(*arguments, target.pid)
        assert result.returncode == 0 and "is kept as" in result.stderr, result.stderr
    assert {name for name, data in contents(lab).items() if data == OLDER} == {
        "a.speedscope.json.old", "counter.csv.old", "counter.csv-2.old"}


@needs_namespaces
def test_a_trace_leaves_room_on_the_disk(lab, newest):
    target = lab.start(newest, "Busy", 50)
    script = 'mount -t tmpfs -o size=1m none .; cd "$PWD"; "$@"; df --output=avail .'
    result = lab.dnprof("trace", "-o", "a.nettrace", target.pid, root=True,
                        wrapper=["unshare", "-m", "sh", "-c", script, "-"])
    assert "No space left" in result.stderr and int(result.stdout.split()[-1]) >= 512


@needs_namespaces
@pytest.mark.parametrize("how", ["--no-report -o - >a.dnheap", "-o /dev/null --format json"],
                         ids=["stdout", "spool"])
def test_a_snapshot_leaves_room_on_the_disk(lab, newest, how):
    """It would fit, but not into half of the room."""
    target = lab.start(newest, "Busy", 50)
    assert lab.dnprof("heap", "--no-report", "-o", "whole.dnheap", target.pid).returncode == 0
    size = (lab.folder / "whole.dnheap").stat().st_size * 3 // 2
    script = f'mount -t tmpfs -o size={size} none .; cd "$PWD"; TMPDIR=$PWD "$@" {how}'
    result = lab.dnprof("heap", target.pid, root=True,
                        wrapper=["unshare", "-m", "sh", "-c", script, "-"])
    assert result.returncode == 1 and "No space left" in result.stderr, result


@needs_namespaces
@pytest.mark.parametrize("name, how, words", [
    ("a.html", "-o small/a.html", "No space left"),
    ("a.html", "--format html >small/a.html", "No space left"),
    ("a.sqlite", "-o b.sqlite", "disk is full")], ids=["file", "stdout", "temporary"])
def test_a_converted_file_leaves_room_on_the_disk(lab, newest, name, how, words):
    """It would fit, but not into half of the room."""
    target = lab.start(newest, "Busy", 50)
    assert lab.dnprof("heap", "-o", "a.dnheap", "-o", name, target.pid).returncode == 0
    size = (lab.folder / name).stat().st_size * 3 // 2
    script = f'mkdir small; mount -t tmpfs -o size={size} none small; TMPDIR=small "$@" {how}'
    result = lab.dnprof("report", "a.dnheap", root=True,
                        wrapper=["unshare", "-m", "sh", "-c", script, "-"])
    assert result.returncode == 1 and words in result.stderr, result


@needs_namespaces
def test_printed_events_leave_room_on_the_disk(lab, newest):
    target = lab.start(newest, "Busy", 50)
    script = 'mkdir -p small; mount -t tmpfs -o size=64k none small; "$@" >small/a.txt; ' \
             'status=$?; df --output=avail small; exit $status'
    for command in (("trace", "--print", "-d", 3, "-o", "a.nettrace", target.pid),
                    ("events", "a.nettrace")):
        result = lab.dnprof(*command, root=True, wrapper=["unshare", "-m", "sh", "-c", script, "-"])
        assert result.returncode == 1 and "No space left" in result.stderr, result
        assert int(result.stdout.split()[-1]) >= 32


@needs_namespaces
def test_a_watch_leaves_room_on_the_disk(lab, newest):
    target = lab.start(newest, "Busy", 50)
    script = 'mount -t tmpfs -o size=1m none .; cd "$PWD"; exec "$@"'
    watcher = start_watch(lab, "--last", 1, "--after", 0, "--cooldown", 0, "-o", "%n.html",
                          target.pid, root=True, wrapper=["unshare", "-m", "sh", "-c", script, "-"])
    folder = Path(f"/proc/{watcher.pid}/cwd")
    while "cannot write" not in watcher.stderr:
        count = len(list(folder.glob("*.html")))
        watcher.popen.send_signal(signal.SIGUSR1)
        wait_until(lambda: len(list(folder.glob("*.html"))) > count or
                   "cannot write" in watcher.stderr, "a page or a refusal")
    largest = max(page.stat().st_size for page in folder.glob("*.html"))
    assert shutil.disk_usage(folder).free > (512 << 10) - largest - 4096
    assert "nearly full" in end(watcher, 3).stderr
