"""dnprof ends a command that it launched, all of it, when the user ends the run, and only then."""
import os
import shlex
import signal

import pytest

from harness.applications import small_program_command
from harness.lab import dnprof_command, staged_native, workload_command
from harness.process import wait_until
from test_ps import needs_namespaces
from test_trace import ports

pytestmark = pytest.mark.matrix


@needs_namespaces
@pytest.mark.parametrize("words", ["trace -o small/a.nettrace --clrevents exception",
                                   "counters -o small/a.csv --refresh-interval 1"],
                         ids=["trace", "counters"])
def test_a_full_disk_ends_the_run_but_not_the_command(lab, newest, words):
    job = small_program_command(lab, newest, """
        for (var watch = System.Diagnostics.Stopwatch.StartNew(); watch.Elapsed.TotalSeconds < 7;) {
            try { throw new System.Exception(); } catch {}
            System.Threading.Thread.Sleep(5);
        }
        System.Console.WriteLine("job done");""")
    script = 'mkdir small; mount -t tmpfs -o size=8k none small; exec "$@"'
    result = lab.dnprof(*words.split(), "--show-child-io", "--", *job, root=True,
                        wrapper=["unshare", "-m", "sh", "-c", script, "-"])
    assert "No space left" in result.stderr and "job done" in result.stdout, result


@pytest.mark.parametrize("verb", ["trace", "counters"])
def test_a_duration_ends_the_application_under_a_script(lab, newest, verb):
    script = f"sleep 600 | {shlex.join(workload_command(newest, 'Ticks'))}"
    result = lab.dnprof(verb, "-d", 2, "--", "sh", "-c", script)
    assert "gets SIGTERM" in result.stderr, result
    wait_until(lambda: not ports(lab), "the command's processes to end")


def test_a_program_that_started_without_calls_is_not_killed(lab, newest):
    command = shlex.join(workload_command(newest, "Idle"))
    tracer = lab.spawn(dnprof_command("calls", "-m", "Idle", "--", "sh", "-c",
                                      f"kill -STOP $PPID; exec {command}"))
    assert tracer.read_line() == "ready"
    os.kill(tracer.pid, signal.SIGCONT)
    wait_until(lambda: "dnprof:" in tracer.stderr, "the failure")
    result = tracer.finish()
    assert result.returncode == 1 and "the command exited with status 0" in result.stderr, result


def test_the_port_stays_for_a_runtime_whose_environment_is_closed(lab, newest):
    parent = small_program_command(lab, newest, """
        System.Console.WriteLine("ready");
        System.Console.ReadLine();
        System.Threading.Thread.Sleep(1000);  // in which a helper that sees no heir leaves
        System.Diagnostics.Process.Start(args[0], args[1..]).WaitForExit();""")
    tracer = lab.spawn(dnprof_command(
        "trace", "--clrevents", "gc", "--show-child-io", "--", "env",
        f"LD_PRELOAD={staged_native('not_dumpable.so')}", *parent,
        *workload_command(newest, "Job", 0)))
    assert tracer.read_line() == "ready"
    tracer.popen.kill()
    tracer.popen.stdin.write(b"\n")
    assert tracer.read_line() == "job done"
    wait_until(lambda: not ports(lab), "the port to go")
