"""Runs clang-format, clang-tidy, ruff and mypy on the named files, or on every file in the checkout."""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "loopsmith"
QUOTED_INCLUDE = re.compile(rb'^#include "([^"]+)"', re.MULTILINE)


def passes(*command: str | Path) -> bool:
    result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout, end="", flush=True)
    return result.returncode == 0


def checkout_files() -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


@functools.cache
def headers_of(file: Path) -> list[Path]:
    names = QUOTED_INCLUDE.findall(file.read_bytes())
    return [ROOT / name.decode() for name in names if (ROOT / name.decode()).is_file()]


def with_headers(source: Path) -> list[Path]:
    files = [source]
    for file in files:
        files.extend(header for header in headers_of(file) if header not in files)
    return files


def compile_flags() -> dict[Path, list[str]]:
    """A source that is built for several releases is checked for the first, and each with its own includes alone."""
    flags: dict[Path, list[str]] = {}
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        if "-Winvalid-pch" in words:  # then come four pairs of `-Xclang WORD`, which name the precompiled header
            start = words.index("-Winvalid-pch")
            del words[start : start + 9]
        flags.setdefault(Path(entry["file"]).resolve(), words[1 : words.index("-o")])
    return flags


def is_tidy(source: Path, flags: list[str], version: bytes) -> bool:
    """A clean result is kept under a key of everything that it depends on, and of no checkout's path."""
    key = hashlib.sha256(version + " ".join(flags).replace(str(ROOT), "").encode())
    for file in [ROOT / ".clang-tidy", *with_headers(source)]:
        key.update(hashlib.sha256(file.read_bytes()).digest())
    record = CACHE / "tidy" / key.hexdigest()
    if not record.exists() and passes("clang-tidy-19", "--quiet", source, "--", *flags):
        record.parent.mkdir(parents=True, exist_ok=True)
        record.touch()
    return record.exists()


def all_tidy(sources: list[Path]) -> bool:
    flags = compile_flags()
    for source in sources:
        if source not in flags:
            print(f"lint: clang-tidy skips {source.relative_to(ROOT)}, which this build does not compile")
    version = subprocess.check_output(["clang-tidy-19", "--version"])
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0)))
    with ThreadPoolExecutor(jobs) as pool:
        checks = [pool.submit(is_tidy, source, flags[source], version) for source in sources if source in flags]
    return all(check.result() for check in checks)


def main() -> int:
    files = [Path(name).resolve() for name in sys.argv[1:]] or checkout_files()
    cpp = [file for file in files if file.suffix in (".cpp", ".h")]
    python = [file for file in files if file.suffix == ".py"]
    tools = CACHE / "tools/bin"
    results = {}
    if cpp:
        results["clang-format"] = passes("clang-format-19", "--dry-run", "--Werror", *cpp)
        results["clang-tidy"] = all_tidy([file for file in cpp if file.suffix == ".cpp"])
    if python:
        results["ruff check"] = passes(tools / "ruff", "check", *python)
        results["ruff format"] = passes(tools / "ruff", "format", "--diff", *python)
        results["mypy"] = passes(tools / "mypy", *python)
    for tool, passed in results.items():
        print(f"lint: {tool} {'passed' if passed else 'FAILED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
