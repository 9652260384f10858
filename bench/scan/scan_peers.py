"""The same filters in pyarrow and DuckDB, and the machine's own rates. scan.py runs each in a process of its own."""

import ctypes
import json
import math
import mmap
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

# Each keeps about 1% of the rows. The second is a distance on a sphere, by the law of cosines.
SIN, COS = math.sin(0.9), math.cos(0.9)
FILTERS = {
    "simple": "value < 0.01",
    "trig": f"sin(lat) * {SIN:e} + cos(lat) * {COS:e} * cos(lon - 2e-1) > 9.82e-1",
}
# For the table of trips. They keep about 1%, 0.5% and 5% of the rows.
TRIP_FILTERS = {
    "fare": "fare > 100",
    "city": "city = 'city 7' AND fare > 30",
    "place": "sin(lat) * cos(lon) > 0.8",
}


def dataset(files: list[str]) -> Any:
    import pyarrow.dataset as ds
    import pyarrow.fs

    if os.path.isdir(files[0]):
        return ds.dataset(files[0], partitioning="hive")
    kind = "parquet" if files[0].endswith(".parquet") else "arrow"
    return ds.dataset(files, format=kind, filesystem=pyarrow.fs.LocalFileSystem(use_mmap=kind == "arrow"))


def with_pyarrow(name: str, files: list[str]) -> Callable[[], int]:
    import pyarrow.compute as pc
    import pyarrow.dataset  # noqa: F401

    lat, lon = pc.field("lat"), pc.field("lon")
    near = pc.sin(lat) * float(f"{SIN:e}") + pc.cos(lat) * float(f"{COS:e}") * pc.cos(lon - 0.2) > 0.982
    conditions = {
        "simple": pc.field("value") < 0.01,
        "trig": near,
        "fare": pc.field("fare") > 100,
        "city": (pc.field("city") == "city 7") & (pc.field("fare") > 30),
        "place": pc.sin(lat) * pc.cos(lon) > 0.8,
    }
    if name in TRIP_FILTERS:  # Like the scan, it need not keep the rows.
        return lambda: sum(map(len, dataset(files).to_batches(filter=conditions[name])))
    return lambda: len(dataset(files).to_table(filter=conditions[name]))


def with_duckdb(name: str, files: list[str]) -> Callable[[], int]:
    import duckdb
    import pyarrow as pa

    database = duckdb.connect()
    database.execute("SET enable_progress_bar = false")

    def run() -> int:
        if name in TRIP_FILTERS:
            trips = database.read_parquet(f"{files[0]}/*/*/*.parquet", hive_partitioning=True)
            # Asked for a stream of batches, it would leave most cores idle.
            return len(trips.filter(TRIP_FILTERS[name]).to_arrow_table())
        if files[0].endswith(".parquet"):
            return len(database.read_parquet(files).filter(FILTERS[name]).to_arrow_table())
        # DuckDB reads Arrow files through pyarrow. Given a bare stream of the mapped file, it does its own filtering.
        table = pa.concat_tables(pa.ipc.open_file(pa.memory_map(path)).read_all() for path in files)
        return len(database.from_arrow(table.__arrow_c_stream__()).filter(FILTERS[name]).to_arrow_table())

    return run


def reading(files: list[str], direct: bool) -> Callable[[], int]:
    """Reads every byte on all cores, from the disk, or from the page cache into pinned memory."""
    threads, chunk = len(os.sched_getaffinity(0)), 4 << 20
    memory = mmap.mmap(-1, threads * chunk, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    memory.write(bytes(len(memory)))
    if not direct:
        cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        address = ctypes.byref(ctypes.c_char.from_buffer(memory))
        codes = [cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)]
        codes += [
            cuda.cuCtxPushCurrent_v2(context),
            cuda.cuMemHostRegister_v2(address, ctypes.c_size_t(len(memory)), 0),
        ]
        assert not any(codes), f"cannot pin memory: {codes}"
    opened = [os.open(path, os.O_RDONLY | (os.O_DIRECT if direct else 0)) for path in files]
    pieces = iter([(fd, offset) for fd in opened for offset in range(0, os.fstat(fd).st_size, chunk)])

    def read(thread: int) -> int:
        view = memoryview(memory)[thread * chunk : (thread + 1) * chunk]
        return sum(os.preadv(fd, [view], offset) for fd, offset in pieces)

    return lambda: sum(ThreadPoolExecutor(threads).map(read, range(threads)))


def main() -> None:
    """Takes pyarrow, duckdb, pinned or disk; a filter's name; and the files."""
    peer, name, *files = sys.argv[1:]
    if peer in ("pinned", "disk"):
        run = reading(files, peer == "disk")
    else:
        run = (with_pyarrow if peer == "pyarrow" else with_duckdb)(name, files)
    start, cpu = time.perf_counter(), time.process_time()
    rows = run()
    seconds = time.perf_counter() - start
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    said = {"scan_seconds": seconds, "scan_cpu_seconds": time.process_time() - cpu}
    print(json.dumps(said | {"rows_matched": rows, "peak_memory_bytes": peak}), file=sys.stderr)
