"""`dnprof record -- COMMAND` profiles a program from its start to its end."""
import signal
from pathlib import Path

import pytest

from harness.lab import staged_project, workload_command


def test_covers_code_that_runs_before_main(lab, runtime):
    profile = lab.record("--", *workload_command(runtime, "Job", 0),
                         env={"DOTNET_STARTUP_HOOKS": str(staged_project("tests/workloads"))})
    assert "job done" in profile.result.stdout
    assert not profile.summary["partial"]
    for frame, used_ns in (("StartupHook.Initialize", 100e6), ("Workloads.Job.Start", 300e6)):
        sampled_ns = profile.stacks.under(frame).total * profile.summary["period_ns"]
        assert 0.5 * used_ns < sampled_ns < 2 * used_ns, profile.stacks
    assert not list(lab.temporary.rglob("dnprof-*"))


def test_status_is_printed_and_passed_on_unless_that_is_turned_off(lab, newest):
    command = workload_command(newest, "Job", 77)
    result = lab.record("--", *command, status=77).result
    assert any("77" in line and "status" in line for line in result.stderr.splitlines())
    lab.record("--child-status=false", "--", *command, status=0)


def test_a_child_that_is_not_wanted_runs(lab, runtime):
    child = workload_command(runtime, "Job", 0)
    profile = lab.record("--no-children", "--", *workload_command(runtime, "Job", 0, *child))
    assert profile.result.stdout.count("job done") == 2
    assert [process["pid"] for process in profile.summary["processes"]] == [profile.summary["pid"]]
    assert not any("pid" in stack[0] for stack in profile.stacks.weights)


def test_ctrl_c_is_no_failure_of_the_command(lab, newest):
    recording = lab.start_recording("--", *workload_command(newest, "Busy"))
    assert recording.process.read_line() == "ready"
    recording.process.signal_group(signal.SIGINT)
    assert not recording.finish(status=0).summary["partial"]


@pytest.mark.parametrize("is_taken", [False, True])
def test_no_other_user_can_put_a_library_at_the_path_that_children_inherit(lab, newest, is_taken):
    uid = int(lab.run(["id", "-u"]).stdout)
    if is_taken:
        (lab.temporary / f"dnprof.{uid}").mkdir()
        (lab.temporary / f"dnprof.{uid}").chmod(0o777)
    script = 'echo "$CORECLR_NOTIFICATION_PROFILERS"; exec "$@"'
    profile = lab.record("--", "sh", "-c", script, "sh", *workload_command(newest, "Job", 0))
    library = Path(profile.result.stdout.split("=")[0])
    assert library.suffix == ".so" and not library.exists()
    folder = library.parent.lstat()
    assert (folder.st_uid, folder.st_mode & 0o022) == (uid, 0)
    assert library.is_relative_to(lab.temporary) != is_taken


@pytest.mark.parametrize("switch", ["0", "1"])
def test_other_profilers_stay_as_they_were_switched(lab, switch):
    result = lab.dnprof("record", "--", "sh", "-c", 'echo "$CORECLR_NOTIFICATION_PROFILERS"',
                        env={"CORECLR_ENABLE_NOTIFICATION_PROFILERS": switch,
                             "CORECLR_NOTIFICATION_PROFILERS": "other.so={0};"})
    assert "dnprof" in result.stdout and ("other.so" in result.stdout) == (switch == "1")


def test_a_missing_command_is_named(lab):
    result = lab.dnprof("record", "--", "./no-such-program")
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert "no-such-program" in result.stderr
