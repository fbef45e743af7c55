"""The agent in .NET 8 on glibc 2.17, the oldest that it is made for, from conda-forge."""
import platform
import shutil
import subprocess

import pytest

from harness import procfs
from harness.footprint import Footprint
from harness.lab import staged_project
from harness.tools import DOTNET, TOOLS, Runtime

LOADER = b"/lib64/ld-linux-x86-64.so.2"


@pytest.mark.soak
def test_attach_and_detach(lab, soak):
    if not (soak and shutil.which("micromamba") and platform.machine() == "x86_64"):
        pytest.skip("needs --soak, micromamba and x86-64")
    prefix = TOOLS / "glibc-2.17"
    libraries = prefix / "x86_64-conda-linux-gnu/sysroot/lib64"
    if not libraries.exists():
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge",
                        "--no-deps", "sysroot_linux-64=2.17", "libstdcxx=14", "libgcc=14"],
                       check=True, umask=0o022)
    # A `dotnet` whose loader is the one in its working folder.
    (lab.folder / "loader").symlink_to(libraries / "ld-linux-x86-64.so.2")
    dotnet = lab.folder / "dotnet"
    dotnet.write_bytes(DOTNET.read_bytes().replace(LOADER, b"./loader".ljust(len(LOADER), b"\0")))
    dotnet.chmod(0o755)
    for name in ("host", "shared"):
        (lab.folder / name).symlink_to(DOTNET.with_name(name))
    command = Runtime(8).command(staged_project("tests/workloads"), "Busy")
    target = lab.start_command(["env", f"LD_LIBRARY_PATH={libraries}:{prefix}/lib", dotnet,
                                *command[1:]])
    assert any(name.endswith("/libc-2.17.so") for name in procfs.mapped_files(target.pid))

    footprint = Footprint(target, lab.temporary)
    stacks = lab.record_cpu(target, 2).stacks
    assert stacks.share("Workloads.Busy.Operate") > 0.9 and stacks.whole_share > 0.95
    for verb in ("threads", "mem", "heap"):
        result = lab.dnprof(verb, target.pid)
        assert result.returncode == 0 and "dnprof:" not in result.stderr, result.stderr
    footprint.assert_restored()
