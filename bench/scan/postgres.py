"""GpuScan beside PostgreSQL's parallel sequential scan on every core. Its Python needs numpy and pyarrow.

CPU time is the whole machine's, so run it on one that does nothing else. With no GPU it measures the CPU engine.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from postgres_server import Server
from scan_data import cache, evict
from scan_peers import reading

from common import print_table

CORES = len(os.sched_getaffinity(0))
ROW_BYTES = 101  # In a page, with its header and line pointer.
TRIPS = """INSERT INTO trips SELECT i, timestamp '2024-01-01' + i * interval '0.1 s',
  CASE WHEN random() > 0.02 THEN 'city ' || (random() * 49)::int END, (ARRAY['card', 'app', 'cash'])[1 + i % 3],
  random() * 3 - 1.5, random() * 6.2 - 3.1, exp(random_normal(3, 0.7)), CASE WHEN random() > 0.3 THEN random() * 9 END,
  1 + i % 4 FROM (SELECT generate_series({}::int8, {})) series (i)"""
BY_CITY = "SELECT city, count(*), max(fare) FROM trips WHERE {} GROUP BY city ORDER BY city"
QUERIES = {
    "simple, keeps 1%": BY_CITY.format("fare > 102"),
    "trigonometric, keeps 1%": BY_CITY.format("sin(lat) * 0.78 + cos(lat) * 0.62 * cos(lon - 0.2) > 0.978"),
    "trigonometric, keeps 5%": BY_CITY.format("sin(lat) * cos(lon) > 0.8"),
    "text, keeps 0.5%": BY_CITY.format("city = 'city 7' AND fare > 30"),
    "keeps half": BY_CITY.format("fare > 20"),
    "first ten rows": "SELECT count(*) FROM (SELECT * FROM trips WHERE fare > 102 LIMIT 10) few",
}
MODES = {
    "PostgreSQL": "SET flyball.scan = off",
    "GPU engine": "SET flyball.scan = always; SET flyball.engine = gpu",
    "CPU engine": "SET flyball.scan = always; SET flyball.engine = cpu",
    "auto": "SET flyball.scan = auto; SET flyball.engine = auto",
}


def busy_seconds() -> float:
    user, nice, system, _, _, interrupts, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + interrupts + soft) / os.sysconf("SC_CLK_TCK")


@dataclass
class Measured:
    rows: str
    seconds: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.seconds:.3g} ({self.cpu:.1f})"


class Session:
    def __init__(self, psql: subprocess.Popen[str]) -> None:
        assert psql.stdin and psql.stdout
        self.input, self.output = psql.stdin, psql.stdout

    def run(self, text: str) -> Measured:
        cpu, start = busy_seconds(), time.perf_counter()
        print(f"{text};\n\\echo done.", file=self.input, flush=True)
        rows = "".join(iter(lambda: self.output.readline() or sys.exit("psql has failed"), "done.\n"))
        return Measured(rows, time.perf_counter() - start, busy_seconds() - cpu)

    def measure(self, mode: str, query: str) -> Measured:
        self.run(MODES[mode])
        return self.run(query)

    def choice(self, query: str) -> str:
        return "GpuScan" if "GpuScan" in self.measure("auto", f"EXPLAIN {query}").rows else "PostgreSQL's scan"


@contextmanager
def connect(server: Server) -> Iterator[Session]:
    command = [str(server.programs / "psql"), "-XqAt", "-v", "ON_ERROR_STOP=1"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=server.client_env()
    ) as psql:
        yield Session(psql)


def load(server: Server, size: int) -> list[Path]:
    """Leaves the table all-visible, and out of shared buffers. Returns its files."""
    server.sql(f"""CREATE EXTENSION pg_prewarm; CREATE TABLE trips (id int8, time timestamp, city text, payment text,
        lat float8, lon float8, fare float8, tip float8, riders int2) WITH (parallel_workers = {CORES - 1})""")
    share = size // ROW_BYTES // CORES
    list(
        ThreadPoolExecutor(CORES).map(server.sql, (TRIPS.format(i * share, (i + 1) * share - 1) for i in range(CORES)))
    )
    server.sql("VACUUM (ANALYZE, BUFFER_USAGE_LIMIT 0) trips")
    first = server.data / server.sql("SELECT pg_relation_filepath('trips')")
    server.stop()
    server.start()
    return [path for path in first.parent.iterdir() if re.fullmatch(rf"{first.name}(\.\d+)?", path.name)]


def race(session: Session, modes: list[str], repeats: int) -> None:
    rows = []
    for name, query in QUERIES.items():
        # A LIMIT ends in under a millisecond. Noise would swamp that, as would a forced scan's threads as they stop.
        is_quick = "LIMIT" in query
        turn = [mode for mode in modes if "engine" not in mode or not (is_quick or name == "keeps half")]
        times = repeats * (100 if is_quick else 1)
        runs = [{mode: session.measure(mode, query) for mode in turn} for _ in range(times)]
        assert len({run.rows for own in runs for run in own.values()}) == 1, f"the scans disagree on {query}"
        best = {mode: min((run[mode] for run in runs), key=lambda run: run.seconds) for mode in turn}
        speed = best["PostgreSQL"].seconds / best["auto"].seconds
        rows.append([name, *(best.get(mode, "") for mode in modes), session.choice(query), f"{speed:.2f}"])
    print_table(["Seconds (CPU seconds)", *modes, "auto chose", "Times as quick"], rows)


def cold(session: Session, files: list[Path], query: str) -> None:
    size = sum(path.stat().st_size for path in files)
    evict(files)
    read, cpu, start = reading(list(map(str, files)), direct=True), busy_seconds(), time.perf_counter()
    read()
    runs = {"Plain O_DIRECT reads": Measured("", time.perf_counter() - start, busy_seconds() - cpu)}
    for mode in ("auto", "PostgreSQL"):
        evict(files)
        runs[mode] = session.measure(mode, query)
    print(f"auto chose {session.choice(query)}.")
    rows = [[name, f"{size / run.seconds / 1e9:.2f}", f"{run.cpu:.1f}"] for name, run in runs.items()]
    print_table(["From the disk", "GB/s", "CPU s"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gb", type=float, default=10.2, help="the table's size")
    parser.add_argument("--repeats", type=int, default=3, help="the best of these runs is reported")
    parser.add_argument("--folder", type=Path, default=Path("/var/tmp"), help="on the disk to be measured")
    parser.add_argument("--version", default="18", help="of PostgreSQL")
    options = parser.parse_args()
    size = int(options.gb * 1e9)
    settings = {"shared_buffers": f"{size * 5 // 4 >> 20}MB", "work_mem": "64MB", "autovacuum": "off", "jit": "on"}
    settings |= dict.fromkeys(
        ["max_worker_processes", "max_parallel_workers", "max_parallel_workers_per_gather"], str(CORES)
    )
    # These only make loading quicker.
    settings |= {"full_page_writes": "off", "wal_buffers": "256MB", "max_wal_size": "20GB", "wal_init_zero": "off"}
    if options.version != "17":
        settings["io_method"] = "sync"  # Otherwise three processes would do the reading for all.
    modes = [mode for mode in MODES if mode != "GPU engine" or Path("/dev/nvidiactl").exists()]
    simple, trigonometric = list(QUERIES.values())[:2]
    with Server(options.version, settings, parent=options.folder) as server:
        cache(files := load(server, size))
        facts = "SELECT version(), pg_relation_size('trips') / 1e9::float8, pg_jit_available()"
        print("{}\nThe table takes {:.5} GB. JIT is available: {}.\n".format(*server.sql(facts).split("|")), flush=True)
        for which in ("server's", "next session's"):
            with connect(server) as session:
                first = [session.measure("auto", trigonometric) for _ in range(4)]
                print(f"The {which} first trigonometric queries under auto:", *first)
        with connect(server) as session:
            if "GPU engine" in modes:
                # This starts the GPU, but does not map the table's files, which could then not be evicted.
                session.run("SET flyball.io = direct")
                session.measure("GPU engine", QUERIES["first ten rows"])
                session.run("RESET flyball.io")
            cold(session, files, simple)
            cache(files)
            print("\nThe table is in the page cache.")
            race(session, modes, options.repeats)
            print(session.measure("auto", f"EXPLAIN (ANALYZE, TIMING off) {trigonometric}").rows)
            print("\nThe table is in shared buffers.")
            session.run("SELECT pg_prewarm('trips')")
            race(session, ["PostgreSQL", "auto"], options.repeats)


if __name__ == "__main__":
    main()
