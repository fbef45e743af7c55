"""The workloads as a self-contained application, on glibc or on a musl build of .NET 10."""
import functools
import hashlib
import json
import shutil
import subprocess
from pathlib import Path

from .lab import staged
from .tools import DOTNET, NATIVE, TOOLS, Runtime, build_native, build_project, peer_folder

# Where an apphost has room for the name of its assembly.
PLACEHOLDER = hashlib.sha256(b"foobar").hexdigest().encode()


def _assemble(name: str, apphost: Path, files: list[Path]) -> Path:
    """Lays the files out as `dotnet publish --self-contained` does, in a fraction of its time."""
    folder = NATIVE / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    assembly = build_project("tests/workloads")
    for file in (*files, assembly, assembly.with_suffix(".pdb")):
        if file.suffix not in (".json", ".xml"):
            (folder / file.name).symlink_to(file)
    (folder / assembly.stem).write_bytes(apphost.read_bytes().replace(
        PLACEHOLDER, assembly.name.encode().ljust(len(PLACEHOLDER), b"\0")))
    (folder / f"{assembly.stem}.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
        "includedFrameworks": [{"name": "Microsoft.NETCore.App", "version": "10.0.0"}],
        "configProperties": {"System.Globalization.Invariant": True}}}))
    return staged(folder) / assembly.stem


@functools.cache
def glibc_application() -> Path:
    return _assemble("glibc-app", max(TOOLS.glob("sdk-in-use/sdk/10.*/AppHostTemplate/apphost")), [
        *Runtime(10).folder.iterdir(), max(DOTNET.parent.glob("host/fxr/10.*/libhostfxr.so"))])


@functools.cache
def musl_application() -> Path:
    """Debian has no C++ runtime for musl, so glibc's serves, with native/musl_gaps.c."""
    pack = peer_folder("Microsoft.NETCore.App.Runtime.linux-musl-x64")
    host = peer_folder("Microsoft.NETCore.App.Host.linux-musl-x64")
    borrowed = [Path(subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip())
                for name in ("libstdc++.so.6", "libgcc_s.so.1")]
    gaps = shutil.copy(build_native("musl_gaps.so"), NATIVE / "ld-linux-x86-64.so.2")
    return _assemble("musl-app", host / "apphost",
                     [*pack.glob("native/*"), *pack.glob("lib/*/*"), *borrowed, gaps])


def musl_command(*arguments: object) -> list[object]:
    program = musl_application()
    return ["env", f"LD_LIBRARY_PATH={program.parent}", program, *arguments]
