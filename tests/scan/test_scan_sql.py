"""Expressions mean what they mean in DuckDB, on both engines."""

import math
import os
from datetime import UTC, datetime
from decimal import Decimal

from scanning import SMALL_MORSELS, attempt, both_engines, random_table, scan, scanned, stats, table_of, write  # isort: skip

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from conftest import SANITIZED
from scan_expressions import NUMBERS, Expressions

SEEDS = int(os.environ.get("FLYBALL_TEST_SEEDS", 3 if SANITIZED else 6))


def oracle(table):
    """DuckDB on its own copy of the rows, and with no rewriting: that would move or hide overflows."""
    database = duckdb.connect()
    database.sql("SET TimeZone = 'UTC'; PRAGMA disable_optimizer")
    database.register("given", table)
    database.sql("CREATE TABLE t AS FROM given")
    return database


def answer(database, query):
    try:
        return database.sql(query).to_arrow_table()
    except (duckdb.OutOfRangeException, duckdb.ConversionException):
        return None


def ids(path, where, **options):
    return scanned(path, "--select", "id", "--where", where, **options)["id"].to_pylist()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_conditions_keep_the_rows_that_duckdb_keeps(tmp_path, seed):
    table = random_table(seed, 600)
    path = write(table, tmp_path / ["t.arrow", "t.parquet", "t.arrows"][seed % 3], 97, [None, "zstd"][seed % 2])
    database, make, compared = oracle(table), Expressions(seed), 0
    for turn in range(30):
        where = make.condition(3)
        expected = answer(database, f"SELECT id FROM t WHERE {where} ORDER BY id")
        done = attempt(path, "--select", "id", "--where", where)
        if expected is not None:
            assert done.returncode == 0, (where, done.stderr)
            assert table_of(done)["id"].to_pylist() == expected["id"].to_pylist(), where
            compared += 1
        if turn % 4 == 0:
            gpu = attempt(path, "--select", "id", "--where", where, engine="gpu")
            assert (gpu.returncode, gpu.stderr) == (done.returncode, done.stderr), where
            assert done.returncode or table_of(gpu).equals(table_of(done)), where
    assert compared >= 12


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_values_have_duckdbs_type_value_and_overflows(tmp_path, seed):
    table = random_table(100 + seed, 200)
    path, database, make = write(table, tmp_path / "t.arrow", 64), oracle(table), Expressions(100 + seed)
    for turn in range(25):
        value = make.number(2)
        aggregates = f"min({value}) AS a, max({value}) AS b, count({value}) AS c, sum({value}) AS d, avg({value}) AS e"
        expected = answer(database, f"SELECT {aggregates} FROM t WHERE id % 7 < 2")
        runs = [
            attempt(path, "--agg", aggregates, "--where", "id % 7 < 2", engine=engine)
            for engine in (["cpu", "gpu"] if turn % 5 == 0 else ["cpu"])
        ]
        for done in runs:
            if expected is None:
                assert "CASE" in value or "coalesce" in value or b"overflows" in done.stderr, value
                continue
            assert done.returncode == 0, (value, done.stderr)
            got = table_of(done)
            assert got.schema.types == expected.schema.types, value
            for name in "abcde":
                ours, theirs = got[name][0].as_py(), expected[name][0].as_py()
                if isinstance(theirs, float) and name in "de":
                    largest = sum(abs(float(expected[end][0].as_py())) for end in "ab")
                    assert not largest < 1e300 or ours == pytest.approx(theirs, abs=largest * 1e-12), value
                else:
                    assert ours == theirs or (ours != ours and theirs != theirs), (name, value)


@both_engines
def test_corners_keep_the_rows_that_duckdb_keeps(tmp_path, engine):
    columns = {"id": range(4), "raw": [b"\xff\x00", b"a\\", b"ok", None], "x": [0.12345678901234568, 0.5, 1, None]}
    columns["fine"] = pa.array([60_000_000, 1, 0, -1], pa.decimal128(38, 30))
    columns["huge"] = pa.array([9 * 10**37, 5, 7, 1], pa.decimal128(38, 0))
    table = pa.table(columns)
    paths, database = [write(table, tmp_path / name, 1) for name in ("t.arrow", "t.parquet")], oracle(table)
    for where in [
        r"raw = '\xFF\x00' OR raw IN ('a\x5c', '1', '2', '3', '4', '5', '6', '7', '8')",
        r"coalesce(raw, '\x80') > '\x7f'",
        "x = '0.12345678901234567890123'",
        "round(fine, -10) = 0 AND round(huge, -39) = 0 AND huge % fine IS NOT NULL",
        "id\u00a0>\u00a01\u00a0AND\u00a0x > 0",
    ]:
        expected = answer(database, f"SELECT id FROM t WHERE {where} ORDER BY id")["id"].to_pylist()
        assert 0 < len(expected) < 4, where
        assert [ids(path, where, engine=engine) for path in paths] == [expected] * 2, where


def test_text_that_meets_binary_is_binary_however_deep(tmp_path):
    path = write(pa.table({"s": ["é"], "raw": [b"\xff"]}), tmp_path / "t.arrow")
    deep = "least(s, " * 100 + "s" + ")" * 100
    got = scanned(path, "--agg", f"min({deep}), min(greatest({deep}, raw)), min(raw::TEXT)")
    assert [column[0].as_py() for column in got] == ["é", b"\xff", b"\xff"]


@both_engines
def test_a_null_entry_of_a_dictionary_is_null(tmp_path, engine):
    entries = {"s": [None, "a"], "list": [None, [1]]}
    table = pa.table({name: pa.DictionaryArray.from_arrays([0, 1, None], given) for name, given in entries.items()})
    got = scanned(write(table, tmp_path / "t.arrow"), "--agg", "count(s), count(list)", engine=engine)
    assert [column[0].as_py() for column in got] == [1, 1]


def test_long_entries_of_a_dictionary_are_not_copied_for_every_row_at_once(tmp_path):
    coded = pa.DictionaryArray.from_arrays(np.zeros(15_000, "int8"), ["x" * 100_000])
    seen = stats(write(pa.table({"s": coded}), tmp_path / "t.arrow"), "--where", "s IS NOT NULL", "--count")
    assert seen["rows_matched"] == 15_000 and seen["peak_memory_bytes"] < 1e9


@both_engines
def test_aggregates_of_every_type(tmp_path, engine):
    table = random_table(7, 5000)
    path = write(table, tmp_path / "t.arrow", 3000)
    ends = [f"{end}({name})" for name in table.column_names if name != "ms" for end in ("min", "max", "count")]
    sums = [f"{how}({name})" for name in NUMBERS if name[0] not in "fg" for how in ("sum", "avg")]
    aggregates = ", ".join(f"{text} AS c{i}" for i, text in enumerate([*ends, *sums, "sum(flag)", "count(*)"]))
    for where in ["id % 3 > 0", "id < 0"]:
        expected = answer(oracle(table), f"SELECT {aggregates} FROM t WHERE {where}")
        got = scanned(
            path, "--agg", aggregates, "--where", where, engine=engine, env={"FLYBALL_SCAN_MORSEL_BYTES": "400000"}
        )
        assert got.schema.types == expected.schema.types
        assert [c.cast("string").to_pylist() for c in got] == [c.cast("string").to_pylist() for c in expected]


@both_engines
def test_plain_arithmetic_is_not_fused(tmp_path, engine):
    a, b = np.random.default_rng(1).random((2, 3000))
    columns = {"id": np.arange(3000), "a": a, "b": b, "c": a * b, "x": a.astype("f4"), "y": b.astype("f4")}
    columns |= {"z": columns["x"] * columns["y"], "q": columns["x"] / columns["y"], "r": np.sqrt(a) / b}
    path = write(pa.table(columns), tmp_path / "t.arrow")
    assert len(ids(path, "a * b - c = 0 AND x * y - z = 0 AND x / y = q AND sqrt(a) / b = r", engine=engine)) == 3000


@both_engines
def test_maths_functions_are_within_their_tolerance(tmp_path, engine):
    calls = [
        "sin(x * 50)",
        "cos(x * 50)",
        "tan(x)",
        "cot(x)",
        "asin(x)",
        "acos(x)",
        "atan(x)",
        "atan2(x, -2)",
        "exp(x)",
    ]
    calls += ["ln(x)", "log(x)", "log2(x)", "log(3, x)", "sinh(x)", "cosh(x)", "tanh(x)", "asinh(x)", "acosh(1 + x)"]
    calls += ["atanh(x)", "cbrt(x)", "pow(x, 2.5)", "x ^ 2", "degrees(x)", "radians(x) * pi()"]
    given = pa.table({"x": np.random.default_rng(2).random(2000)})
    table = answer(
        oracle(given), "SELECT x, " + ", ".join(f"{call} AS y{i}" for i, call in enumerate(calls)) + " FROM t"
    )
    errors = ", ".join(f"max(abs(({call}) / y{i} - 1))" for i, call in enumerate(calls))
    got = scanned(write(table, tmp_path / "t.arrow"), "--agg", errors, engine=engine)
    assert max(column[0].as_py() for column in got) <= 1e-15


@both_engines
def test_a_float_sum_loses_almost_nothing(tmp_path, engine):
    x = np.random.default_rng(3).normal(size=20_000) * 10.0 ** np.random.default_rng(4).integers(-8, 9, 20_000)
    got = scanned(write(pa.table({"x": x}), tmp_path / "t.arrow", 7000), "--agg", "sum(x)", engine=engine)
    assert got[0][0].as_py() == pytest.approx(math.fsum(x), rel=1e-15)


@both_engines
def test_nan_nulls_and_division_by_zero(tmp_path, engine):
    columns = {"id": range(5), "x": [math.nan, math.inf, -0.0, None, 3.0], "n": [0, 1, None, 2, -7]}
    path = write(pa.table(columns), tmp_path / "t.arrow")
    for where, expected in [
        ("x > 2", [0, 1, 4]),
        ("x = 'nan' OR x = 0", [0, 2]),
        ("n NOT IN (1, NULL)", []),
        ("5 // n IS NULL AND 5 % n IS NULL", [0, 2]),
        ("1 / n = 'inf' OR n // 2 = -3 AND n % 2 = -1", [0, 4]),
    ]:
        assert ids(path, where, engine=engine) == expected, where


@both_engines
def test_a_fault_is_an_error_only_where_the_answer_depends_on_it(tmp_path, engine):
    columns = {"id": range(4), "x": [4.0, None, -1.0, 0.0], "n": pa.array([1, 2, 3, 127], pa.int8())}
    path = write(pa.table(columns), tmp_path / "t.arrow", 2)
    for where in ["x > 0 AND ln(x) > 1", "ln(x) > 1 AND x > 0", "CASE WHEN x > 0 THEN ln(x) END > 1"]:
        assert ids(path, where, engine=engine) == [0]
    assert ids(path, "n = 127 OR n + n < 3", engine=engine) == [0, 3]
    assert scanned(path, "--where", "n < 9", "--agg", "sum(n + n)", engine=engine)[0].to_pylist() == [Decimal(12)]
    said = scan(path, "--where", "id >= 0 AND n + 1 > 0", status=1, engine=engine).stderr
    assert "in row 2 of record batch 2, this overflows TINYINT" in said
    assert said.endswith("  id >= 0 AND n + 1 > 0\n              ^^^^^\n")
    assert "in row 1 of record batch 2" in scan(path, "--agg", "max(sqrt(x))", status=1, engine=engine).stderr


@both_engines
def test_a_sum_overflows_by_its_total_whatever_the_order(tmp_path, engine):
    big = Decimal(10**38 - 1)
    values = pa.array([big, big, big, big.copy_negate(), big.copy_negate()], pa.decimal128(38, 0))
    path = write(pa.table({"x": values}), tmp_path / "t.arrow", 2)
    assert scanned(path, "--agg", "sum(x)", engine=engine)[0].to_pylist() == [big]
    assert "overflows 38 digits" in scan(path, "--agg", "sum(x)", "--where", "x > 0", status=1, engine=engine).stderr


@both_engines
@pytest.mark.parametrize("suffix", [".arrow", ".parquet"])
def test_literals_are_compared_in_the_columns_unit_and_zone(tmp_path, engine, suffix):
    moments = [datetime(2024, 7, 1, hour, tzinfo=UTC) for hour in (9, 10, 11, 12)]
    zones = {"s": None, "ms": "Europe/Oslo", "us": "+05:30", "ns": "UTC"}
    columns = {unit: pa.array(moments, pa.timestamp(unit, zone)) for unit, zone in zones.items()}
    path = write(pa.table({"id": range(4), **columns}), tmp_path / f"t{suffix}", 1)
    for where, expected in [
        ("s >= '2024-07-01 10:00:00.5' AND s = ns AND ms = us", [2, 3]),
        ("ms = '2024-07-01 12:00' OR us = TIMESTAMP '2024-07-01 14:30:00'", [0, 1]),
        ("ms < '2024-07-01T12:00:00Z' AND ns > '2024-07-01 11:59:59.999999999+02'", [1, 2]),
        ("ms BETWEEN DATE '2024-01-31' + INTERVAL 5 MONTH AND '2024-07-01 12:00' AND ns < '9999-12-31'", [0, 1]),
    ]:
        assert ids(path, where, engine=engine) == expected, where
    assert "has no time zone" in scan(path, "--where", "s > '2024-07-01 10:00+02'", status=2).stderr
    assert "Give its offset" in scan(path, "--where", "ms > '2024-03-31 02:30'", status=2).stderr


@both_engines
def test_conditions_on_less_common_layouts(tmp_path, engine):
    numbers = pa.array([1, None, 3, 3, 2] * 900)
    words = pa.array(["pear", None, "a word too long to inline", "a word too long to inline", "plum"] * 900)
    columns = {
        "half": numbers.cast("float32").cast("float16"),
        "runs": pa.compute.run_end_encode(numbers),
        "codes": numbers.dictionary_encode().cast(pa.dictionary(pa.uint8(), pa.int64())),
        "d32": numbers.cast("float64").cast(pa.decimal32(5, 2)),
        "d64": numbers.cast("float64").cast(pa.decimal64(12, 2)),
        "d256": numbers.cast(pa.decimal256(30, 2)),
        "view": words.cast(pa.string_view()),
        "views": pa.DictionaryArray.from_arrays(
            words.dictionary_encode().indices, words.unique().drop_null().cast("string_view")
        ),
        "fixed": pa.array([b"aa", None, b"cc", b"cc", b"bb"] * 900, pa.binary(2)),
        "date64": pa.compute.multiply(numbers, 86_400_000).cast(pa.date64()),
        "time": numbers.cast("int32").cast(pa.time32("s")),
        "span": numbers.cast(pa.duration("ms")),
        "list": pa.array([[1], None, [], [], [2]] * 900),
        "nothing": pa.nulls(4500),
    }
    path = write(pa.table({"id": range(4500), **columns}), tmp_path / "t.arrow", 4000)
    tests = [f"{name} = 3" for name in ("half", "runs", "codes", "d32", "d64", "d256")]
    tests += ["view LIKE '%inline'", "views < 'b'", "fixed = 'cc'", "date64 = '1970-01-04'", "time = '00:00:03'"]
    tests += ["span = INTERVAL '3 milliseconds'"]
    threes = [row for row in range(4500) if row % 5 in (2, 3)]
    assert ids(path, " AND ".join(tests), engine=engine, env=SMALL_MORSELS) == threes
    assert ids(path, " OR ".join(tests), engine=engine) == threes
    assert ids(path, "list IS NULL AND nothing IS NULL", engine=engine) == list(range(1, 4500, 5))


@both_engines
def test_nulls_are_found_at_any_depth_of_encoding(tmp_path, engine):
    n = range(3000)
    coded = pa.DictionaryArray.from_arrays([[0, 1, None][i % 3] for i in n], pa.array([[1], None]))
    kinds = pa.array([i % 2 for i in n], pa.int8())
    sparse = pa.UnionArray.from_sparse(kinds, [coded, pa.array(n)])
    columns = {
        "coded": coded,
        "sparse": sparse,
        "dense": pa.UnionArray.from_dense(kinds, pa.array([i // 2 for i in n], pa.int32()), [pa.nulls(1500), coded]),
        "runs": pa.RunEndEncodedArray.from_arrays(range(2, 3001, 2), coded[:1500]),
        "coded_union": pa.DictionaryArray.from_arrays([i % 7 for i in n], sparse[:7]),
        "wrapped": pa.UnionArray.from_sparse(
            kinds, [pa.ExtensionArray.from_storage(pa.opaque(coded.type, "a", "b"), coded), pa.array(n)]
        ),
    }
    path = write(pa.table({"id": n, **columns}), tmp_path / "t.arrow")
    for name, column in columns.items():
        missing = [row for row, value in enumerate(column.to_pylist()) if value is None]
        assert 0 < len(missing) < len(n)
        assert ids(path, f"{name} IS NULL", engine=engine, env=SMALL_MORSELS) == missing, name


@both_engines
def test_long_lists(tmp_path, engine):
    path = write(pa.table({"id": range(3000), "s": map(str, range(3000))}), tmp_path / "t.arrow")
    wanted = list(range(0, 30_000, 3))
    assert ids(path, f"id IN {tuple(wanted)}", engine=engine) == wanted[:1000]
    assert ids(path, f"s IN {tuple(map(str, wanted))}", engine=engine) == wanted[:1000]
    assert ids(path, " OR ".join(f"id = {n}" for n in wanted[:200]), engine=engine) == wanted[:200]


def test_a_long_list_rules_out_just_the_row_groups_between_its_members(tmp_path):
    table = pa.table({"id": range(600), "x": np.arange(600.0), "s": [f"{n:05}" for n in range(600)]})
    path, wanted = write(table, tmp_path / "t.parquet", 3), range(-700, 50_000, 7)
    for where in [f"id IN {tuple(wanted)}", f"s IN {tuple(f'{n:05}' for n in wanted)}"]:
        seen = stats(path, "--where", where, "--count")
        assert (seen["rows_matched"], seen["row_groups_skipped"]) == (86, 200 - 86)
    # Statistics give floats no upper end.
    seen = stats(path, "--where", f"x IN {tuple(range(-30, 30, 3))}", "--count")
    assert (seen["rows_matched"], seen["row_groups_skipped"]) == (10, 190)


@pytest.mark.parametrize(
    "flag, text, said, marked",
    [
        ("--where", "pirce > 1", 'there is no column "pirce". Did you mean "Price"?', "pirce"),
        ("--where", 'city = "Oslo"', "Text goes in single quotes", '"Oslo"'),
        ("--where", "price > 1 AND", "expected a column or a value at the end", ""),
        ("--where", "(price > 1", "expected ')' at the end", ""),
        ("--where", "city = 'Oslo", "never closed", "'Oslo"),
        ("--where", "city = ‘Oslo’", "typographic quote", "‘"),
        ("--where", "price > 1 && price < 2", "Write AND", "&&"),
        ("--where", "1 < price < 2", "use BETWEEN", "<"),
        ("--where", "city = 'é' OR sqr(price) > 1", 'Did you mean "sqrt"?', "sqr(price)"),
        ("--where", "city > 5", "text and INTEGER do not mix", "city > 5"),
        ("--where", "city", "needs a condition", "city"),
        ("--where", "day = '31/05/2024'", "Write it like '2024-05-31'", "day = '31/05/2024'"),
        ("--where", "day = '2023-02-29'", "not a valid DATE", "day = '2023-02-29'"),
        ("--where", "hour('2024-05-31 10:30') = 10", "needs a time or a timestamp", "hour('2024-05-31 10:30')"),
        ("--where", "extract(dow FROM day) = 1", "expected year, quarter", "dow"),
        ("--where", "tags = 1", "can only be selected", "tags"),
        ("--where", "sum(price) > 1", "aggregate cannot be part", "sum(price)"),
        ("--where", "(" * 5000, "nested more than 128 deep", "("),
        ("--agg", "sum(city)", "sum needs a number", "sum(city)"),
        ("--agg", "avg(price), summ(price)", 'Did you mean "sum"?', "summ(price)"),
        ("--select", "city, cty", 'Did you mean "city"?', "cty"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_point_at_the_place(tmp_path, flag, text, said, marked):
    table = pa.table({"Price": [1.0], "city": ["Oslo"], "day": pa.array([1], pa.date32()), "tags": [[1]]})
    first, source, marks = scan(write(table, tmp_path / "t.arrow"), flag, text, status=2).stderr.splitlines()
    assert said in first
    assert source[marks.index("^") : len(marks)] == marked
