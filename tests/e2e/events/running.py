"""Runs `dnprof events` on a file, or on bytes through a pipe."""
import json
import subprocess
from pathlib import Path
from typing import Any, Union

from harness.process import PATIENCE_SECONDS, Result
from harness.tools import BUILD

COMMAND = [str(BUILD / "dnprof"), "events"]


def run(trace: Union[Path, bytes], *arguments: object, **options: Any) -> Result:
    """Fails on output that is not UTF-8."""
    path, piped = ("-", trace) if isinstance(trace, bytes) else (str(trace), None)
    done = subprocess.run([*COMMAND, path, *map(str, arguments)], input=piped, capture_output=True,
                          timeout=PATIENCE_SECONDS, **options)
    return Result(done.returncode, done.stdout.decode(), done.stderr.decode())


def refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def parse(lines: str) -> list[Any]:
    return [json.loads(line, parse_constant=refuse_constant) for line in lines.split("\n")[:-1]]


def events(trace: Union[Path, bytes], *arguments: object) -> list[Any]:
    result = run(trace, "--format", "json", *arguments)
    if result.returncode != 0:
        raise AssertionError(f"dnprof gave {result.returncode}: {result.stderr}")
    return parse(result.stdout)
