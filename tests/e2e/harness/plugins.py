"""Plug-ins for tests: their masks as the header gives them, and what native/witness.c has heard."""
import json
import re
import shutil
from pathlib import Path
from typing import Any

from .lab import Lab, staged_native
from .process import Process
from .tools import TOP

MASKS = {name: int(value, 16) for name, value in re.findall(
    r"DNPROF_MASK_(\w+) UINT64_C\((\w+)\)", (TOP / "include/dnprof/plugin.h").read_text())}
# The EXCEPTIONS mask is safe where no thread collects while another throws.
UNSAFE = "--unsafe-exceptions"


def always_on(lab: Lab, *arguments: object) -> dict[str, str]:
    """The variables that `dnprof env ARGUMENTS` gives."""
    result = lab.dnprof("env", "--format", "json", "--dir", "libraries", *arguments)
    if result.returncode != 0:
        raise AssertionError(result.stderr)
    return dict(json.loads(result.stdout))


def plugin(lab: Lab, *arguments: object, status: int = 0, **options: Any) -> str:
    """Runs `dnprof plugin ARGUMENTS`, and returns what it says on stderr."""
    result = lab.dnprof("plugin", *arguments, **options)
    if result.returncode != status:
        raise AssertionError(f"dnprof gave {result.returncode}, not {status}: {result.stderr}")
    return result.stderr


def listed(lab: Lab, target: Process) -> dict[str, dict[str, Any]]:
    result = lab.dnprof("plugin", "list", "--format", "json", target.pid)
    if result.returncode != 0:
        raise AssertionError(result.stderr)
    return {one["name"]: one for one in json.loads(result.stdout)["plugins"]}


class Witness:
    """A copy of native/witness.c under a name of its own."""

    def __init__(self, lab: Lab, name: str, masks: str, *words: str):
        self.name = name
        self.masks = masks.split()
        self._log: Path = lab.folder / f"{name}.log"
        library = shutil.copy(staged_native("witness.so"), lab.folder / f"lib{name}.so")
        mask = sum(MASKS[one] for one in self.masks)
        self.option = f"{library}={','.join([str(self._log), hex(mask), *words])}"

    def heard(self, callback: str) -> list[str]:
        """The distinct details that came with it."""
        lines = (line.partition(" ") for line in self._log.read_text().splitlines())
        return list({details: None for name, _, details in lines if name == callback})

    @property
    def counts(self) -> dict[str, int]:
        """Of each callback that came; known once it has detached or shut down."""
        return {name: int(count) for name, count in map(str.split, self.heard("count"))}
