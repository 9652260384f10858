"""flyball scan beside pyarrow and DuckDB, on a real GPU. Its Python needs numpy, pyarrow and duckdb.

The steady rate is the decoded bytes over the time from the first read to the last row. The other figures are the
whole process's. GPU joules are all that the GPU drew meanwhile, idle power included. Only the parts trips
and many run without a GPU.
"""

import argparse
import ctypes
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scan_data import cache, cached_share, evict, make_file
from scan_peers import FILTERS, TRIP_FILTERS
from scan_trips import make_trips

from common import FLYBALL, print_table

PARTS = ["cached", "sizes", "parquet", "trips", "many", "overlap", "cold"]
CONTENDERS = ["gpu", "cpu", "pyarrow", "duckdb"]
HEADINGS = ["Steady GB/s", "Process s", "CPU s", "Peak MB", "GPU J"]


class Meter:
    """The first GPU's energy counter."""

    def __init__(self) -> None:
        self.nvml, self.device = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
        self.nvml.nvmlInit_v2()
        self.nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(self.device))

    def joules(self) -> float:
        millijoules = ctypes.c_ulonglong()
        self.nvml.nvmlDeviceGetTotalEnergyConsumption(self.device, ctypes.byref(millijoules))
        return millijoules.value / 1000


@dataclass
class Measured:
    said: dict[str, Any]
    wall: float
    cpu: float
    peak_bytes: int
    joules: float

    @property
    def steady(self) -> float:
        return float(self.said["scan_seconds"])

    def cells(self, size: int) -> list[str]:
        rate = size / self.steady / 1e9
        return [
            f"{rate:.2f}",
            f"{self.wall:.2f}",
            f"{self.cpu:.2f}",
            f"{self.peak_bytes / 1e6:.0f}",
            f"{self.joules:.0f}",
        ]


def command_for(who: str, name: str, files: Sequence[Path]) -> list[str]:
    if who not in ("gpu", "cpu", "auto"):
        return [sys.executable, "-c", "import scan_peers; scan_peers.main()", who, name, *map(str, files)]
    where = (FILTERS | TRIP_FILTERS)[name]
    query = ["--where", where, "--engine", who, "--format", "arrow", "-o", "/dev/null", "--stats", "--json"]
    return [FLYBALL, "scan", *map(str, files), *query]


def pick(name: str, files: Sequence[Path]) -> str:
    """The engine that a user gets without asking for one."""
    command = [FLYBALL, "scan", *map(str, files), "--where", FILTERS[name], "--explain", "--json"]
    return str(json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["engine"])


def prepare(files: Sequence[Path], cold: bool = False) -> None:
    """Puts the files in the page cache, or out of it, and checks that it worked."""
    (evict if cold else cache)(files)
    for path in files:
        share = cached_share(path)
        if cold and share > 0.01:
            sys.exit(f"{path} stays in the page cache. Give a --folder on a disk.")
        if not cold and share < 0.995:
            sys.exit(f"Only {share:.1%} of {path} stays in the page cache. Free some memory, or give fewer --gib.")


class Bench:
    def __init__(self, folder: Path, size: int, repeats: int, meter: Meter | None) -> None:
        self.folder, self.size, self.repeats, self.meter = folder, size, repeats, meter

    def joules(self) -> float:
        return self.meter.joules() if self.meter else math.nan

    def files(self, size: int, suffix: str, count: int) -> list[Path]:
        paths = [self.folder / f"{size // count}-{i}{suffix}" for i in range(count)]
        return list(ThreadPoolExecutor(count).map(lambda path: make_file(path, size // count), paths))

    def once(self, command: list[str], files: Sequence[Path], cold: bool = False) -> Measured:
        prepare(files, cold)
        joules, start = self.joules(), time.perf_counter()
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=Path(__file__).parent) as child:
            assert child.stderr
            text = child.stderr.read()
            _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        if status:
            sys.exit(f"{command[:5]} failed:\n{text}")
        said = json.loads(text.splitlines()[-1])
        return Measured(said, wall, usage.ru_utime + usage.ru_stime, said["peak_memory_bytes"], self.joules() - joules)

    def best(self, who: str, name: str, files: Sequence[Path]) -> Measured:
        runs = (self.once(command_for(who, name, files), files) for _ in range(self.repeats))
        return min(runs, key=lambda run: run.steady)

    def race(self, files: Sequence[Path], size: int) -> dict[str, float]:
        """Prints the table, and returns the GPU engine's steady rate on each filter."""
        rows, rates = [], {}
        for name in FILTERS:
            runs = {who: self.best(who, name, files) for who in CONTENDERS}
            counts = {who: run.said["rows_matched"] for who, run in runs.items()}
            assert len(set(counts.values())) == 1, f"the contenders disagree: {counts}"
            rows += [[name, who, *run.cells(size)] for who, run in runs.items()]
            gpu, peers = runs["gpu"], [runs["pyarrow"], runs["duckdb"]]
            print(f"{name}: {counts['gpu'] / gpu.said['rows_scanned']:.2%} match, and auto picks {pick(name, files)}.")
            for engine in ("gpu", "cpu"):
                steady = min(run.steady for run in peers) / runs[engine].steady
                whole = min(run.wall for run in peers) / runs[engine].wall
                print(f"  {engine}: {steady:.2f} times the best peer, or {whole:.2f} as a process.")
            rates[name] = size / gpu.steady
        print_table(["Filter", "", *HEADINGS], rows)
        return rates

    def cached(self) -> None:
        files = self.files(self.size, ".arrow", 8)
        feed = self.size / self.best("pinned", "simple", files).steady
        for name, rate in self.race(files, self.size).items():
            print(
                f"{name}: {rate / feed:.0%} of the {feed / 1e9:.1f} GB/s at which the page cache feeds pinned memory."
            )
        # Those filters send only their own columns. This one needs every byte on the GPU.
        command = command_for("gpu", "simple", files)
        command[command.index("--where") + 1] += " AND id + lat + lon > -9"
        rate = self.size / min(self.once(command, files).steady for _ in range(self.repeats))
        print(f"With every byte crossing the bus: {rate / 1e9:.1f} GB/s, or {rate / feed:.0%}.")

    def sizes(self) -> None:
        rows = []
        for size in [1 << 20, 32 << 20, 512 << 20, self.size // 8, self.size // 2]:
            shared = self.files(self.size, ".arrow", 8)[: size * 8 // self.size] if size >= self.size // 8 else []
            files = shared or self.files(size, ".arrow", 1)
            for name in FILTERS:
                rows += [
                    [f"{size / 1e6:.0f}", name, who, *self.once(command_for(who, name, files), files).cells(size)]
                    for who in CONTENDERS
                ]
        print_table(["MB", "Filter", "", *HEADINGS], rows)

    def parquet(self) -> None:
        self.race(self.files(self.size // 4, ".parquet", 8), self.size // 4)

    def trips(self) -> None:
        files = make_trips(folder := self.folder / f"trips-{self.size}", self.size)
        rows = []
        for name, where in TRIP_FILTERS.items():
            contenders = ["auto", *CONTENDERS] if self.meter else CONTENDERS[1:]
            # They take turns, so that a busy moment of the machine does not fall on just one.
            turns = [
                [self.once(command_for(who, name, [folder]), files) for who in contenders] for _ in range(self.repeats)
            ]
            runs = {who: min(own, key=lambda run: run.steady) for who, *own in zip(contenders, *turns, strict=True)}
            counts = {who: run.said["rows_matched"] for who, run in runs.items()}
            assert len(set(counts.values())) == 1, f"the contenders disagree: {counts}"
            for who, run in runs.items():
                label = f"auto ({run.said['engine']})" if who == "auto" else who
                rows.append(
                    [
                        where,
                        label,
                        *run.cells(self.size),
                        f"{run.said['scan_cpu_seconds']:.2f}" if "scan_cpu_seconds" in run.said else "",
                    ]
                )
        print_table(["Filter", "", *HEADINGS, "CPU s after imports"], rows)

    def many(self) -> None:
        """A table of many small files, a hundred to a folder."""
        rows = []
        for count in (1000, 10_000, 100_000):
            folder = self.folder / f"files-{count}"
            for part in range(count // 100):
                first = folder / f"part={part}" / "0.parquet"
                if not first.exists():
                    first.parent.mkdir(parents=True)
                    make_file(first, 3200)
                    for number in range(1, 100):
                        os.link(first, first.with_stem(str(number)))
            rows.append([count, *self.once(command_for("cpu", "simple", [folder]), []).cells(count * 3200)[1:4]])
        print_table(["Files", *HEADINGS[1:4]], rows)

    def overlap(self) -> None:
        trace = str(self.folder / "scan.fly")
        prepare(files := self.files(self.size, ".arrow", 8))
        scan = command_for("gpu", "trig", files)
        subprocess.run([FLYBALL, "run", "--no-api", "-o", trace, "--", *scan], check=True, capture_output=True)
        subprocess.run([FLYBALL, "report", trace], check=True)

    def cold(self) -> None:
        files = self.files(self.size, ".arrow", 8)
        runs = {who: self.once(command_for(who, "simple", files), files, cold=True) for who in ("disk", "gpu")}
        print_table(["", *HEADINGS], [[who, *run.cells(self.size)] for who, run in runs.items()])
        gpu = runs["gpu"]
        print(
            f"{runs['disk'].steady / gpu.steady:.0%} of the disk's rate on {gpu.cpu / gpu.wall:.2f} cores, "
            f"read by {gpu.said['paths'][0]['io']}."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--gib", type=float, default=16, help="the decoded size of the Arrow data, and of the trips")
    parser.add_argument("--repeats", type=int, default=2, help="the best of these runs is reported")
    parser.add_argument("--folder", type=Path, help="where to make the data, and keep it; on the disk to be measured")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        (folder := (options.folder or Path(scratch)).resolve()).mkdir(parents=True, exist_ok=True)
        try:
            meter = Meter()
        except OSError as error:
            if set(options.parts or PARTS) - {"trips", "many"}:
                sys.exit(f"Except for trips and many, this benchmark needs an NVIDIA GPU: {error}")
            meter = None
        bench = Bench(folder, int(options.gib * 2**30), options.repeats, meter)
        for part in options.parts or PARTS:
            print(f"\n{part.capitalize()}", flush=True)
            getattr(bench, part)()


if __name__ == "__main__":
    main()
