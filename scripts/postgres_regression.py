"""Runs PostgreSQL's own regression suite with GpuScan off and always, and compares the two outputs.

Give it PostgreSQL 17's unpacked source. A plan that is printed differs by design, and so may the order of rows where
GpuScan takes an index's place. Every other difference is shown, and fails the run.
"""

import argparse
import difflib
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from itertools import zip_longest
from pathlib import Path

from postgres_server import Server

VERSION = "17"


def run_suite(source: Path, mode: str) -> dict[str, str]:
    """Returns each test's output."""
    settings = {"flyball.scan": mode, "shared_preload_libraries": "auto_explain", "auto_explain.log_min_duration": "0"}
    # With few buffers, more pages come from the files.
    with Server(VERSION, settings | {"shared_buffers": "8MB", "max_prepared_transactions": "2"}) as server:
        suite = shutil.copytree(source / "src" / "test" / "regress", server.folder / "regress")
        (suite / "results").mkdir()
        (suite / "results").chmod(0o777)
        prefix = server.programs.parent
        includes = [f"-I{prefix}/include", f"-I{prefix}/include/server"]
        compiler = [os.environ.get("CC", "cc"), "-w", "-shared", "-fPIC", "-D_GNU_SOURCE", *includes]
        subprocess.run([*compiler, suite / "regress.c", "-o", suite / "regress.so"], check=True)
        for name in ("refint.so", "autoinc.so"):
            shutil.copy(prefix / "lib" / name, suite)
        server.sql("CREATE DATABASE regression")
        env = server.client_env() | {"PGDATABASE": "regression", "PG_DLSUFFIX": ".so"}
        env |= dict.fromkeys(["PG_ABS_SRCDIR", "PG_ABS_BUILDDIR", "PG_LIBDIR"], str(suite))
        env |= {"PGTZ": "America/Los_Angeles", "PGDATESTYLE": "Postgres, MDY"}
        outputs = {}
        for name in " ".join(re.findall("^test: (.*)", (suite / "parallel_schedule").read_text(), re.M)).split():
            # The tests of a later release may crash the server by themselves. It then restarts.
            server.wait_until_ready()
            with (suite / "sql" / f"{name}.sql").open() as script:
                psql = [str(server.programs / "psql"), "-Xaq"]
                done = subprocess.run(psql, stdin=script, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=env)
            outputs[name] = done.stdout.decode(errors="replace").replace(str(server.folder), "")
        log = server.log.read_text(errors="replace")
        counts = [log.count(text) for text in ("  plan:", "Custom Scan (GpuScan)", "terminated by signal")]
        print("{}: {} plans ran, with {} GpuScans and {} crashes.".format(mode, *counts))
        return outputs


def comparable(output: str) -> list[str]:
    """Its statements with their results, less plans, and with each result's rows sorted."""
    blocks = [block.splitlines() for block in re.split(r"(?<=\n)\n", output)]
    return ["\n".join(sorted(lines)) for lines in blocks if not re.search(r"(?i)explain|QUERY PLAN", "\n".join(lines))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    source = parser.parse_args().source
    off, always = run_suite(source, "off"), run_suite(source, "always")
    differing: Counter[str] = Counter()
    for name in sorted(off):
        for ours, theirs in zip_longest(comparable(always[name]), comparable(off[name]), fillvalue=""):
            if ours != theirs:
                differing[name] += 1
                print(
                    *difflib.unified_diff(theirs.splitlines(), ours.splitlines(), name, name, lineterm="", n=9),
                    sep="\n",
                )
    print(f"{len(off) - len(differing)} of {len(off)} tests give the same results. These differ: {dict(differing)}")
    return 1 if differing or not off else 0


if __name__ == "__main__":
    sys.exit(main())
