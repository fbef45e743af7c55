"""`dnprof record -- COMMAND` profiles a program from its start to its end."""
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


def test_status_is_printed_and_passed_on_when_asked(lab, newest):
    command = workload_command(newest, "Job", 77)
    result = lab.record("--", *command).result
    assert any("77" in line and "status" in line for line in result.stderr.splitlines())
    lab.record("--child-status", "--", *command, status=77)


def test_a_dotnet_child_of_the_command_runs(lab, runtime):
    child = workload_command(runtime, "Job", 0)
    profile = lab.record("--", *workload_command(runtime, "Job", 0, *child))
    assert profile.result.stdout.count("job done") == 2


def test_a_missing_command_is_named(lab):
    result = lab.dnprof("record", "--", "./no-such-program")
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert "no-such-program" in result.stderr
