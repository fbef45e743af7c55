"""`dnprof diagnose` finds nothing in programs that others wrote, idle or moderately loaded."""
import contextlib
import os
import re
import shlex
import threading
import urllib.request
import uuid
from pathlib import Path

import pytest

from harness import procfs
from harness.applications import compiler, compiler_command, web_command
from harness.lab import staged
from harness.process import wait_until
from harness.service import Service
from harness.tools import Runtime, peer_folder, sdk
from test_diagnose import diagnose, kinds
from test_dotnet_run import QUIET_SDK

pytestmark = [pytest.mark.soak_only, pytest.mark.quiet]

SECONDS = 8
SCRIPT = """'ready'; [Console]::ReadLine() > $null
while ($true) {
    Get-ChildItem $PSHOME | Select-Object -First 10 Name, Length | ConvertTo-Json > $null
    Start-Sleep -Milliseconds 100
}"""


def assert_healthy(lab, pid, seconds=SECONDS, **options):
    answer = diagnose(lab, pid, seconds=seconds, **options)
    assert kinds(answer) == [], answer["text"]
    assert {one["check"] for one in answer["skipped"]} <= {"requests"}
    return answer


@contextlib.contextmanager
def repeating(step, pause):
    done = threading.Event()

    def repeat():
        while not done.wait(pause):
            step()

    step()
    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize("major, template, path", [
    (8, "webapi", "/weatherforecast"),  # the SDK's other templates need .NET 10
    *((major, *site) for major in (10, 11) for site in (
        ("webapi", "/weatherforecast"), ("mvc", "/Home/Privacy"), ("webapp", "/"),
        ("blazor", "/counter")))])
def test_a_template_of_aspnetcore(lab, major, template, path):
    """It is built as ourselves, to find the packages as our own builds do."""
    env = {**QUIET_SDK, "HOME": os.environ["HOME"]}
    flags = ["--no-openapi"] if template == "webapi" else []
    for command in (["new", template, "-o", "Site", "--no-https", "--no-restore", *flags],
                    ["build", "Site", "-c", "Release", "-o", "out", "--disable-build-servers",
                     "-p:UseAppHost=false", "-p:NuGetAudit=false"]):
        result = lab.run([sdk(), *command], env=env, root=True)
        assert result.returncode == 0, result
        project = lab.folder / "Site" / "Site.csproj"
        project.write_text(project.read_text().replace("net10.0", f"net{min(major, 10)}.0"))
    site = lab.spawn(web_command(lab, Runtime(major), "out/Site.dll", "--urls",
                                 "http://127.0.0.1:0", "--contentRoot", lab.folder / "out"))
    while not (listening := re.search(r"listening on: (\S+)", site.read_line())):
        pass
    assert_healthy(lab, site.pid, 2)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with repeating(lambda: opener.open(listening[1] + path, timeout=10).read(), 0.01):
        assert "requests" in assert_healthy(lab, site.pid)["checked"]


@pytest.mark.parametrize("major", [10, 11])
def test_powershell(lab, major):
    shell = lab.start_command(
        Runtime(major).command(staged(peer_folder("PowerShell")) / "unix/pwsh.dll", "-NoProfile",
                               "-Command", SCRIPT),
        env={"POWERSHELL_UPDATECHECK": "Off", "POWERSHELL_TELEMETRY_OPTOUT": "1"})
    assert_healthy(lab, shell.pid, 2)
    shell.popen.stdin.write(b"\n")
    assert_healthy(lab, shell.pid)


def test_the_compiler_server(lab, runtime, request):
    """The older compiler sees a server only in its own session, and would start another."""
    pipe = f"dnprof-test-{uuid.uuid4().hex}"
    socket = Path("/tmp", pipe)  # whatever TMPDIR is
    request.addfinalizer(lambda: socket.unlink(missing_ok=True))
    server, client = (shlex.join(map(str, words)) for words in (
        runtime.command(compiler(runtime).with_name("VBCSCompiler.dll"), f"-pipename:{pipe}"),
        [*compiler_command(lab, runtime, 1), f"-shared:{pipe}"]))
    shell = lab.spawn(["sh", "-c", f"{server} >&2 & echo $!; "
                       f"while read line; do {client} </dev/null >&2; echo $?; done"])
    pid = int(shell.read_line())
    wait_until(socket.exists, "the server to listen")
    assert [shell.report(), shell.report()] == [0, 0], shell.stderr
    assert any("CodeAnalysis.CSharp.dll" in name for name in procfs.mapped_files(pid))
    assert_healthy(lab, pid, 2)
    with repeating(shell.report, 2):
        assert_healthy(lab, pid)


def test_dotnet_counters(lab, runtime):
    watched = lab.start(runtime, "Chores", "Rest")
    tool = lab.spawn(runtime.command(peer_folder("dotnet-counters") / "dotnet-counters.dll",
                                     "collect", "-p", watched.pid, "-o", "counters.csv"))
    while "Starting" not in tool.read_line():
        pass
    assert_healthy(lab, tool.pid)


def test_yarp(lab, runtime):
    proxy = Service(lab, runtime, downstream=True, features=["Proxy"])
    proxy.load(["/proxy/version", "/proxy/rates/20"], users=8, pause_ms=30)
    assert "requests" in assert_healthy(lab, proxy.pid)["checked"]
