"""`dnprof attach`, with the COM profiler in native/late.c."""
import os
import shutil
import subprocess

import pytest

from harness import procfs
from harness.lab import IS_ROOT, staged_native
from harness.process import wait_until

CLSID = "{1a7e0123-4567-89ab-cdef-0123456789ab}"


def attach(lab, target, *arguments, clsid=CLSID, path=None, **options):
    return lab.dnprof("attach", "--clsid", clsid, "--path", path or staged_native("late.so"),
                      *arguments, target.pid, **options)


def assert_refused(result, *words, status=1):
    assert (result.returncode, result.stdout) == (status, "")
    assert result.stderr.count("\n") == 1
    assert all(word in result.stderr for word in words), result.stderr


def test_each_refusal_then_an_attach_then_a_recording(lab, runtime, frameless):
    target = lab.start(runtime, "Busy")
    assert_refused(attach(lab, target, path="/none.so"), "/none.so", "no such file", "0x8007007e")
    assert_refused(attach(lab, target, path=frameless), "DllGetClassObject", "0x8007007f")
    assert_refused(attach(lab, target, clsid=CLSID.replace("ab}", "ac}")), "check the CLSID")
    assert target.stderr == ""
    assert_refused(attach(lab, target, "--client-data", "decline"), "declined", "client data")
    assert_refused(attach(lab, target, "--client-data", "not-late"), "load it at start-up")
    assert_refused(attach(lab, target, "--client-data", "own-code"), "its log", "0x80041234")

    assert attach(lab, target, "--client-data", "detach").returncode == 0
    wait_until(lambda: not any("late.so" in name for name in procfs.mapped_files(target.pid)),
               "the profiler to detach")
    shutil.copy(staged_native("late.so"), lab.folder / "größe.so")
    result = attach(lab, target, "--client-data", "é=1 b", clsid=CLSID[1:-1].upper(),
                    path="größe.so")
    assert (result.returncode, result.stderr) == (0, "")
    assert f"({target.pid})" in result.stdout
    assert target.stderr.endswith("late: 6 bytes: é=1 b\nlate: attached\n")
    assert_refused(attach(lab, target), "no free profiler slot", "0x8013136a")

    assert "Workloads.Busy.Operate" in lab.record_cpu(target, 0.1).stacks.frames
    assert target.finish().returncode == 0


def test_waits_its_turn_behind_the_agent(lab, runtime):
    target = lab.start(runtime, "Idle")
    recording = lab.start_sampling(target)
    assert_refused(attach(lab, target), "dnprof's agent is loaded")
    assert target.stderr == ""
    recording.process.popen.terminate()
    recording.process.finish()
    wait_until(lambda: not list(lab.temporary.glob("dnprof-*-socket")), "the agent to leave")
    assert attach(lab, target).returncode == 0
    assert target.stderr == "late: 0 bytes: \nlate: attached\n"
    assert target.finish().returncode == 0


def test_bad_arguments_and_files_then_a_time_out(lab, newest):
    target = lab.start(newest, "Idle")
    assert_refused(lab.dnprof("attach", "--clsid", CLSID, target.pid), "--path", status=2)
    for clsid in ("{", CLSID[:-1], CLSID[1:], CLSID[:20], CLSID.replace("a", "g")):
        assert_refused(attach(lab, target, clsid=clsid), "is not a CLSID", status=2)
    assert_refused(attach(lab, target, "--client-data", "x" * 50000), "client data", status=2)
    os.mkfifo(lab.folder / "pipe.so")
    assert_refused(attach(lab, target, path="pipe.so"), "not a regular file")
    library = staged_native("late.so").read_bytes()
    for contents, mode, cause in ((library[:5000], 0o755, "cut short"),
                                  (b"MZ" + bytes(200), 0o755, "not a shared library"),
                                  (library, 0, "can read it")):
        (lab.folder / "bad.so").write_bytes(contents)
        (lab.folder / "bad.so").chmod(mode)
        assert_refused(attach(lab, target, path="bad.so"), cause)
    assert target.stderr == ""
    assert_refused(attach(lab, target, "--client-data", "wait", "--timeout", "1ms"), "may load")
    (lab.folder / "go").touch()
    wait_until(lambda: "attached" in target.stderr, "the profiler to load")
    assert target.finish().returncode == 0


def test_honours_the_switch_that_forbids_profilers(lab, newest):
    target = lab.start(newest, "Idle", env={"DOTNET_EnableDiagnostics_Profiler": "0"})
    assert_refused(attach(lab, target), "DOTNET_EnableDiagnostics_Profiler=0")
    assert target.finish().stderr == ""


def test_the_path_is_the_targets(lab, newest):
    if not IS_ROOT or subprocess.run(["unshare", "-m", "true"]).returncode != 0:
        pytest.skip("needs root with the right to make namespaces")
    (lab.folder / "own").mkdir()
    late = staged_native("late.so")
    shutil.copy(late, lab.folder / "own/outside.so")
    script = f'mount -t tmpfs none own; cp {late} own/inside.so; exec "$@"'
    target = lab.start(newest, "Idle", root=True,
                       wrapper=["unshare", "-m", "sh", "-ec", script, "sh"])
    assert_refused(attach(lab, target, path="own/outside.so", root=True), "into its container")
    assert attach(lab, target, path="own/inside.so", root=True).returncode == 0
