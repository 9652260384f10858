"""Runs every linter over the project, or over the files named. With --fix, formats them first."""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build-lint"  # Lists each source by itself, and is never compiled.
PRECOMPILED = BUILD / "lint_headers.pch"
# These see nothing in a source that another includes. Nor would the static analyzer's checks.
MAIN_FILE_CHECKS = [
    "bugprone-suspicious-include",
    "misc-unused-parameters",
    "misc-unused-using-decls",
    "readability-duplicate-include",
]
JOBS = int(os.environ.get("JOBS", len(os.sched_getaffinity(0))))


def succeeds(*command: str) -> bool:
    return subprocess.run(command, check=False).returncode == 0


def included_files(database: Path) -> dict[str, list[Path]]:
    """For each source in a compilation database, itself and every file that it includes."""
    scan = ["clang-scan-deps", "-compilation-database", str(database), "-j", str(JOBS)]
    # A source that does not preprocess is left out, and clang-tidy then says why.
    rules = subprocess.run(scan, capture_output=True, text=True, check=False).stdout.replace("\\\n", " ")
    lists = [shlex.split(rule)[1:] for rule in rules.splitlines()]
    return {files[0]: [Path(os.path.normpath(name)) for name in files] for files in lists}


def fingerprint(command: str, included: list[Path]) -> str:
    """The same in every checkout. The pinned environment stands for clang-tidy and for the headers outside."""
    digest = hashlib.sha256(command.replace(str(ROOT), "").encode())
    for path in [ROOT / ".clang-tidy", ROOT / "environment.yml", *included]:
        if path.is_relative_to(ROOT):
            digest.update(bytes(path.relative_to(ROOT)) + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def precompile_headers() -> bool:
    flags = ["-std=c++20", "-O2", "-DFMT_SHARED", "-D_GLIBCXX_ASSERTIONS", "-fpch-instantiate-templates"]
    return succeeds("clang++", *flags, "-c", "-x", "c++-header", "scripts/lint_headers.h", "-o", str(PRECOMPILED))


def tidy(sources: list[str], checks: str, mark: Path | None) -> bool:
    # The sources' flags differ only in ways that those headers ignore.
    flags = ["-include-pch", str(PRECOMPILED), "-Xclang", "-fno-validate-pch"]
    flags += [f"-include{source}" for source in sources[1:]]
    options = ["--quiet", "-p", str(BUILD), f"--checks={checks}", *(f"--extra-arg={flag}" for flag in flags)]
    run = subprocess.run(["clang-tidy", *options, sources[0]], capture_output=True, text=True, check=False)
    if run.returncode:
        print(run.stdout or run.stderr, flush=True)
    elif mark:
        mark.touch()
    return run.returncode == 0


def plan_runs(objects: dict[str, Path]) -> Iterator[tuple[list[str], str]]:
    """The sources and the checks of each run of clang-tidy, given each source's object file.

    Most checks spend their time on the headers, so they read a target's sources together, as the build does. Each
    source is also read alone, for the checks that look only at the main file, and to find a missing include.
    """
    targets: dict[Path, list[str]] = {}
    for source, output in objects.items():
        target = next(folder for folder in output.parents if folder.suffix == ".dir")
        targets.setdefault(target, []).append(source)
    for sources in targets.values():
        if len(sources) < 3:
            yield from (([source], "") for source in sources)
        else:
            yield sources, ",".join(f"-{check}" for check in MAIN_FILE_CHECKS)
            yield from (
                ([source], ",".join(["-*", "clang-diagnostic-reserved-*", *MAIN_FILE_CHECKS])) for source in sources
            )


def tidy_all(files: list[str]) -> bool:
    """Runs clang-tidy, except where it has passed with the same text, headers, flags and checks."""
    database = BUILD / "compile_commands.json"
    wanted = {str(ROOT / name) for name in files}
    entries = {entry["file"]: entry for entry in json.loads(database.read_text()) if entry["file"] in wanted}
    included = included_files(database)
    passed = Path(os.environ["FLYBALL_CACHE"]) / "clang-tidy"
    passed.mkdir(exist_ok=True)

    def mark_of(sources: list[str], checks: str) -> Path | None:
        if any(source not in included for source in sources):
            return None
        paths = dict.fromkeys(path for source in sources for path in included[source])
        return passed / fingerprint(entries[sources[0]]["command"] + checks, list(paths))

    runs = [(*run, mark_of(*run)) for run in plan_runs({name: Path(e["output"]) for name, e in entries.items()})]
    due = [(sources, checks, mark) for sources, checks, mark in runs if not mark or not mark.exists()]
    print(f"clang-tidy: {len(due)} of {len(runs)} runs have not yet passed on this text", flush=True)
    if due and not precompile_headers():
        return False
    with ThreadPoolExecutor(JOBS) as pool:
        return all(list(pool.map(lambda run: tidy(*run), due)))


def main() -> int:
    os.chdir(ROOT)
    if missing := [tool for tool in ("clang-format", "clang-tidy", "ruff", "mypy") if not shutil.which(tool)]:
        sys.exit(f"./dev lint needs {', '.join(missing)}. Put micromamba on PATH to get the pinned versions.")
    named = [word for word in sys.argv[1:] if word != "--fix"]
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard", *named], text=True)
    files = [name for name in listed.splitlines() if Path(name).exists()]
    cpp = [name for name in files if name.endswith((".cpp", ".h", ".cu", ".cuh"))]
    python = [name for name in files if name.endswith(".py")]
    typed = [name for name in python if not name.startswith("tests/")]
    fix = "--fix" in sys.argv
    results = [succeeds(sys.executable, "scripts/check_includes.py")]
    if cpp:
        results.append(succeeds("clang-format", *(["-i"] if fix else ["--dry-run", "-Werror"]), *cpp))
        results.append(succeeds("cmake", "--build", str(BUILD), "--target", "build.ninja") and tidy_all(cpp))
    if python:
        results.append(succeeds("ruff", "format", "-q", *([] if fix else ["--diff"]), *python))
        results.append(succeeds("ruff", "check", "-q", *(["--fix"] if fix else []), *python))
    if typed:
        results.append(succeeds("mypy", "--no-error-summary", *typed))
    print("lint: clean" if all(results) else "lint: failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
