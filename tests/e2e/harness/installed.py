"""dnprof as `make install` leaves it, and programs built against that outside the checkout."""
import atexit
import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from .tools import BUILD


def _run(*command: object, **variables: str) -> str:
    """Whatever it makes, any user can read."""
    return subprocess.run([str(part) for part in command], env={**os.environ, **variables},
                          check=True, stdout=subprocess.PIPE, text=True, umask=0o022).stdout


def _new_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="sdk-"))
    atexit.register(shutil.rmtree, folder)
    folder.chmod(0o755)
    return folder


@functools.cache
def installed_prefix() -> Path:
    """Installs what `make` has built, once."""
    prefix = _new_folder()
    _run("cmake", "--install", BUILD, "--prefix", prefix, DESTDIR="")
    return prefix


def installed_libraries() -> Path:
    return next(installed_prefix().rglob("pkgconfig")).parent


def pkg_config(*arguments: str) -> list[str]:
    folder = installed_libraries() / "pkgconfig"
    return _run("pkg-config", *arguments, PKG_CONFIG_PATH=str(folder)).split()


def compile_outside(source: Path, name: str, *flags: str) -> Path:
    """Compiles a copy of one C file into `name`."""
    folder = _new_folder()
    _run("cc", "-O2", "-Wall", "-Wextra", "-Werror", "-o", folder / name,
         shutil.copy(source, folder), *flags)
    return folder / name


@functools.cache
def build_plugin(source: Path, *flags: str) -> Path:
    """Builds X.c into X.so, with the flags that pkg-config gives."""
    return compile_outside(source, f"{source.stem}.so", "-shared", "-fPIC",
                           *pkg_config("--cflags", "dnprof-plugin"), *flags)


@functools.cache
def build_with_cmake(project: Path) -> Path:
    """Builds a copy of a CMake project that has find_package(dnprof). Returns its build folder."""
    folder = _new_folder()
    shutil.copytree(project, folder / "source")
    _run("cmake", "-S", folder / "source", "-B", folder / "build",
         f"-DCMAKE_PREFIX_PATH={installed_prefix()}")
    _run("cmake", "--build", folder / "build")
    return folder / "build"
