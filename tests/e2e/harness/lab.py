"""A scratch folder and the processes started in it, which all end with it."""
import atexit
import functools
import itertools
import json
import os
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence

from . import procfs
from .process import Process, Result, wait_until
from .stacks import Stacks
from .tools import BUILD, Runtime, build_native, build_project

NOBODY = 65534
IS_ROOT = os.geteuid() == 0
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


@functools.cache
def can_make_namespaces() -> bool:
    return IS_ROOT and subprocess.run(["unshare", "-mpf", "true"]).returncode == 0


@functools.cache
def staged(original: Path) -> Path:
    """A copy of a file or folder that any user can read, which a checkout under /root is not."""
    folder = Path(tempfile.mkdtemp(prefix="stage-"))
    atexit.register(shutil.rmtree, folder)
    copy = folder / original.name
    if original.is_dir():
        shutil.copytree(original, copy)
    else:
        shutil.copy(original, copy)
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755)
    return copy


def staged_project(folder: str) -> Path:
    assembly = build_project(folder)
    return staged(assembly.parent) / assembly.name


def staged_native(name: str) -> Path:
    return staged(build_native(name))


def workload_command(runtime: Runtime, scenario: str, *arguments: object) -> list[str]:
    return runtime.command(staged_project("tests/workloads"), scenario, *arguments)


def dnprof_command(*arguments: object) -> list[str]:
    return [str(part) for part in (staged(BUILD / "dnprof"), *arguments)]


@dataclass(frozen=True)
class Profile:
    result: Result
    stacks: Stacks
    summary: dict[str, Any]  # the .json output


@dataclass(frozen=True)
class Recording:
    """A dnprof that is still running."""
    process: Process
    collapsed: Path
    summary: Path

    def finish(self, status: int = 0) -> Profile:
        result = self.process.finish()
        if result.returncode != status:
            raise AssertionError(f"dnprof gave {result.returncode}, not {status}: {result.stderr}")
        return Profile(result, Stacks.parse(self.collapsed.read_text()),
                       json.loads(self.summary.read_text()))

    def interrupt(self, how: signal.Signals = signal.SIGINT) -> Profile:
        self.process.popen.send_signal(how)
        return self.finish()


class Lab:
    """Under root, everything runs as nobody unless `root=True` is given.

    `folder` is the working directory of all its processes, and `temporary` their TMPDIR.
    """

    def __init__(self) -> None:
        # Short, because the runtime's socket path must fit in 108 bytes.
        self._top = Path(tempfile.mkdtemp(prefix="lab-", dir="/tmp"))
        self._top.chmod(0o755)
        self.folder = self._top / "work"
        self.temporary = self._top / "tmp"
        for folder in (self.folder, self.temporary):
            folder.mkdir()
            folder.chmod(0o1777)
        self._processes: list[Process] = []
        self._serial = itertools.count()

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        # pytest shows this with a failure, which may only be that dnprof found its target gone.
        for process in self._processes:
            if not process.alive and process.popen.returncode != 0 and not process.is_closed:
                print(f"{process.command} ended with status {process.popen.returncode}:",
                      process.stderr[-2000:])
        self.end_processes()
        shutil.rmtree(self._top)

    def end_processes(self) -> None:
        while self._processes:
            self._processes.pop().close()

    def spawn(self, command: Sequence[object], *, root: bool = False,
              wrapper: Sequence[object] = (), env: Optional[Mapping[str, str]] = None) -> Process:
        words = [str(part) for part in (*wrapper, *command)]
        if IS_ROOT and not root:
            words = [*AS_NOBODY, *words]
        environment = {**os.environ, "TMPDIR": str(self.temporary), "HOME": str(self.temporary)}
        self._processes.append(Process(words, self.folder, {**environment, **(env or {})}))
        return self._processes[-1]

    def run(self, command: Sequence[object], **options: Any) -> Result:
        process = self.spawn(command, **options)
        result = process.finish()
        process.close()
        return result

    def start(self, runtime: Runtime, scenario: str, *arguments: object, **options: Any) -> Process:
        """Starts tests/workloads/Scenarios/SCENARIO.cs and waits until it is ready."""
        return self.start_command(workload_command(runtime, scenario, *arguments), **options)

    def start_command(self, command: Sequence[object], **options: Any) -> Process:
        """The same for a workload that is started in another way."""
        process = self.spawn(command, **options)
        greeting = process.read_line()
        if greeting != "ready":
            raise AssertionError(f"{command} said {greeting!r}")
        return process

    def dnprof(self, *arguments: object, **options: Any) -> Result:
        return self.run(dnprof_command(*arguments), **options)

    def start_recording(self, *arguments: object, **options: Any) -> Recording:
        """Starts `dnprof record ARGUMENTS`, with a collapsed and a JSON output added."""
        stem = self.folder / f"profile{next(self._serial)}"
        collapsed, summary = stem.with_suffix(".collapsed"), stem.with_suffix(".json")
        command = dnprof_command("record", "-o", collapsed, "-o", summary, *arguments)
        return Recording(self.spawn(command, **options), collapsed, summary)

    def record(self, *arguments: object, status: int = 0, **options: Any) -> Profile:
        return self.start_recording(*arguments, **options).finish(status)

    def start_sampling(self, target: Process, *arguments: object, **options: Any) -> Recording:
        """Starts a recording that outlasts any test, and waits until the target has its timers."""
        recording = self.start_recording("-d", "10h", *arguments, target.pid, **options)
        wait_until(lambda: procfs.timers(target.pid) or not recording.process.alive, "timers")
        if not recording.process.alive:
            raise AssertionError(f"dnprof ended early: {recording.process.stderr}")
        return recording

    def start_collecting(self, target: Process, trace: Path, *arguments: object) -> Process:
        """The same for any kinds: it waits until the recording is being written to `trace`."""
        recorder = self.spawn(dnprof_command("record", "-d", "10h", "-o", trace, *arguments,
                                             target.pid))
        wait_until(lambda: trace.exists() or not recorder.alive, "the recording to start")
        if not recorder.alive:
            raise AssertionError(f"dnprof ended early: {recorder.stderr}")
        return recorder

    def record_cpu(self, target: Process, seconds: float, *arguments: object,
                   **options: Any) -> Profile:
        """Records for `seconds` of the target's CPU time: as many samples on a busy machine."""
        recording = self.start_sampling(target, *arguments, **options)
        target.await_cpu(seconds)
        return recording.interrupt()


def renamed_command(lab: Lab, runtime: Runtime, name: str, *arguments: object) -> list[str]:
    """The command of a workload whose name no other process on the machine has."""
    original = staged_project("tests/workloads")
    folder = lab.temporary / name
    shutil.copytree(original.parent, folder)
    for suffix in (".dll", ".runtimeconfig.json"):
        shutil.copy(original.with_suffix(suffix), folder / (name + suffix))
    return runtime.command(folder / f"{name}.dll", *arguments)
