"""Reading: every layout, statistics, shards, and damaged files."""

import json
import os
import random
import subprocess

# First, since it skips this file where Arrow is missing.
from scanning import (
    GPU,
    SMALL_MORSELS,
    assert_same,
    attempt,
    both_engines,
    random_table,
    read,
    scan,
    scanned,
    stats,
    table_of,
    write,
)

# isort: split
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from conftest import FLYBALL, SHARED, THREAD_SANITIZED, require

LAYOUTS = [("t.arrow", None), ("t.arrow", "lz4"), ("t.arrows", None), ("t.arrows", "zstd"), ("t.parquet", "snappy")]
every_layout = pytest.mark.parametrize("name, compression", LAYOUTS)


def public_files():
    files = sorted(path for path in (SHARED / "arrow").glob("*") if path.suffix in (".arrow", ".arrows", ".parquet"))
    require(files, "the public Arrow and Parquet files")
    return files


@both_engines
def test_public_files_give_the_rows_that_pyarrow_gives(engine):
    for path in public_files():
        assert_same(scanned(path, engine=engine), read(path))


@both_engines
def test_public_files_are_filtered_as_duckdb_filters_them(engine):
    filtered = 0
    for path in public_files():
        table = read(path)
        names = [f.name for f in table.schema if pa.types.is_integer(f.type) or pa.types.is_floating(f.type)]
        names += [f.name for f in table.schema if pa.types.is_decimal(f.type)]
        where = " OR ".join(f'"{name}" > 2' for name in names[:2]) or f'"{table.column_names[0]}" IS NOT NULL'
        used = table.select(names[:2] or [0]).append_column("row", pa.array(range(len(table)), pa.int64()))
        database = duckdb.connect()
        database.register("given", used)
        database.sql("CREATE TABLE t AS FROM given")
        rows = database.sql(f"SELECT row FROM t WHERE {where} ORDER BY row").to_arrow_table()["row"]
        assert_same(scanned(path, "--where", where, engine=engine), table.take(rows))
        filtered += 0 < len(rows) < len(table)
    assert filtered >= 10


def test_public_files_can_be_printed_and_written(tmp_path):
    for path in public_files():
        table = read(path)
        assert len([json.loads(line) for line in scan(path, "--json").stdout.splitlines()]) == len(table)
        assert scan(path).stdout.count("\n") == len(table) + 1
        scan(path, "-o", tmp_path / "out.arrow")
        assert_same(read(tmp_path / "out.arrow"), table)


@pytest.mark.threads
@both_engines
@every_layout
def test_rows_keep_their_order_across_batches_and_files(tmp_path, engine, name, compression):
    table = random_table(1, 2600)
    parts = [
        write(table[:2300], tmp_path / name, 2100, compression),
        write(table[2300:], tmp_path / f"2{name}", 70, compression),
    ]
    got = scanned(
        *parts,
        "--where",
        "id % 3 > 0 OR flag",
        "--threads",
        3,
        engine=engine,
        env={"FLYBALL_SCAN_MORSEL_BYTES": "150000"},
    )
    keeps = pc.or_kleene(pa.array(np.arange(2600) % 3 > 0), table["flag"])
    assert_same(got, table.filter(keeps))


@pytest.mark.threads
@both_engines
@pytest.mark.parametrize("io", ["cache", "direct"])
def test_columns_of_any_type_can_be_selected(tmp_path, engine, io):
    n = range(700)
    numbers = pa.array(n)
    lists = pa.array([None if i % 7 == 0 else [str(i)] * (i % 4) for i in n])
    table = pa.table(
        {
            "id": numbers,
            "list": lists,
            "list_view": pa.array(lists.to_pylist(), pa.list_view(pa.string())),
            "struct": pa.array([None if i % 5 == 0 else {"a": i % 2 == 0, "b": [i]} for i in n]),
            "map": pa.array([[("k", i)] * (i % 3) for i in n], pa.map_(pa.string(), pa.int32())),
            "vector": pa.array([None if i % 11 == 0 else [i, None, -i] for i in n], pa.list_(pa.float32(), 3)),
            "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(2800, dtype="i2").reshape(700, 2, 2)),
            "view": pa.array([None if i % 9 == 0 else "x" * (i % 30) for i in n], pa.string_view()),
            "union": pa.UnionArray.from_sparse(pa.array([i % 2 for i in n], pa.int8()), [numbers, lists]),
            "runs": pc.run_end_encode(pa.array([i // 10 for i in n])),
            "codes": pa.ListArray.from_arrays(range(701), pa.array([str(i % 4) for i in n]).dictionary_encode()),
            "uuid": pa.array([bytes([i % 256]) * 16 for i in n], pa.uuid()),
            "wide": numbers.cast(pa.decimal256(60, 3)),
            "interval": pa.array([(i, 1, 2) for i in n], pa.month_day_nano_interval()),
        }
    )
    path = write(table, tmp_path / "t.arrow", 450)
    expected = [row for row in table.to_pylist() if row["id"] % 5 < 2]
    got = scanned(path, "--where", "id % 5 < 2", "--io", io, engine=engine, env=SMALL_MORSELS)
    assert (got.schema, got.to_pylist()) == (table.schema, expected)
    printed = [json.loads(line) for line in scan(path, "--where", "id = 13", "--json").stdout.splitlines()]
    assert printed[0]["uuid"] == "0d0d0d0d-0d0d-0d0d-0d0d-0d0d0d0d0d0d"
    assert {key: printed[0][key] for key in ("list", "struct", "vector", "union", "runs", "codes")} == {
        "list": ["13"], "struct": {"a": False, "b": [13]}, "vector": [13, None, -13], "union": ["13"],
        "runs": 1, "codes": ["1"],
    }  # fmt: skip


@pytest.mark.threads
@both_engines
def test_nested_dictionaries_and_views_come_through_at_their_own_size(tmp_path, engine):
    n = range(300)
    codes = pa.array([None if i % 7 == 0 else i % 3 for i in n], pa.int8())
    words = pa.DictionaryArray.from_arrays(codes, ["c", "b", "a"], ordered=True)
    views = pa.array([None if i % 9 == 0 else f"{i:040}" for i in n], pa.string_view())
    pair = pa.StructArray.from_arrays([views, words], ["view", "word"])
    wrapped = pa.ExtensionArray.from_storage(pa.opaque(views.type, "a", "b"), views)
    kinds, places = pa.array([i % 2 for i in n], pa.int8()), pa.array([i // 2 for i in n], pa.int32())
    table = pa.table(
        {
            "id": n,
            "nan": pa.DictionaryArray.from_arrays(codes, pa.array([1.0, float("nan"), None])),
            "lists": pa.DictionaryArray.from_arrays(codes, pa.array([[float("nan")], [], None])),
            "pair": pair,
            "pairs": pa.LargeListArray.from_arrays(range(301), pair),
            "one_pair": pa.FixedSizeListArray.from_arrays(pair, 1),
            "map": pa.MapArray.from_arrays(range(301), pa.array(n), pair),
            "wrapped": pa.StructArray.from_arrays([wrapped], ["inner"]),
        }
    )
    whole = {
        "union": pa.UnionArray.from_dense(kinds, places, [views, words]),
        "runs": pa.RunEndEncodedArray.from_arrays(pa.array(range(1, 301), pa.int32()), words),
        "backward": pa.ListViewArray.from_arrays(n[::-1], [1] * 300, pair),
    }
    for given in [table, pa.table({"id": n, **whole})]:
        path = write(given, tmp_path / "t.arrow", 200)
        done = attempt(path, "--where", "id % 2 = 0", engine=engine)
        got = table_of(done)
        got.validate(full=True)
        assert (got.schema, repr(got.to_pylist())) == (given.schema, repr(given.to_pylist()[::2]))
        assert len(done.stdout) < path.stat().st_size


@both_engines
def test_batches_whose_run_ends_are_too_short_for_them_all(tmp_path, engine):
    runs = pa.RunEndEncodedArray.from_arrays(pa.array([20_000], pa.int16()), pa.array([7]))
    table = pa.table({"runs": pa.chunked_array([runs] * 2)})
    assert scanned(write(table, tmp_path / "t.arrow"), engine=engine)["runs"].to_pylist() == [7] * 40_000


@pytest.mark.threads
@both_engines
@pytest.mark.parametrize("compression", [None, "lz4"])
def test_views_in_no_order_are_not_copied_again_for_each_morsel(tmp_path, engine, compression):
    import polars as pl

    ids = np.random.default_rng(0).permutation(4000)
    frame = pl.DataFrame({"id": ids, "s": [None if i % 9 == 0 else str(i) * (i % 40) for i in ids]}).sort("id")
    table = frame.to_arrow(compat_level=pl.CompatLevel.newest())
    done = attempt(write(table, tmp_path / "t.arrow", None, compression), engine=engine, env=SMALL_MORSELS)
    assert table_of(done).equals(table)
    assert len(done.stdout) < 2 * table.nbytes


def test_long_text_that_repeats_in_parquet_is_decoded_a_little_at_a_time(tmp_path):
    path = tmp_path / "t.parquet"
    duckdb.sql(f"COPY (SELECT repeat('x', 3000) || i % 3 AS s FROM range(3000) t(i)) TO '{path}'")
    got = scanned(path, env={"FLYBALL_SCAN_MORSEL_BYTES": "1000000"})
    assert got["s"].to_pylist() == ["x" * 3000 + str(i % 3) for i in range(3000)]
    trial, *rest = got.to_batches()
    assert trial.nbytes < 1_000_000 and max(batch.nbytes for batch in rest) < 1_000_000 / 7


@both_engines
@pytest.mark.parametrize("name, compression", LAYOUTS[:4])
def test_dictionary_deltas_after_an_empty_batch(tmp_path, engine, name, compression):
    words = [str(i) for i in range(40)]
    chunks = [pa.DictionaryArray.from_arrays(pa.array(range(k), pa.int16()), words[: k + 1]) for k in (0, 3, 3, 39)]
    batches = [pa.record_batch({"s": chunk}) for chunk in chunks]
    options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True, compression=compression)
    opener = pa.ipc.new_stream if name == "t.arrows" else pa.ipc.new_file
    with opener(tmp_path / name, batches[0].schema, options=options) as writer:
        for batch in batches:
            writer.write_batch(batch)
    got = scanned(tmp_path / name, "--where", "s LIKE '%2'", engine=engine)
    assert got["s"].to_pylist() == ["2", "2", "2", "12", "22", "32"]


@pytest.mark.threads
@both_engines
@pytest.mark.parametrize("name", ["t.arrow", "t.arrows"])
def test_few_survivors_are_picked_without_reading_their_columns(tmp_path, engine, name):
    n = np.arange(6000)
    table = random_table(5, 6000).append_column(
        "vector", pa.FixedSizeListArray.from_arrays(np.repeat(n, 3).astype("i2"), 3)
    )
    path, env = write(table, tmp_path / name, 2501), {"FLYBALL_SCAN_MORSEL_BYTES": "300000"}
    done = attempt(path, "--where", "id % 41 = 3", "--stats", "--json", engine=engine, env=env)
    assert_same(table_of(done), table.filter(n % 41 == 3))
    assert json.loads(done.stderr)["bytes_read"]["cache"] < path.stat().st_size / 5
    # The share that survives changes along the file, and the way of reading follows it.
    got = scanned(path, "--where", "id % 41 = 3 OR id BETWEEN 2000 AND 4000", "--threads", 1, engine=engine, env=env)
    assert_same(got, table.filter((n % 41 == 3) | ((n >= 2000) & (n <= 4000))))


@pytest.mark.threads
@both_engines
def test_damage_in_a_picked_row_is_an_error(tmp_path, engine):
    codes = pa.DictionaryArray.from_arrays(pa.array(range(99, -1, -1), pa.int32()), pa.array(np.arange(100.0)))
    table = pa.table({"id": range(100), "s": ["abc"] * 100, "code": codes})
    for good, bad, said in [
        ([6, 9, 12], [6, 2**30, 12], "offsets point outside"),
        ([98, 97, 96], [98, 100, 96], "outside its dictionary"),
    ]:
        path = damaged(write(table, tmp_path / "t.arrow"), good, bad)
        assert said in scan(path, "--where", "id = 2", status=1, engine=engine).stderr


@pytest.mark.skipif(THREAD_SANITIZED, reason="the thread sanitizer keeps a record of every byte read")
def test_pages_that_are_read_in_place_leave_the_process(tmp_path):
    path = write(pa.table({"x": np.ones(1 << 24)}), tmp_path / "t.arrow", 1 << 19)
    query = ["--threads", 1, "--io", "cache", "--where"]
    seen, idle = (
        stats(path, *query, where, env={"FLYBALL_SCAN_MORSEL_BYTES": "4.2e6"}) for where in ("x < 0", "false")
    )
    assert seen["bytes_read"]["cache"] >= 8 << 24
    assert seen["peak_memory_bytes"] - idle["peak_memory_bytes"] < path.stat().st_size * 0.8


@pytest.mark.threads
@both_engines
@pytest.mark.parametrize("where", ["id % 20 = 0", "true"])
def test_a_file_that_shrinks_during_the_scan_is_an_error(tmp_path, engine, where):
    path = write(pa.table({"id": np.arange(2_000_000), "x": np.ones(2_000_000)}), tmp_path / "t.arrow", 500_000)
    command = [FLYBALL, "scan", path, "--where", where, "--format", "csv", "--threads", "2", "--engine", engine]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=os.environ | GPU | SMALL_MORSELS
    ) as child:
        child.stdout.read(1)  # It now waits for this pipe, far from the end.
        os.truncate(path, 100)
        assert b"shrank" in child.communicate(timeout=60)[1]
    assert child.returncode == 1


@pytest.mark.threads
@every_layout
def test_a_file_that_is_written_to_during_the_scan_is_an_error(tmp_path, name, compression):
    path = write(pa.table({"id": np.arange(400_000)}), tmp_path / name, 10_000, compression)
    os.utime(path, (0, 0))
    command = [FLYBALL, "scan", path, "--format", "csv", "--threads", "2"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=os.environ | SMALL_MORSELS
    ) as child:
        child.stdout.read(1)
        with path.open("r+b") as file:
            file.write(path.read_bytes())
        assert b"was written to" in child.communicate(timeout=60)[1]
    assert child.returncode == 1


@both_engines
def test_batches_that_are_empty_all_null_or_without_validity(tmp_path, engine):
    schema = pa.schema({"x": pa.int32(), "s": pa.string()})
    batches = [([], []), ([None] * 3, [None] * 3), ([1, 5], ["a", ""]), ([], []), ([7, None], [None, "b"])]
    table = pa.Table.from_batches([pa.record_batch(list(batch), schema) for batch in batches])
    with pa.ipc.new_file(path := tmp_path / "t.arrow", schema) as writer:
        for batch in batches:
            writer.write_batch(pa.record_batch(list(batch), schema))
    for where in ["x > 1", "NOT x > 1", "x IS NULL OR s = ''"]:
        assert (
            scanned(path, "--where", where, engine=engine).to_pylist()
            == duckdb.from_arrow(table).filter(where).to_arrow_table().to_pylist()
        )
    assert scan(path, "--count", engine=engine).stdout == "7\n"


@pytest.mark.threads
@both_engines
def test_dictionaries_that_change(tmp_path, engine):
    chunks = [pa.array(words).dictionary_encode() for words in (["a", "b", None], ["c", "a"], ["b", "b", "d"])]
    path = write(pa.table({"s": pa.chunked_array(chunks)}), tmp_path / "t.arrows")
    for name in ["out.arrow", "out.arrows", "out.parquet"]:
        scan(path, path, "--where", "s IS DISTINCT FROM 'a'", "-o", tmp_path / name, engine=engine)
        assert scanned(tmp_path / name, engine=engine)["s"].to_pylist() == ["b", None, "c", "b", "b", "d"] * 2
        assert read(tmp_path / name)["s"].to_pylist() == ["b", None, "c", "b", "b", "d"] * 2


@both_engines
@pytest.mark.parametrize("name, compression", [LAYOUTS[i] for i in (0, 1, 2, 4)])
def test_only_the_needed_columns_are_read(tmp_path, engine, name, compression):
    numbers = np.random.default_rng(1).random((10, 40_000))
    path = write(pa.table({f"c{i}": column for i, column in enumerate(numbers)}), tmp_path / name, 20_000, compression)
    seen = stats(path, "--where", "c3 < 0.5", "--select", "c7", engine=engine)
    assert seen["rows_matched"] == (numbers[3] < 0.5).sum()
    assert 0.15 < sum(seen["bytes_read"].values()) / path.stat().st_size < 0.25
    for where in ("c3 < 0.5", "c3 < 2"):
        seen = stats(path, "--where", where, "--select", "c3", engine=engine)
        assert 0.08 < sum(seen["bytes_read"].values()) / path.stat().st_size < 0.15


def test_row_groups_are_skipped_by_their_statistics(tmp_path):
    n = np.arange(1000)
    columns = {"id": n, "small": n.astype("u2"), "x": np.where(n == 5, np.nan, n), "s": [f"{i:04}" for i in n]}
    columns |= {
        "day": pa.array(n.astype("i4"), pa.date32()),
        "late": pa.array(n, mask=n < 900),
        "t": pa.array(n, pa.timestamp("s")),
    }
    columns |= {
        "money": pa.array(n * 1.0).cast(pa.decimal128(9, 2)),
        "big": pa.array(n.astype("u8") + np.uint64(2**63 - 500)),
    }
    path = write(pa.table(columns), tmp_path / "t.parquet", 100)
    for where, rows, skipped in [
        ("id >= 950", 50, 9),
        ("small BETWEEN 150 AND 250.5", 101, 8),
        ("id IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 999) OR s = '0500'", 12, 7),
        ("NOT (day < '1972-09-01')", 26, 9),
        ("t < '1970-01-01 00:01:00'", 60, 9),
        ("late IS NOT NULL", 100, 9),
        ("late IS NULL", 900, 1),
        ("money < 99.5", 100, 9),
        ("big >= 9223372036854775808", 500, 5),
        ("x < 100", 99, 9),
        ("x > 2000", 1, 0),  # NaN is above every number, and statistics do not show it.
    ]:
        seen = stats(path, "--where", where)
        assert (seen["rows_matched"], seen["row_groups_skipped"]) == (rows, skipped), where
        assert seen["rows_scanned"] == 1000 - 100 * skipped


@pytest.mark.parametrize(
    "name, rows", [("t.arrow", 1000), ("t.arrow", 9), ("t.arrows", 10), ("t.parquet", 400), ("t.parquet", 11)]
)
def test_shards_lose_and_repeat_no_row(tmp_path, name, rows):
    table = pa.table({"id": range(1000), "s": [str(i) for i in range(1000)]})
    files = [write(table[:701], tmp_path / name, rows), write(table[701:], tmp_path / f"2{name}", rows)]
    # Workers may differ in everything but the files and the world.
    ways = [("cpu", {}), ("gpu", {}), ("cpu", {"FLYBALL_SCAN_MORSEL_BYTES": "500"})]
    shards = [
        scanned(*files, "--shard", f"{rank}/3", "--where", "id >= 30", engine=engine, env=env)
        for rank, (engine, env) in enumerate(ways)
    ]
    assert pa.concat_tables(shards).sort_by("id").equals(table[30:])
    assert all(280 < len(shard) < 370 for shard in shards)


def test_a_string_column_of_over_2_gb_streams(tmp_path):
    batch = pa.record_batch({"s": pa.array(["x" * 65_535 + "y"] * 511 + ["z"])})
    with pa.ipc.new_file(
        path := tmp_path / "t.arrow", batch.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")
    ) as writer:
        for _ in range(70):
            writer.write_batch(batch)
    done = scan(path, "--format", "arrow", "-o", "/dev/null", "--where", "s < 'y'", "--stats", "--json", "--threads", 2)
    seen = json.loads(done.stderr)
    assert seen["rows_matched"] == 70 * 511
    assert seen["bytes_scanned"] > 2**31


@pytest.mark.threads
def test_folders_pipes_and_limits(tmp_path):
    (folder := tmp_path / "set" / "day=2").mkdir(parents=True)
    write(pa.table({"id": [3, 4]}), folder / "a.parquet")
    stream = write(pa.table({"id": [1, 2]}), tmp_path / "set" / "a.arrows")
    (tmp_path / "set" / "_SUCCESS").touch()
    assert scanned(tmp_path / "set", "-", input=stream.read_bytes())["id"].to_pylist() == [1, 2, 3, 4, 1, 2]
    assert [scanned(tmp_path / "set", "--limit", n)["id"].to_pylist() for n in (0, 3, 9)] == [
        [],
        [1, 2, 3],
        [1, 2, 3, 4],
    ]
    # A limit ends the scan even though the pipe stays open.
    with subprocess.Popen(
        [FLYBALL, "scan", "-", "--limit", "1", "--json"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdin.write(stream.read_bytes()[:-8])
        child.stdin.flush()
        assert (child.wait(60), child.stdout.read()) == (0, b'{"id":1}\n')
    assert b"read from its end" in attempt("-", input=(folder / "a.parquet").read_bytes()).stderr


def test_a_second_stream_behind_the_first_is_an_error(tmp_path):
    path = write(pa.table({"id": [1, 2]}), tmp_path / "t.arrows")
    path.write_bytes(path.read_bytes() * 2)
    for done in [attempt(path, "--count"), attempt("-", "--count", input=path.read_bytes())]:
        assert done.returncode == 1 and b"bytes after the stream's end marker" in done.stderr


def test_a_stream_with_no_end_marker_is_read_with_a_warning(tmp_path):
    path = write(pa.table({"id": range(9)}), tmp_path / "t.arrows", 4)
    assert attempt(path).stderr == b""
    path.write_bytes(path.read_bytes()[:-8])
    for done in [attempt(path), attempt("-", input=path.read_bytes())]:
        assert len(table_of(done)) == 9 and done.stderr.count(b"may be cut short") == 1


def test_a_footers_total_of_rows_may_be_zero_but_not_wrong(tmp_path):
    path = write(pa.table({"id": range(6)}), tmp_path / "t.parquet", store_schema=False)
    whole, total = path.read_bytes(), b"\x16\x0c\x19\x1c"  # Thrift for 6 rows, and then a list of one row group.
    assert whole.count(total) == 1
    path.write_bytes(whole.replace(total, b"\x16\x00\x19\x1c"))
    assert scanned(path)["id"].to_pylist() == list(range(6))
    path.write_bytes(whole.replace(total, b"\x16\x0e\x19\x1c"))
    assert "do not add up" in scan(path, status=1).stderr


@pytest.mark.threads
def test_an_arrow_file_gets_each_entry_of_differing_dictionaries_once(tmp_path):
    chunks = [pa.array([None, *(str(n + i) for i in range(30))]).dictionary_encode() for n in range(0, 600, 10)]
    table = pa.table({"s": pa.chunked_array(chunks)})
    scan(write(table, tmp_path / "t.arrows"), "-o", tmp_path / "out.arrow")
    got = read(tmp_path / "out.arrow")["s"]
    assert got.to_pylist() == table["s"].to_pylist()
    assert got.chunks[-1].dictionary.to_pylist() == list(map(str, range(620)))


@pytest.mark.parametrize(
    "content, said",
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "not an Arrow or Parquet file"),
        (b"\0" * 99, "not an Arrow"),
        (b"ARROW1", "cut off"),
        (b"PAR1", "cut off"),
    ],
)
def test_other_files_are_named_for_what_they_are(tmp_path, content, said):
    (path := tmp_path / "t.arrow").write_bytes(content)
    assert said in scan(path, status=1).stderr
    assert "No such file" in scan(tmp_path / "absent", status=1).stderr


@every_layout
def test_a_cut_off_file_is_an_error(tmp_path, name, compression):
    whole = write(random_table(2, 300), tmp_path / name, 100, compression).read_bytes()
    for size in [9, len(whole) // 3, len(whole) * 9 // 10, len(whole) - 9, len(whole) - 1]:
        (tmp_path / name).write_bytes(whole[:size])
        done = scan(tmp_path / name, "--count", status=1)
        assert "is cut off or corrupt" in done.stderr and not done.stdout


def damaged(path, good, bad):
    good, bad, content = np.array(good, "i4").tobytes(), np.array(bad, "i4").tobytes(), path.read_bytes()
    assert content.count(good) == 1
    path.write_bytes(content.replace(good, bad))
    return path


@both_engines
@pytest.mark.parametrize("offsets", [[0, 3, 2**30, 9, 12], [0, 3, 6, 9, 999], [-4, 3, 6, 9, 12], [0, 9, 6, 9, 12]])
def test_offsets_outside_their_buffer_are_an_error(tmp_path, engine, offsets):
    for column, where in [(["abc"] * 4, "s LIKE '%c'"), ([[0.5] * 3] * 4, "true")]:
        path = damaged(write(pa.table({"s": column}), tmp_path / "t.arrow"), [0, 3, 6, 9, 12], offsets)
        for flags in [("--where", where), ()]:
            assert (
                "offsets point outside"
                in scan(path, *flags, "-o", tmp_path / "out.csv", status=1, engine=engine).stderr
            )
    assert os.listdir(tmp_path) == ["t.arrow"]


@pytest.mark.threads
@both_engines
@pytest.mark.parametrize("index", [3, -1])
def test_an_index_outside_its_dictionary_is_an_error(tmp_path, engine, index):
    table = pa.table({"s": pa.array(list("abccba")).dictionary_encode()})
    path = damaged(write(table, tmp_path / "t.arrow"), [0, 1, 2, 2, 1, 0], [0, 1, 2, index, 1, 0])
    for flags in [("--where", "s = 'a'", "--count"), ()]:
        assert "outside its dictionary" in scan(path, *flags, status=1, engine=engine).stderr


@both_engines
@every_layout
def test_random_damage_never_crashes(tmp_path, engine, name, compression):
    table = random_table(3, 40).select(["id", "flag", "s", "coded", "d30"])
    table = table.append_column("list", pa.array([[str(i)] for i in range(40)]))
    whole, chance, outcomes = write(table, tmp_path / name, 20, compression).read_bytes(), random.Random(1), set()
    for _ in range(int(os.environ.get("FLYBALL_TEST_DAMAGE", 20))):
        content = bytearray(whole)
        for _ in range(3):
            content[chance.randrange(len(content))] = chance.choice([0, 255, 127, chance.randrange(256)])
        (tmp_path / name).write_bytes(content)
        done = attempt(tmp_path / name, "--where", "s < 'b' OR coded LIKE '%a%'", engine=engine)
        assert done.returncode == 0 or (done.returncode in (1, 2) and done.stderr.startswith(b"flyball: ")), done.stderr
        assert done.returncode or len(table_of(done)) <= 40
        outcomes.add(done.returncode)
    assert 1 in outcomes
