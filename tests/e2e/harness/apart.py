"""Namespaces in which `dnprof watch --all` finds only the processes of one test."""
from pathlib import Path

import pytest

from .lab import AS_NOBODY, Lab, can_make_namespaces, dnprof_command, staged_project
from .process import Process

needs_namespaces = pytest.mark.skipif(
    not can_make_namespaces(), reason="needs root with the right to make namespaces")


def spawn_apart(lab: Lab, *command: object) -> Process:
    """Its only child runs the command, as the first process of a PID namespace with a new /tmp."""
    kept = [Path(dnprof_command()[0]).parent, staged_project("tests/workloads").parents[1],
            lab.folder.parent]
    script = "".join(f"exec {3 + index}<{folder}; " for index, folder in enumerate(kept))
    script += "mount -t tmpfs none /tmp; " + "".join(
        f"mkdir -p {folder}; mount --no-canonicalize --bind /proc/self/fd/{3 + index} {folder}; "
        for index, folder in enumerate(kept))
    return lab.spawn(["unshare", "-mpf", "--mount-proc", "--kill-child", "sh", "-ec",
                      f'{script} exec "$@"', "sh", *AS_NOBODY, *command], root=True)
