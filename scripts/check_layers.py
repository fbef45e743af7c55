"""Checks that each folder of src/ includes only the folders that it may use."""
import os
import re
import sys
from pathlib import Path
from typing import Iterator

SOURCE = Path(__file__).resolve().parents[1] / "src"

# An entry is a folder, or one header.
MAY_USE = {
    "base": "",
    "manual": "base cli/verb.h",
    "wire": "base",
    "agent": "base/array.h base/buffer.h base/unicode.h symbols/managed_name.h symbols/metadata.h "
             "symbols/metadata_name.h symbols/pe_image.h symbols/reflection_name.h "
             "wire base/macros.h base/clock.h base/cpu.h base/cursor.h",
    "target": "base wire",
    "nettrace": "base",
    "client": "base target nettrace",
    "symbols": "base",
    "unwind": "base symbols",
    "profile": "base nettrace symbols",
    "heap": "base nettrace symbols",
    "counters": "base nettrace target",
    "record": "base wire target nettrace client symbols unwind profile heap",
    "memory": "base wire target record inspect/inspect.h",
    "inspect": "base wire target symbols record",
    "capture": "base wire target heap record memory inspect",
    "threads": "base wire target symbols profile heap record inspect",
    "calls": "base wire target symbols profile record",
    "watch": "base wire target profile record inspect threads",
    "export": "base profile heap",
    "push": "base profile export",
    "cli": "base wire target nettrace client symbols unwind profile heap counters record export "
           "memory inspect capture threads calls watch push",
}
INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')


def violations(path: Path) -> Iterator[str]:
    folder = path.relative_to(SOURCE).parts[0]
    if folder not in MAY_USE:
        yield f"src/{folder} has no rule in {Path(__file__).name}"
        return
    allowed = {folder, *MAY_USE[folder].split()}
    for number, line in enumerate(path.read_text().splitlines(), 1):
        match = INCLUDE.match(line)
        if not match:
            continue
        candidates = (base / match[1] for base in (path.parent, SOURCE))
        header = next((os.path.relpath(one, SOURCE) for one in candidates if one.exists()), None)
        if header and not allowed & {header, header.split("/")[0]}:
            yield f"{path.relative_to(SOURCE.parent)}:{number}: {folder} may not include {header}"


def main() -> int:
    found = [text for path in sorted(SOURCE.glob("*/**/*.[chS]")) for text in violations(path)]
    for text in found:
        print(text, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
