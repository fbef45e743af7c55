"""The ways in which a target is deployed. Each function starts one, and needs root."""
import os
import socket
from dataclasses import replace
from pathlib import Path
from typing import Any, Sequence

from harness import procfs
from harness.lab import AS_NOBODY, NOBODY, Lab, staged_native, staged_project
from harness.portable import native_aot, portable_command, single_file
from harness.tools import DOTNET, Runtime

from .verbs import Scene

OWN_PIDS = ["--pid", "--fork", "--mount-proc"]
DOCKER_CAPABILITIES = ("chown dac_override fowner fsetid kill setgid setuid setpcap net_raw mknod "
                       "net_bind_service sys_chroot audit_write setfcap")


def after(script: str, *namespaces: str) -> list[str]:
    """A prefix that runs a command after a shell script, with mounts of its own."""
    return ["unshare", "--mount", *namespaces, "sh", "-ec", f'{script}; exec "$@"', "sh"]


def start(lab: Lab, command: Sequence[object], viewer: Any = None, is_outside: bool = False,
          **options: Any) -> Scene:
    target = lab.spawn(command, **options)
    assert target.read_line() == "ready"
    pid, = procfs.children(target.pid) or [target.pid]
    return Scene(lab, target, pid, viewer or {}, is_outside)


def start_after(lab: Lab, runtime: Runtime, script: str, *namespaces: str, **options: Any) -> Scene:
    return start(lab, [*after(script, *namespaces), *AS_NOBODY, *portable_command(runtime)],
                 root=True, **options)


def plain(lab: Lab, runtime: Runtime) -> Scene:
    return start(lab, portable_command(runtime))


def container(lab: Lab, runtime: Runtime) -> Scene:
    """Pid 1, as its neighbour is, in a root with no shell and no HOME. Root looks from the host."""
    start_after(lab, runtime, "true", *OWN_PIDS)
    root = lab.temporary / "root"
    root.mkdir()
    mounts = {"/dotnet": DOTNET.parent, "/app": staged_project("tests/portable").parent,
              **{name: Path(name) for name in ("/lib", "/lib64", "/proc", "/dev", str(lab.folder))
                 if Path(name).exists()}}
    script = "; ".join([f"mount -t tmpfs -o mode=755 none {root}", f"mkdir -m 1777 {root}/tmp",
                        *(f"mkdir -p {root}{place}; mount --rbind {source} {root}{place}"
                          for place, source in mounts.items())])
    enter = ["env", "-i", "unshare", f"--root={root}", f"--wd={lab.folder}", "--setuid=1234",
             "--setgid=1234"]
    command = ["/dotnet/dotnet", "--fx-version", runtime.version, "/app/Portable.dll"]
    return start(lab, [*after(script, *OWN_PIDS), *enter, *command], {"root": True}, root=True)


def rootless(lab: Lab, runtime: Runtime, viewer: Any = None) -> Scene:
    """Root of a user namespace, with a private /tmp. Its owner looks from outside."""
    prefix = after(f"mount -t tmpfs none {lab.temporary}", "--map-root-user", *OWN_PIDS)
    return start(lab, [*prefix, *portable_command(runtime)], viewer)


def remapped(lab: Lab, runtime: Runtime) -> Scene:
    """The same, but the host's root looks, who has no uid in there."""
    return rootless(lab, runtime, {"root": True})


def sidecar_options(lab: Lab, *namespaces: str, user: Sequence[str] = AS_NOBODY) -> Any:
    """It has none of the target's files, and the shared folder at another path."""
    shared = lab.folder / "shared"
    shared.mkdir()
    hidden = (lab.temporary, DOTNET.parent, staged_project("tests/portable").parent)
    script = "; ".join([f"mount --bind {lab.temporary} {shared}",
                        *(f"mount -t tmpfs -o ro none {folder}" for folder in hidden)])
    return {"root": True, "wrapper": [*after(script, *namespaces), *user],
            "env": {"TMPDIR": str(shared)}}


def sidecar(lab: Lab, runtime: Runtime, script: str = "true") -> Scene:
    """Shares the temp folder alone, in which an earlier pid 1 has left its socket."""
    path = lab.temporary / "dotnet-diagnostic-1-99999999999-socket"
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    os.chown(path, NOBODY, NOBODY)
    return start_after(lab, runtime, script, *OWN_PIDS, viewer=sidecar_options(lab, *OWN_PIDS),
                       is_outside=True)


def sidecar_noexec(lab: Lab, runtime: Runtime) -> Scene:
    scene = sidecar(lab, runtime, f"mount --bind -o noexec {lab.temporary} {lab.temporary}")
    return replace(scene, shows_limit=False)


def confined_options(lab: Lab) -> Any:
    kept = ",".join(f"+{name}" for name in DOCKER_CAPABILITIES.split())
    return sidecar_options(lab, user=["setpriv", f"--bounding-set=-all,{kept}",
                                      str(staged_native("confine"))])


def confined(lab: Lab, runtime: Runtime) -> Scene:
    """A pod that shares its PID namespace, under Docker's defaults: root lacks CAP_SYS_PTRACE."""
    return start(lab, [staged_native("confine"), *portable_command(runtime)], confined_options(lab))


def noexec(lab: Lab, runtime: Runtime) -> Scene:
    return start_after(lab, runtime, f"mount -t tmpfs -o noexec none {lab.temporary}")


def read_only(lab: Lab, runtime: Runtime) -> Scene:
    return start_after(lab, runtime, f"mount -t tmpfs -o ro none {lab.temporary}")


def stranger(lab: Lab, runtime: Runtime) -> Scene:
    return start(lab, portable_command(runtime), root=True)


def no_diagnostics(lab: Lab, runtime: Runtime) -> Scene:
    return start(lab, portable_command(runtime), env={"DOTNET_EnableDiagnostics": "0"})


def no_profiler(lab: Lab, runtime: Runtime) -> Scene:
    return start(lab, portable_command(runtime), env={"COMPlus_EnableDiagnostics_Profiler": "0"})


def one_file(lab: Lab, _: Runtime) -> Scene:
    return start(lab, [single_file()])


def one_file_sidecar(lab: Lab, _: Runtime) -> Scene:
    return start(lab, [*after("true", *OWN_PIDS), *AS_NOBODY, single_file()],
                 sidecar_options(lab, *OWN_PIDS), True, root=True)


def native(lab: Lab, _: Runtime) -> Scene:
    return start(lab, [native_aot()])


def native_sidecar(lab: Lab, _: Runtime) -> Scene:
    scene = start(lab, [*after("true", *OWN_PIDS), *AS_NOBODY, native_aot()],
                  sidecar_options(lab, *OWN_PIDS), True, root=True)
    return replace(scene, shows_limit=False)
