"""All that a profiler could leave behind in a workload, for comparing before and after."""
import contextlib
import time
from pathlib import Path
from typing import Any

from . import procfs
from .process import Process, wait_until


class Footprint:
    """Remembers the target's state at the time when it is made."""

    def __init__(self, target: Process, temporary: Path):
        self._target = target
        self._temporary = temporary
        target.report()  # the first answer loads libraries and installs the console's handlers
        self._before = self._look()
        # A thread that is starting holds a pipe for a moment.
        for _ in range(20):
            time.sleep(0.005)
            self._before["descriptors"] &= self._look()["descriptors"]

    def _look(self) -> dict[str, set[Any]]:
        pid = self._target.pid
        return {
            "handlers": set(self._target.report("signals")),
            "caught signals": {procfs.status(pid, "SigCgt")},
            "ignored signals": {procfs.status(pid, "SigIgn")},
            "timers": set(procfs.timers(pid).splitlines()),
            # The runtime keeps an assembly open from the time when it first needs it.
            "descriptors": {one for one in procfs.descriptors(pid) if not one[1].endswith(".dll")},
            "mappings": {name for name in procfs.mapped_files(pid)
                         if Path(name).name.removeprefix("memfd:").startswith("dnprof")},
            "files": {path.name for path in self._temporary.rglob("dnprof-*")},
        }

    def changes(self) -> dict[str, set[Any]]:
        now = self._look()
        return {kind: now[kind] ^ old for kind, old in self._before.items() if now[kind] != old}

    def assert_restored(self, *ignored: str) -> None:
        """Waits for the state to be as it was, but for the kinds named."""
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: self.changes().keys() <= set(ignored), "the agent to leave")
            return
        raise AssertionError(f"the target is not as it was: {self.changes()}")
