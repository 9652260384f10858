"""What the scan's tests share: engines, tables of every type, and ways to compare results."""

import json
import os
import subprocess
import zlib
from decimal import Decimal
from pathlib import Path

import pytest
from conftest import BUILD, FLYBALL, ROOT, SANITIZED, finished

if os.environ.get("FLYBALL_TOOLCHAIN") == "system":
    pytest.skip("needs Apache Arrow, which the system's packages lack", allow_module_level=True)

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

# With FLYBALL_TEST_GPU=real, the tests of the GPU engine run on this machine's GPU. The scan changes no setting.
REAL_GPU = os.environ.get("FLYBALL_TEST_GPU") == "real"
# They are preloaded since, under a sanitizer, the toolchain's real libraries would be found before any on the path.
LIBRARIES = [str(BUILD / "standins" / "scan" / name) for name in ("libcuda.so.1", "libnvrtc.so.13", "libcufile.so.0")]
STANDINS = {"LD_PRELOAD": ":".join(LIBRARIES)}
# Every build shares the kernels, for as long as the stand-ins that compile them stay the same.
STANDIN_SOURCES = b"".join(path.read_bytes() for path in sorted((ROOT / "tests" / "standins" / "scan").iterdir()))
KERNELS = (
    Path(os.environ.get("FLYBALL_CACHE", BUILD))
    / "test-kernels"
    / ("real" if REAL_GPU else f"{zlib.crc32(STANDIN_SOURCES):x}")
)
GPU = {"XDG_CACHE_HOME": str(KERNELS), **({} if REAL_GPU else STANDINS)}
# Under a sanitizer, passing through `flyball` would be a quarter of each run. The tests of the command still do.
SCAN = [BUILD / "bin" / "flyball-scan"] if SANITIZED else [FLYBALL, "scan"]
SMALL_MORSELS = {"FLYBALL_SCAN_MORSEL_BYTES": "20000"}

both_engines = pytest.mark.parametrize("engine", ["cpu", "gpu"])
standins_only = pytest.mark.skipif(REAL_GPU, reason="needs the stand-in libraries")


def scan(*args, engine="cpu", env=None, **options):
    return finished(*SCAN, *args, "--engine", engine, env={**GPU, **(env or {})}, **options)


def attempt(*args, engine="cpu", env=None, **options):
    """The finished process, whether it worked or not, with an Arrow stream as its output."""
    command = [*SCAN, *map(str, args), "--engine", engine, "--format", "arrow"]
    return subprocess.run(command, capture_output=True, timeout=120, env=os.environ | GPU | (env or {}), **options)


def table_of(done):
    assert done.returncode == 0, done.stderr.decode()
    return pa.ipc.open_stream(done.stdout).read_all()


def scanned(*args, **options):
    return table_of(attempt(*args, **options))


def stats(*args, **options):
    return json.loads(scan(*args, "--stats", "--json", "-o", "/dev/null", **options).stderr)


def write(table, path, rows=None, compression=None, **options):
    """The name's ending gives the format, and `rows` the length of a record batch or row group."""
    if path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=rows, compression=compression, **options)
        return path
    opener = pa.ipc.new_stream if path.suffix == ".arrows" else pa.ipc.new_file
    with opener(path, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression, **options)) as writer:
        writer.write_table(table, rows)
    return path


def put(path, columns, rows=None, **options):
    """Makes the folder too. It writes Parquet, with pyarrow's defaults, unless the name ends as Arrow's do."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in (".arrow", ".arrows"):
        return write(pa.table(columns), path, rows, **options)
    pq.write_table(pa.table(columns), path, rows, **options)
    return path


def read(path):
    if path.suffix == ".parquet":
        return pq.read_table(path, coerce_int96_timestamp_unit="us")
    return (pa.ipc.open_stream if path.suffix == ".arrows" else pa.ipc.open_file)(path).read_all()


def values_of(column):
    if pa.types.is_temporal(column.type) and not pa.types.is_interval(column.type):
        return [value for chunk in column.chunks for value in chunk.view(f"int{column.type.bit_width}").to_pylist()]
    return column.to_pylist()


def assert_same(got, expected):
    """Unlike Table.equals, it takes NaN as equal to itself, and looks through dictionaries."""
    assert got.schema.names == expected.schema.names
    assert got.schema.types == expected.schema.types
    for name, ours, theirs in zip(got.column_names, got.columns, expected.columns, strict=True):
        assert ours.equals(theirs) or list(map(repr, values_of(ours))) == list(map(repr, values_of(theirs))), name


WORDS = [
    "",
    "a",
    "ab",
    "abc",
    "Ab",
    "b%",
    "a_c",
    "é",
    "naïve",
    "日本語",
    "zebra",
    "it's",
    "a string that is not inlined",
]


def random_table(seed, rows):
    """Every type that expressions take, with nulls and the values at each type's edges."""
    random = np.random.default_rng(seed)

    def nulls():
        return random.random(rows) < random.choice([0, 0.1, 0.1, 0.5])

    def mixed(usual, edges):
        return np.where(random.random(rows) < 0.03, random.choice(np.array(edges, usual.dtype), rows), usual)

    def integers(kind):
        limits = np.iinfo(kind)
        usual = random.integers(max(limits.min, -11), 12, rows).astype(kind)
        return pa.array(mixed(usual, [limits.min, limits.max]) if random.random() < 0.3 else usual, mask=nulls())

    def reals(kind):
        usual = np.where(random.random(rows) < 0.5, random.normal(0, 9, rows), random.integers(-40, 40, rows) / 4)
        edges = [np.nan, np.inf, -np.inf, -0.0, 0.1, np.finfo(kind).max, np.finfo(kind).smallest_subnormal]
        return pa.array(mixed(usual.astype(kind), edges), mask=nulls())

    def decimals(digits, scale):
        units = random.integers(-1200, 1200, rows).tolist()
        values = [Decimal(unit).scaleb(-int(random.integers(2, scale + 1))) for unit in units]
        return pa.array(values, pa.decimal128(digits, scale), mask=nulls())

    def text(kind):
        return pa.array(random.choice(WORDS, rows).tolist(), kind, mask=nulls())

    def times(unit, per_second, zone=None):
        seconds = 1_600_000_000 + random.integers(-40, 40, rows) * 21_600
        return pa.array(seconds * per_second + random.integers(0, 2, rows), pa.timestamp(unit, zone), mask=nulls())

    columns = {"id": pa.array(np.arange(rows))}
    columns |= {f"{sign[0]}{bits}": integers(f"{sign}{bits}") for sign in ("int", "uint") for bits in (8, 16, 32, 64)}
    columns |= {"f32": reals(np.float32), "f64": reals(np.float64), "g64": reals(np.float64)}
    columns |= {"d5": decimals(5, 2), "d18": decimals(18, 4), "d30": decimals(30, 6)}
    columns |= {"flag": pa.array(random.random(rows) < 0.5, mask=nulls())}
    columns |= {
        "s": text(pa.string()),
        "large": text(pa.large_string()),
        "coded": text(pa.string()).dictionary_encode(),
    }
    columns |= {"day": pa.array(random.integers(18508, 18528, rows).astype("int32"), pa.date32(), mask=nulls())}
    columns |= {"ms": times("ms", 10**3), "us": times("us", 10**6), "ns": times("ns", 10**9)}
    return pa.table(columns | {"utc": times("us", 10**6, "UTC")})
