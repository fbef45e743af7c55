"""`dnprof trace` takes dotnet-trace's options, and writes what TraceEvent and dotnet-trace read."""
import json
import os
import pty
import re
import shlex
import shutil
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest

from harness import procfs
from harness.lab import AS_NOBODY, dnprof_command, staged_project, workload_command
from harness.process import wait_until
from harness.tools import oracle, peer
from test_errors import ABSENT, assert_fails
from test_ps import needs_namespaces

pytestmark = pytest.mark.ci_runtimes(10, 11)

RUNTIME = "Microsoft-Windows-DotNETRuntime"
RUNDOWN = "  in the rundown"
TICKS = ("--providers", "Test-Ticks:*:4")
QUICK = ("--rundown:false", "-o", "a.nettrace")
STOP_AT = ("--stopping-event-provider-name", "Test-Ticks", "--stopping-event-event-name", "Tick")


def table(text):
    """The counts on the screen, by provider and name."""
    rows = re.findall(r"^ *(\d+)  (\S+)  (\S+)$", text, re.MULTILINE)
    return {f"{provider}/{name}": int(count) for count, provider, name in rows}


def totals(text):
    return tuple(map(int, re.search(r"(\d+) events, (\d+) lost", text).groups()))


def traceevent(path):
    return json.loads(subprocess.check_output([*oracle("counts"), path]))


def start(lab, *arguments, **options):
    process = lab.spawn(dnprof_command("trace", *arguments), **options)
    wait_until(lambda: re.search("tracing|waiting", process.stderr) or not process.alive, "a start")
    return process


def trace(lab, *arguments, status=0, **options):
    result = lab.dnprof("trace", *arguments, **options)
    assert result.returncode == status, result
    return result


def interrupt(process, status=0):
    process.popen.send_signal(signal.SIGINT)
    result = process.finish()
    assert result.returncode == status, result
    return result


def await_session_end(target):
    wait_until(lambda: not target.report()["enabled"], "the session's end")


def ports(lab):
    return list(lab.temporary.glob("dnprof-port-*"))


@pytest.mark.matrix
def test_default_trace_is_read_by_both_peers(lab, runtime):
    target = lab.start(runtime, "Busy")
    tracing = start(lab, "--process-id", target.pid, "--format", "Speedscope")
    target.await_cpu(0.2)
    result = interrupt(tracing)
    path, = lab.folder.glob("*.nettrace")
    assert re.fullmatch(r"dotnet_\d{8}_\d{6}", path.stem)
    ours = path.with_suffix(".speedscope.json")
    assert {stat.S_IMODE(one.stat().st_mode) for one in (path, ours)} == {0o600}
    assert all(word in result.stdout for word in (path.name, ours.name, "Work.Spin", RUNDOWN))
    assert "Workloads.Busy.Operate" in ours.read_text()
    assert totals(result.stdout) == (sum(traceevent(path)["counts"].values()), 0)
    converted = subprocess.check_output(
        [*peer("dotnet-trace"), "convert", path, "--format", "Speedscope", "-o", lab.folder / "b"])
    assert b"broken" not in converted
    assert "Workloads.Busy.Operate" in (lab.folder / "b.speedscope.json").read_text()


def test_received_and_lost_add_up_to_sent(lab, runtime):
    target = lab.start(runtime, "Ticks", 20000)
    tracing = start(lab, *TICKS, *QUICK, "--buffersize", 1, target.pid)
    tracing.popen.send_signal(signal.SIGSTOP)
    sent = target.report()["sent"]
    tracing.popen.send_signal(signal.SIGCONT)
    # The runtime writes one more event as the session ends, which needs room. Its thread that
    # empties the buffer wakes every 100 ms.
    time.sleep(0.3)
    wait_until(lambda: not procfs.has_running_thread(target.pid), "the buffer to be emptied")
    result = interrupt(tracing)
    received, lost = table(result.stdout)["Test-Ticks/Tick"], totals(result.stdout)[1]
    assert lost > 0 and received + lost == sent == 20000
    assert f"{lost} events were lost" in result.stderr
    theirs = traceevent(lab.folder / "a.nettrace")
    assert (theirs["counts"]["Test-Ticks/Tick"], theirs["lost"]) == (received, lost)
    assert str(lost) in lab.dnprof("events", "--stats", "a.nettrace").stdout.replace(",", "")


def test_keywords_levels_and_arguments_reach_the_provider(lab, runtime):
    target = lab.start(runtime, "Ticks")
    for spelling, detailed in (("2:Verbose", True), ("0x4:5", False), ("2:4", False)):
        result = trace(lab, "--providers", rf'Test-Ticks:{spelling}:a=1;b=\"x;y=z,w\"', *QUICK,
                       *STOP_AT, target.pid)
        assert ("Test-Ticks/Detail" in table(result.stdout)) == detailed
        assert RUNDOWN not in result.stdout
    assert target.report()["arguments"] == {"a": "1", "b": "x;y=z,w"}
    await_session_end(target)


@pytest.mark.parametrize("arguments, present, absent", [
    ("--clrevents GC+exception --clreventlevel informational", RUNDOWN, "Sample"),
    ("--profile gc-collect", "GC/Start", "Sample"),
    ("--profile gc-verbose,database --rundown false", "DiagnosticSource", RUNDOWN),
    ("--profile:cpu-sampling --buffersize:64 --rundown", "Ticks.Step", "no event"),
    ("--profile cpu-sampling --rundown --buffering-mode Drop", "Ticks.Step", "no event"),
    ("--profile gc-collect --rundown=true --clrevents jit", "--clrevents asks", "Sample"),
])
def test_profiles_and_runtime_events(lab, newest, arguments, present, absent):
    target = lab.start(newest, "Ticks")
    result = trace(lab, *arguments.split(), *TICKS, "--stopping-event-provider-name", RUNTIME,
                   "--stopping-event-event-name", "GC/Start", "--stopping-event-payload-filter",
                   "Depth:2,Reason:1", target.pid)
    assert present in result.stdout + result.stderr
    assert absent not in result.stdout + result.stderr


def test_custom_rundown_on_every_runtime(lab, runtime):
    target = lab.start(runtime, "Idle")
    result = lab.dnprof("collect", "--profile", "gc-collect", "--duration", "50ms", target.pid)
    assert result.returncode == 0
    assert totals(result.stdout)[0] < 20


def test_print_and_payload_filter(lab, newest):
    target = lab.start(newest, "Ticks")
    result = trace(lab, *TICKS, *QUICK, "--print", *STOP_AT, "--stopping-event-payload-filter",
                   "Number:30", target.pid)
    lines = [line for line in result.stdout.splitlines() if "Test-Ticks" in line]
    assert len(lines) == table(result.stderr)["Test-Ticks/Tick"] >= 30
    assert "tick" in lines[0] and "\033" not in result.stdout


def test_unreachable_stopping_event_and_silent_provider(lab, newest):
    target = lab.start(newest, "Ticks")
    tracing = start(lab, "--providers", "Test-Ticks:*:4,Misspelt", *QUICK, *STOP_AT,
                    "--stopping-event-payload-filter", "Numbr:3", target.pid)
    wait_until(lambda: "Number Text" in tracing.stderr, "the warning")
    assert "no event came from Misspelt" in interrupt(tracing).stderr


def test_trace_on_stdout_by_name(lab, newest):
    name = f"App{os.getpid()}"
    for ending in (".dll", ".runtimeconfig.json"):
        shutil.copy(staged_project("tests/workloads").with_suffix(ending),
                    lab.folder / f"{name}{ending}")
    target = lab.spawn(newest.command(lab.folder / f"{name}.dll", "Ticks"))
    assert target.read_line() == "ready"
    result = trace(lab, *TICKS, *STOP_AT, "--rundown:false", "-o", "-", "--name", name)
    assert result.stdout.startswith("Nettrace") and "Test-Ticks/Tick" in table(result.stderr)


def test_enter_stops_and_counts_are_live(lab, newest):
    target = lab.start(newest, "Ticks")
    master, slave = pty.openpty()
    os.fchmod(slave, 0o666)
    command = shlex.join(dnprof_command("trace", *TICKS, *QUICK, target.pid))
    tracing = lab.spawn(["bash", "-c", f"exec {command} <>{os.ttyname(slave)} 2>&0"],
                        env={"TERM": "xterm", "NO_COLOR": ""})
    screen = b""
    while not re.search(rb"B, [1-9]\d* events, 0 lost", screen):
        screen += os.read(master, 4096)
    os.write(master, b"\n")
    assert tracing.finish().returncode == 0
    os.close(master)
    os.close(slave)


def test_launched_command_is_traced_from_its_start(lab, runtime):
    command = workload_command(runtime, "Job", 7, *workload_command(runtime, "Job", 0))
    result = trace(lab, "--clrevents", "loader", "--print", "--show-child-io", "--", *command,
                   status=7)
    assert result.stdout.count("job done") == 2
    assert "System.Private.CoreLib" in result.stdout and "partial" not in result.stderr
    assert not list(lab.temporary.iterdir())


def test_ctrl_c_gives_a_whole_trace_and_then_ends_the_command(lab, newest):
    script = f"sleep 600 | {shlex.join(workload_command(newest, 'Ticks'))}"
    tracing = start(lab, *TICKS, "--", "sh", "-c", script)
    wait_until(lambda: next(lab.folder.iterdir()).stat().st_size > 2000, "events")
    os.killpg(tracing.pid, signal.SIGINT)
    result = tracing.finish()
    assert (result.returncode, "ready" in result.stdout) == (0, False)
    assert RUNDOWN in result.stdout
    wait_until(lambda: not ports(lab), "the command's processes to end")


def test_later_runtimes_start_after_dnprof_is_killed(lab, newest):
    job = shlex.join(workload_command(newest, "Job", 0))
    tracing = start(lab, *TICKS, "--show-child-io", "--", "sh", "-c", f"{job}; read x; {job}")
    assert tracing.read_line() == "job done"
    os.kill(tracing.pid, signal.SIGKILL)
    assert tracing.finish().stdout == "job done\n"
    wait_until(lambda: not ports(lab), "the port to go")


@pytest.mark.parametrize("resume", [(), ("--resume-runtime:false",)])
def test_reverse_port(lab, runtime, resume):
    port = lab.temporary / "port"
    tracing = start(lab, *TICKS, *QUICK, "--diagnostic-port", port, *resume)
    target = lab.spawn(workload_command(runtime, "Ticks", 5),
                       env={"DOTNET_DiagnosticPorts": str(port)})
    wait_until(lambda: "tracing Workloads" in tracing.stderr, "the session")
    if resume:
        threads = [[name.read_text() for name in Path(f"/proc/{one.pid}/task").glob("*/comm")]
                   for one in (lab.start(runtime, "Idle"), target)]
        assert [".NET Finalizer\n" in names for names in threads] == [True, False]
        target.kill()
        assert tracing.finish().returncode == 3
    else:
        assert target.read_line() == "ready"
        assert target.report()["sent"] == table(interrupt(tracing).stdout)["Test-Ticks/Tick"] == 5
        await_session_end(target)
    assert not port.exists()


@needs_namespaces
def test_a_runtime_at_the_port_starts_even_if_its_trace_is_refused(lab, newest):
    """From another PID namespace its memory limit cannot be seen."""
    port = lab.temporary / "port"
    tracing = lab.spawn(dnprof_command("trace", *TICKS, "--diagnostic-port", port), root=True,
                        wrapper=["unshare", "--pid", "--fork", "--mount-proc", *AS_NOBODY])
    lab.start(newest, "Ticks", env={"DOTNET_DiagnosticPorts": str(port)})
    refusal = tracing.finish()
    assert refusal.returncode == 1 and "--buffersize 32" in refusal.stderr, refusal


def test_port_to_connect_to(lab, newest):
    lab.start(newest, "Ticks")
    socket, = lab.temporary.glob("dotnet-diagnostic-*")
    result = trace(lab, *TICKS, *QUICK, *STOP_AT, "--dport", f"{socket},connect")
    assert "Test-Ticks/Tick" in table(result.stdout)


def test_target_that_is_killed_gives_a_partial_trace(lab, runtime):
    target = lab.start(runtime, "Ticks")
    tracing = start(lab, *TICKS, *QUICK, "--print", target.pid)
    while "Test-Ticks" not in tracing.read_line():
        pass
    target.kill()
    result = tracing.finish()
    assert (result.returncode, "partial: the process ended" in result.stderr) == (3, True)
    assert table(result.stderr)["Test-Ticks/Tick"] > 0
    assert lab.dnprof("events", "a.nettrace").returncode == 3


def test_target_that_exits_gives_a_whole_trace(lab, newest):
    target = lab.start(newest, "Ticks")
    tracing = start(lab, *TICKS, target.pid)
    target.finish()
    result = tracing.finish()
    assert (result.returncode, RUNDOWN in result.stdout) == (0, True)


@needs_namespaces
def test_full_disk(lab, newest):
    target = lab.start(newest, "Ticks", 2000)
    (lab.folder / "small").mkdir()
    command = shlex.join(dnprof_command("trace", *TICKS, "-o", "small/a.nettrace", target.pid))
    tracing = lab.spawn(["unshare", "-m", "sh", "-c", "mount -t tmpfs -o size=256k none small; "
                         f"{command}; status=$?; cp small/* .; exit $status"], root=True)
    wait_until(lambda: target.report()["sent"], "the session")
    result = tracing.finish()
    assert (result.returncode, "No space left" in result.stderr) == (3, True)
    kept = lab.dnprof("events", "a.nettrace", root=True)
    assert (kept.returncode, "Tick" in kept.stdout) == (3, True)
    await_session_end(target)


def test_session_ends_when_dnprof_is_killed(lab, runtime):
    target = lab.start(runtime, "Ticks")
    tracing = start(lab, *TICKS, target.pid)
    assert target.report()["enabled"]
    tracing.kill()
    await_session_end(target)


@pytest.mark.parametrize("arguments, word", [
    ("--providers A:xyz PID", "'xyz'"),
    ("--providers A:1:loud PID", "'loud'"),
    ("--providers , PID", "no provider"),
    ("--providers System.Diagnostics.Metrics,A:0:4:EventCounterIntervalSec=0.1 PID", "deadlock"),
    ("--profile fast PID", "'fast'"),
    ("--clrevents gc,jit PID", "with +"),
    ("--clrevents gc --clreventlevel high PID", "'high'"),
    ("--buffersize 0 PID", "megabytes"),
    ("--buffering-mode Block PID", "only Drop"),
    ("--format pdf PID", "Speedscope"),
    ("--format Speedscope -o - PID", "regular file"),
    ("--print -o - PID", "--print"),
    ("--rundown=maybe PID", "true or false"),
    ("--show-child-io PID", "needs a command"),
    ("--diagnostic-port a PID", "target of its own"),
    ("--diagnostic-port a,dial", "PATH,connect"),
    ("--stopping-event-event-name A PID", "provider-name"),
    ("--stopping-event-payload-filter A PID", "Field:Value"),
    ("--stopping-event-payload-filter A:1 PID", "event-name"),
])
def test_wrong_usage(lab, arguments, word):
    assert_fails(lab.dnprof("trace", *arguments.replace("PID", ABSENT).split()), 2, word)


@pytest.mark.parametrize("arguments, word", [
    (ABSENT, "no running process"),
    ("--dport missing,connect", "cannot connect to missing"),
    ("--dport missing/port", "cannot listen"),
    ("-- ./missing", "cannot run"),
    ("-- true", "no .NET runtime"),
    ("-o missing/a.nettrace -- true", "cannot write"),
])
def test_failure_leaves_nothing(lab, arguments, word):
    assert_fails(lab.dnprof("trace", *arguments.split()), 1, word)
    assert not [*lab.folder.iterdir(), *lab.temporary.iterdir()]
