"""The scan benchmark's table: places and readings, 32 bytes a row."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROW_BYTES = 32
BATCH_ROWS = 1 << 20
SCHEMA = pa.schema({"id": pa.int64(), "lat": pa.float64(), "lon": pa.float64(), "value": pa.float64()})


def batch(number: int, rows: int) -> pa.RecordBatch:
    random = np.random.default_rng(number)
    ids = np.arange(number * rows, (number + 1) * rows)
    return pa.record_batch(
        [ids, random.uniform(-1.5, 1.5, rows), random.uniform(-3.1, 3.1, rows), random.random(rows)], SCHEMA
    )


def make_file(path: Path, size: int, batch_rows: int = BATCH_ROWS) -> Path:
    """Arrow or Parquet, by the name's ending. `size` is that of the decoded data."""
    rows = min(batch_rows, size // ROW_BYTES)
    count = -(-size // (rows * ROW_BYTES))
    if not path.exists():
        draft = path.with_suffix(".partial")
        parquet = path.suffix == ".parquet"
        writer = pq.ParquetWriter(draft, SCHEMA, use_dictionary=False) if parquet else pa.ipc.new_file(draft, SCHEMA)
        with writer, ThreadPoolExecutor(4) as pool:
            for first in range(0, count, 16):
                for made in pool.map(lambda number: batch(number, rows), range(first, min(first + 16, count))):
                    writer.write_batch(made)
        draft.rename(path)
    return path


def evict(files: list[Path]) -> None:
    """Drops the files from the page cache."""
    for path in files:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
