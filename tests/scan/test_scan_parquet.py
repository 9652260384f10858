"""The scan's own Parquet decoder gives what Arrow's gives, and skips only what cannot match."""

import json
import random
import uuid
from decimal import Decimal

from scanning import REAL_GPU, assert_same, attempt, both_engines, put, random_table  # isort: skip
from scanning import read, scan, scanned, stats, table_of  # isort: skip

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest


def every_flat_type(seed, rows):
    chance = np.random.default_rng(seed)
    n, holes = np.arange(rows), chance.random(rows) < 0.2
    runs = np.repeat(chance.integers(0, 300, rows), chance.integers(1, 40, rows))[:rows]
    more = {
        "runs": pa.array(runs, mask=runs % 3 == 0),
        "same": pa.array(["same"] * rows),
        "nothing": pa.nulls(rows, pa.string()),
        "unique": pa.array([None if hole else f"{i}" * (i % 23) for i, hole in zip(n, holes, strict=True)]),
        "noise": chance.random(rows),
        "view": pa.array([f"{i % 50:030}" for i in n], pa.string_view(), mask=holes),
        "raw": pa.array([bytes([i % 256] * 3) for i in n], pa.binary(3), mask=holes),
        "uuid": pa.array([uuid.UUID(int=int(i) % 99 << 100).bytes for i in n], pa.uuid()),
        "half": pa.array(runs.astype("f2"), mask=holes),
        "time": pa.array(runs.astype("i4"), pa.time32("ms")),
        "span": pa.array(n, pa.duration("us"), mask=holes),
        "category": pa.DictionaryArray.from_arrays(
            pa.array(runs % 3, pa.int8(), mask=holes), ["z", "y", "x"], ordered=True
        ),
    }
    table = pa.table(dict(zip((table := random_table(seed, rows)).column_names, table.columns, strict=True)) | more)
    return table.append_column(pa.field("required", pa.int32(), False), pa.array(runs, pa.int32()))


def by_arrow(path):
    return json.loads(scan(path, "--explain", "--json").stdout)["columns_decoded_by_arrow"]


def check_against_arrow(path, engine="cpu"):
    """All the rows, then most, few, and a stretch: each takes another way through the pages."""
    table = read(path)
    n = table["id"].to_numpy()
    for where, kept in [
        ("true", n >= 0),
        ("id % 5 > 0", n % 5 > 0),
        ("id % 97 = 3 OR id - 0 BETWEEN 700 AND 900", (n % 97 == 3) | (abs(n - 800) <= 100)),
    ]:
        got = scanned(path, "--where", where, engine=engine, env={"FLYBALL_SCAN_MORSEL_BYTES": "3e6"})
        got.validate(full=True)
        views = [field.name for field in table.schema if pa.types.is_string_view(field.type)]
        assert_same(got.drop_columns(views), table.drop_columns(views).filter(kept))
        for name in views:
            assert got[name].cast("string") == table[name].cast("string").filter(kept)


@both_engines
@pytest.mark.parametrize("seed", range(8))
def test_files_that_pyarrow_writes_in_random_ways(tmp_path, seed, engine):
    chance = random.Random(seed)
    options = {
        "compression": ["snappy", "none", "zstd", "snappy", "gzip", "lz4"][seed % 6],
        "data_page_version": ["1.0", "2.0"][seed // 2 % 2],
        "version": ["2.6", "2.6", "1.0"][seed % 3],
        "use_dictionary": seed % 4 != 1,
        "dictionary_pagesize_limit": chance.choice([2000, 1 << 20]),
        "data_page_size": chance.choice([1, 700, 1 << 20]),
        "write_batch_size": chance.choice([37, 1024]),
        "write_page_checksum": seed % 2 == 0,
        "store_decimal_as_integer": seed % 2 == 1,
        "use_deprecated_int96_timestamps": seed % 3 == 2,
    }
    path = put(tmp_path / "t.parquet", every_flat_type(seed, 2500), chance.choice([900, 2500]), **options)
    assert set(by_arrow(path)) <= (set() if options["use_dictionary"] else {"coded", "category"})
    check_against_arrow(path, engine)


@pytest.mark.threads
@both_engines
@pytest.mark.parametrize("writer", ["duckdb", "polars"])
def test_files_from_other_writers(tmp_path, writer, engine):
    table, path = every_flat_type(1, 2500).drop_columns(["half", "span", "uuid"]), tmp_path / "t.parquet"
    if writer == "duckdb":
        duckdb.from_arrow(table).write_parquet(str(path))
    else:
        pl.from_arrow(table).write_parquet(path, data_page_size=2000)
    assert set(by_arrow(path)) <= {"coded", "category"}
    check_against_arrow(path, engine)


@pytest.mark.threads
@both_engines
def test_other_encodings_and_nested_columns_are_left_to_arrow(tmp_path, engine):
    n = np.arange(2500)
    columns = {
        "list": [[i] * (i % 3) for i in n],
        "id": n,
        "delta": n * 3,
        "s": [f"s{i % 7}" for i in n],
        "split": n / 7,
    }
    encodings = {"delta": "DELTA_BINARY_PACKED", "split": "BYTE_STREAM_SPLIT"}
    options = {
        "use_dictionary": ["s"],
        "column_encoding": encodings,
        "write_page_index": True,
        "max_rows_per_page": 100,
    }
    path = put(tmp_path / "t.parquet", columns, 1500, **options)
    assert "but Arrow's for list, delta, split" in scan(path, "--explain").stdout
    check_against_arrow(path, engine)
    got = scanned(
        path, "--where", "id IN (450, 2222) AND delta > 0", engine=engine, env={"FLYBALL_SCAN_MORSEL_BYTES": "9e4"}
    )
    assert_same(got, read(path).take([450, 2222]))


@both_engines
def test_every_width_of_index(tmp_path, engine):
    chance = np.random.default_rng(1)
    table = pa.table({f"w{width}": chance.integers(0, 1 << width, 70_000, "i4") for width in range(18)})
    assert scanned(put(tmp_path / "t.parquet", table), engine=engine) == table


def repetitive_bytes(chance, size):
    """Literals of every length, and repeats at every distance, so that Snappy uses each kind of step."""
    made = bytearray(b"x")
    while len(made) < size:
        length = chance.randrange(chance.choice([8, 20, 70, 400, 9000]))
        back = 1 + chance.randrange(min(len(made), chance.choice([1, 12, 3000, 70_000])))
        made += chance.randbytes(length) if chance.random() < 0.4 else (made[-back:] * (length // back + 1))[:length]
    return bytes(made[:size])


@both_engines
def test_snappy_with_every_kind_of_step(tmp_path, engine):
    chance = random.Random(1)
    sizes = [0, 1, 255, 256, 257, 4095, 4096, 5120, 70_000, 300_000]
    columns = {f"b{size}": [repetitive_bytes(chance, size)] for size in sizes}
    columns |= {"zeros": [bytes(200_000)], "counting": [np.arange(30_000).tobytes()]}
    path = put(tmp_path / "t.parquet", columns, use_dictionary=False, write_statistics=False, write_page_checksum=True)
    assert scanned(path, engine=engine) == read(path)


@pytest.mark.parametrize("compression", ["snappy", "none"])
def test_the_engines_agree_on_what_damaged_pages_hold(tmp_path, compression):
    chance, n = random.Random(2), np.arange(700)
    columns = {"id": n, "few": pa.array(n % 11 // 2, mask=n % 9 == 0), "flag": pa.array(n % 3 == 0, mask=n % 50 > 40)}
    columns |= {"word": [f"w{i % 13}" for i in n], "own": pa.array([f"{i}" * (i % 5) for i in n], mask=n % 4 == 0)}
    path = put(tmp_path / "t.parquet", columns, use_dictionary=["few", "word"], compression=compression)
    whole, group = path.read_bytes(), pq.read_metadata(path).row_group(0)
    failures = 0
    for trial in range(30):
        chunk = group.column(trial % len(columns))
        start = chunk.dictionary_page_offset or chunk.data_page_offset
        damaged = bytearray(whole)
        damaged[start + chance.randrange(min(chunk.total_compressed_size, 300))] = chance.randrange(256)
        path.write_bytes(damaged)
        query = ["--where", "word <> 'w3' OR few > 1"]
        cpu, gpu = attempt(path, *query), attempt(path, *query, engine="gpu")
        assert {cpu.returncode, gpu.returncode} <= {0, 1}, trial
        assert cpu.returncode == gpu.returncode and (cpu.returncode == 0 or b"corrupt" in gpu.stderr), trial
        assert cpu.returncode == 1 or table_of(cpu) == table_of(gpu), trial
        failures += cpu.returncode
    assert 3 < failures < 30


@pytest.mark.threads
@pytest.mark.parametrize("io", ["cache", "direct", "cufile"])
def test_pages_go_to_the_gpu_by_the_paths_of_arrows_buffers(tmp_path, io):
    path = put(tmp_path / "t.parquet", every_flat_type(3, 2500).select(["id", "unique", "noise"]), 900)
    assert scanned(path, "--where", "noise < 2", "--io", io, engine="gpu") == read(path)
    seen = stats(path, "--where", "noise < 2", "--io", io, engine="gpu")
    assert seen["bytes_read"][seen["paths"][0]["io"]] > path.stat().st_size * 0.8
    assert seen["paths"][0]["io"] == io or (REAL_GPU and io == "cufile")
    assert "flyball's, on the GPU\n" in scan(path, "--explain", engine="gpu").stdout


@pytest.mark.threads
def test_the_host_decompresses_only_a_dictionary_that_would_hold_up_the_gpu(tmp_path):
    n = np.arange(60_000)
    for name, values, is_read_by_host in [
        ("counting", n, True),
        ("noise", np.random.default_rng(1).integers(0, 2**63, len(n)), False),
        ("few", n % 9000, False),
    ]:
        path = put(tmp_path / f"{name}.parquet", {"x": values})
        query = ["--where", "x % 7 = 3", "--io", "direct"]
        assert scanned(path, *query, engine="gpu")["x"].to_pylist() == values[values % 7 == 3].tolist()
        assert (stats(path, *query, engine="gpu")["bytes_read"]["cache"] > 20_000) == is_read_by_host, name


@pytest.mark.threads
@both_engines
def test_conditions_on_a_column_that_outgrows_its_dictionary(tmp_path, engine):
    n = np.arange(9000)
    keys = np.where(n < 4000, n % 20, n)
    table = pa.table(
        {"s": pa.array([f"Key {k}" for k in keys], mask=n % 13 == 0), "x": pa.array(keys / 3, mask=n % 7 == 0)}
    )
    path = put(tmp_path / "t.parquet", table, dictionary_pagesize_limit=3000, data_page_size=500, write_batch_size=100)
    for where in [
        "s LIKE '%7' OR lower(s) IN ('key 4', 'key 8000')",
        "sin(x) > 0.9 AND s <> 'Key 5'",
        "s IS NULL OR s < 'L'",
    ]:
        got = scanned(path, "--where", where, engine=engine, env={"FLYBALL_SCAN_MORSEL_BYTES": "3e5"})
        assert got == duckdb.from_arrow(table).filter(where).to_arrow_table(), where


def test_an_entry_that_fails_is_an_error_only_in_a_row_that_depends_on_it(tmp_path):
    path = put(tmp_path / "t.parquet", {"id": range(99), "x": [4.0, 9.0, -1.0] * 33})
    assert scan(path, "--where", "sqrt(x) > 2 AND id % 3 < 2", "--count").stdout == "33\n"
    assert "in row 3 of row group 1" in scan(path, "--where", "sqrt(x) > 2", status=1).stderr


@pytest.mark.threads
def test_a_large_row_group_is_shared_between_threads(tmp_path):
    n = np.arange(600_000)
    table = pa.table({"id": n, "s": pa.array(["a", "b", None]).take(n % 3)})
    assert scanned(put(tmp_path / "t.parquet", table), "--threads", 4) == table


@pytest.mark.threads
@both_engines
def test_pages_with_no_survivors_are_not_read(tmp_path, engine):
    numbers = np.random.default_rng(1).random((4, 100_000))
    columns = {"flag": np.arange(100_000) == 54_321, **{f"c{i}": column for i, column in enumerate(numbers)}}
    path = put(tmp_path / "t.parquet", columns, use_dictionary=False, max_rows_per_page=5000)
    seen = stats(path, "--where", "flag", engine=engine)
    assert seen["rows_matched"] == 1 and seen["bytes_read"]["cache"] < path.stat().st_size / 10


@pytest.mark.threads
def test_pages_are_skipped_by_their_index(tmp_path):
    n = np.arange(2000)
    columns = {
        "id": n,
        "s": [f"{i:04}" for i in n],
        "late": pa.array(n, mask=n < 1900),
        "x": np.where(n == 5, np.nan, n),
    }
    columns |= {"money": [Decimal(int(i) - 1000) / 4 for i in n], "big": n.astype("u4") + np.uint32(2**31 - 1000)}
    path = put(tmp_path / "t.parquet", columns, write_page_index=True, max_rows_per_page=100)
    for where, rows, scanned_rows in [
        ("id BETWEEN 150 AND 250", 101, 200),
        ("s = '0777' OR id < 3", 4, 200),
        ("late IS NOT NULL", 100, 100),
        ("late IS NULL", 1900, 1900),
        ("money < -240", 40, 100),
        ("big >= 2147483648", 1000, 1000),
        ("x < 100", 99, 100),
        ("x > 5000", 1, 2000),
    ]:
        seen = stats(path, "--where", where)
        assert (seen["rows_matched"], seen["rows_scanned"]) == (rows, scanned_rows), where
        assert seen["rows_skipped"]["page_index"] == 2000 - scanned_rows
    shards = [scanned(path, "--where", "id % 1000 < 5 AND id > 999", "--shard", f"{rank}/2") for rank in (0, 1)]
    assert pa.concat_tables(shards)["id"].to_pylist() == list(range(1000, 1005))


@pytest.mark.parametrize("writer", ["pyarrow", "duckdb"])
def test_row_groups_are_skipped_by_their_bloom_filters(tmp_path, writer):
    n = np.arange(4 * 2048)
    keys = n % 50 * 4 + n // 2048  # Every row group has nearly the same range, and values of its own.
    columns = {"n": keys - 100, "small": (keys - 100).astype("i1"), "big": keys.astype("u4") + np.uint32(2**31)}
    columns |= {"s": [f"k{k}" for k in keys], "day": pa.array(keys.astype("i4"), pa.date32())}
    columns |= {"id": pa.array([uuid.UUID(int=int(k) << 120 | 1).bytes for k in keys], pa.uuid())}
    table, path = pa.table(columns), tmp_path / "t.parquet"
    if writer == "duckdb":
        duckdb.from_arrow(table).write_parquet(str(path), row_group_size=2048)
    else:
        pq.write_table(table, path, 2048, bloom_filter_options={name: {"ndv": 1000} for name in columns})
    rows = pc.sum(pc.equal(keys, 41)).as_py()
    for where in [
        "n = -59",
        "-59 = small",
        "big = 2147483689",
        "s IN ('k41', 'k1000', 'k1001', 'k1002', 'k1003', 'k1004', 'k1005', 'k1006', 'k1007')",
        "day = '1970-02-11'",
        f"id = '{uuid.UUID(int=41 << 120 | 1)}'",
    ]:
        seen = stats(path, "--where", where)
        assert (seen["rows_matched"], seen["rows_skipped"]["bloom_filter"]) == (rows, 3 * 2048), where
    assert stats(path, "--where", "n <> -59")["rows_matched"] == len(n) - rows


@pytest.mark.threads
@both_engines
def test_a_damaged_page_is_an_error(tmp_path, engine):
    words = [f"word {i % 5}" for i in range(400)]
    for options, good, bad, said in [
        ({"write_page_checksum": True}, b"word 3", b"word 9", "wrong checksum"),
        ({}, b"\x06\0\0\0word 3", b"\xff\xff\0\0word 3", "values are damaged"),
        ({}, b"\x88\x46\x44", b"\xff\xff\xff", "outside its dictionary"),
    ]:
        path = put(tmp_path / "t.parquet", {"s": words}, compression="none", **options)
        assert good in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(good, bad, 1))
        done = attempt(path, engine=engine)
        assert done.returncode == 1 and said.encode() in done.stderr


def test_auto_counts_the_decoding_and_computing_that_a_gpu_would_save(tmp_path):
    n = np.arange(50_000)
    path = put(tmp_path / "t.parquet", {"few": n % 9 / 9, "many": n / 9}, use_dictionary=["few"])
    split = put(tmp_path / "u.parquet", {"many": n / 9}, use_dictionary=False, use_byte_stream_split=True)

    def reason(where, file=path):
        explained = scan(file, "--where", where, "--explain", "--json", "--threads", 1, engine="auto")
        return json.loads(explained.stdout)["engine_reason"]

    assert "less than sending" in reason("many > 0", split) and "a GPU would save" in reason("sin(many) > 0", split)
    assert "a GPU would save" in reason("many > 0")
    # A dictionary makes the function cheap.
    assert reason("sin(few) > 0") == reason("cos(exp(few)) > 0") and reason("sin(many) > 0") != reason("many > 0")
