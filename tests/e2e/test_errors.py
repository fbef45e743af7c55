"""Bad input gets one line that names the cause, the right exit code, and no lost file."""
import os
from pathlib import Path

import pytest

from harness import procfs


def assert_fails(result, status, *words):
    assert (result.returncode, result.stdout) == (status, ""), result
    assert len(result.stderr.splitlines()) == 1, result
    assert all(str(word) in result.stderr for word in ("dnprof: ", *words)), result


# No process has this pid: it is above the kernel's limit.
ABSENT = "4194305"


@pytest.mark.parametrize("arguments, word", [
    ("frobnicate", "unknown verb 'frobnicate'"),
    ("help frobnicate", "unknown verb 'frobnicate'"),
    ("--frobnicate", "unknown option '--frobnicate'"),
    ("ps -x", "unknown option '-x'"),
    ("ps extra", "'extra'"),
    ("ps --format html", "'html'"),
    ("record -d", "-d needs a value"),
    ("record -d 00:30 PID", "hh:mm:ss"),
    ("record -d soon PID", "'soon'"),
    ("record -i 1 PID", "4ms"),
    ("record -e cpu,heat PID", "unknown kind 'heat'"),
    ("record -e cpu,heat PID", "'heat'"),
    ("record --engine steam PID", "'steam'"),
    ("record --format pdf PID", "collapsed"),
    ("record -o profile.pdf PID", "profile.pdf"),
    ("record -o a.html -o ./a.html PID", "two outputs"),
    ("record -o - -o /dev/stdout PID", "two outputs"),
    ("record -o a.html -o b.html --format json PID", "no output"),
    ("record -p name", "not a pid"),
    ("record -p PID PID", "more than one target"),
    ("record PID -- true", "more than one target"),
    ("record dotnet app.dll", "put -- before"),
    ("record --", "no command"),
    ("record --child-status PID", "--child-status"),
    ("-d 1 Workloads", "must be a pid"),
    ("-d 1", "must be a pid"),
    ("report", "no recording"),
    ("report a.nettrace -o b.nettrace", "dnprof record"),
])
def test_wrong_usage(lab, arguments, word):
    assert_fails(lab.dnprof(*arguments.replace("PID", ABSENT).split()), 2, word)
    assert not list(lab.folder.iterdir())


def test_process_that_is_gone(lab):
    assert_fails(lab.dnprof(ABSENT), 1, f"no running process {ABSENT}")
    assert_fails(lab.dnprof("9" * 30), 1, "too large")
    zombie = lab.spawn(["true"])
    os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
    assert_fails(lab.dnprof(zombie.pid), 1, f"no running process {zombie.pid}")


def test_process_that_is_not_dotnet(lab):
    process = lab.spawn(["sleep", "600"])
    assert_fails(lab.dnprof(process.pid), 1, process.pid, "sleep", "not a .NET process")


def test_thread_in_place_of_its_process(lab, newest):
    target = lab.start(newest, "Idle")
    thread = next(task.name for task in Path(f"/proc/{target.pid}/task").iterdir()
                  if "Finalizer" in (task / "comm").read_text())
    assert_fails(lab.dnprof(thread), 1, "is a thread", target.pid)


def test_name_that_matches_nothing(lab):
    assert_fails(lab.dnprof("record", "No.Such.App"), 1, "No.Such.App", "dnprof ps")


@pytest.mark.parametrize("output, cause", [
    ("missing/a.html", "No such file"),
    ("closed/a.nettrace", "Permission denied"),
    ("folder.html", "Is a directory"),
    ("kept.html", "Permission denied"),
])
def test_unwritable_output_is_found_before_recording(lab, newest, output, cause):
    target = lab.start(newest, "Idle")
    (lab.folder / "closed").mkdir(0o555)
    (lab.folder / "folder.html").mkdir()
    (lab.folder / "kept.html").touch(0o444)
    assert_fails(lab.dnprof("-d", "1h", "-o", output, target.pid), 1, output, cause)
    assert not procfs.timers(target.pid)


def test_unwritable_working_folder(lab, newest):
    target = lab.start(newest, "Idle")
    lab.folder.chmod(0o555)
    assert_fails(lab.dnprof("-d", "1h", target.pid), 1, "working folder", "-o")


def test_failed_run_keeps_older_files(lab):
    lab.run(["sh", "-c", "echo old > a.html; echo old > a.nettrace"])
    result = lab.dnprof("record", "-o", "a.html", "-o", "a.nettrace", "--", "./no-such-program")
    assert result.returncode == 1
    assert {path.name: path.read_text() for path in lab.folder.iterdir()} == {
        "a.html": "old\n", "a.nettrace": "old\n"}


def test_idle_target(lab, newest):
    target = lab.start(newest, "Idle", env={"DOTNET_TieredCompilation": "0"})
    target.report()
    assert_fails(lab.dnprof("-d", "300ms", "-o", "a.html", target.pid), 1, "used no CPU", "-e wall")
    assert not list(lab.folder.iterdir())


def test_report_of_what_is_no_recording(lab):
    assert_fails(lab.dnprof("report", "missing.nettrace"), 1, "missing.nettrace")
    (lab.folder / "text.nettrace").write_text("This is not a recording, whatever its name says.")
    assert_fails(lab.dnprof("report", "text.nettrace"), 1, "text.nettrace")
