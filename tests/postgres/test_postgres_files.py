"""Arrow and Parquet files as foreign tables."""

import json
import random
import uuid

from serving import Session, outcomes, quoted, scans_in  # isort: skip

import pyarrow as pa
import pytest
from scanning import REAL_GPU, both_engines, put, random_table


@pytest.fixture(scope="module")
def lake(server):
    folder = server.folder / "lake"
    table = random_table(5, 1500)
    table = table.append_column("token", pa.array([uuid.UUID(int=i % 3).bytes for i in range(1500)], pa.uuid()))
    put(
        folder / "mixed.parquet",
        table.append_column("clock", pa.array([i * 10**6 for i in range(1500)], pa.time64("us"))),
        400,
    )
    for year in (2023, 2024):
        put(folder / "trips" / f"year={year}" / "part-0.parquet", {"Fare": [1.5, 200.0], "pick up": ["a", None]})
    odd = {"raw": [b"\0\xff\\'a", None], "list": [[1, None], None], "meta": [{"é": "\n"}, None], 'x"; DROP': ["'", ""]}
    odd |= {"span": pa.array([1500, None], pa.duration("ns")), "w" * 70: [1, 2], "none": [None, None]}
    put(folder / "odd.arrow", odd)
    (folder / "notes.txt").write_text("not a table")
    with Session(server) as session:
        said = session(f"IMPORT FOREIGN SCHEMA lake FROM SERVER flyball INTO public OPTIONS (path '{folder}')")
    assert '"notes.txt" is left out' in said and "ERROR" not in said
    return folder


def test_each_file_and_folder_becomes_a_table_of_the_types_that_suit_it(server, lake):
    assert server.sql('SELECT * FROM trips WHERE "Fare" > 100; SELECT count(*) FROM trips') == "200||2023\n200||2024\n4"
    first, second = json.loads(server.sql("SELECT json_agg(odd) FROM odd"))
    assert list(first.values()) == ["\\x00ff5c2761", [1, None], {"é": "\n"}, "'", "00:00:00.000001", 1, None]
    assert list(second.values()) == [None, None, None, "", None, 2, None]
    types = ", ".join(f"pg_typeof({name})" for name in ("i8", "u32", "u64", "f32", "utc", "coded", "token"))
    assert (
        server.sql(f"SELECT {types} FROM mixed LIMIT 1")
        == "smallint|bigint|numeric|real|timestamp with time zone|text|uuid"
    )
    table, ours = (
        random_table(5, 1500),
        json.loads(
            server.sql(
                "SELECT json_agg(json_build_array(f64::text, s, d30::text, extract(epoch FROM utc)::text)) FROM mixed"
            )
        ),
    )
    for row, (real, text, decimal, seconds) in zip(table.drop_columns("ns").to_pylist(), ours, strict=True):
        assert repr(row["f64"]) == repr(real and float(real)) and row["s"] == text
        assert decimal == (None if row["d30"] is None else f"{row['d30']:f}")
        assert (seconds and float(seconds)) == (row["utc"] and row["utc"].timestamp())


@both_engines
def test_conditions_mean_what_they_mean_in_a_table(server, lake, engine):
    server.sql("CREATE TABLE IF NOT EXISTS copied AS TABLE mixed")
    chance = random.Random(engine)
    constants = {
        "i8 u16 i64": ["3", "-2", "70000", "9223372036854775807", "1.5"],
        "f32 f64": ["0.1", "0.1::real", "2.25", "'NaN'", "'-0'", "1e300::float8"],
        "d5 d30 u64": ["1.5", "-0.001", "3", "1e40", "'NaN'"],
        "s large coded": ["'ab'", "'é'", "'it''s'", "''", "'b' COLLATE \"C\""],
        "day": ["'2020-09-10'", "'infinity'", "current_date"],
        "ms us ns utc": ["'2020-09-13 12:26:40'", "'2020-09-13 08:26:40.000001'", "'2020-09-14'::date"],
        "token": [f"'{uuid.UUID(int=1)}'"],
        "clock": ["'00:10'", "'24:00'"],
    }

    def test():
        names, values = chance.choice(list(constants.items()))
        name, negation = chance.choice(names.split()), chance.choice(["", "NOT "])
        comparison = f"{name} {chance.choice(['=', '<>', '<', '>='])} {chance.choice(values)}"
        pattern = quoted(chance.choice(["a%", "_", "b\\%", "%ï%"]))
        others = [f"{name} {negation}IN ({values[0]}, {chance.choice(values)})", f"{name} IS {negation}NULL"]
        return chance.choice([comparison] * 4 + others + [f"coded {negation}LIKE {pattern}", f"{negation}flag"])

    # The stand-in GPU takes a second to compile each.
    conditions = [
        chance.choice([test(), test(), f"{test()} OR {test()}", f"{test()} AND {test()}"])
        for _ in range(120 if engine == "cpu" else 0)
    ]
    if engine == "gpu":
        if not REAL_GPU:
            pytest.skip("the server's user may not reach the stand-in's compiler")
        conditions = [f"({test()}) OR ({test()})" for _ in range(6)]
    found = [
        outcomes(
            server,
            [f"SELECT id, s FROM {name} WHERE {c}" for c in conditions],
            before=f"SET flyball.engine = {engine};",
        )
        for name in ("mixed", "copied")
    ]
    assert [
        (c, a[0], b[1]) for c, a, b in zip(conditions, *found, strict=True) if a[0] != b[1] or "error" in a[0]
    ] == []


def test_conditions_and_columns_are_pushed_down(server, lake):
    for condition in [
        *["i32 > 3", "f32 < 0.1", "d18 BETWEEN 1 AND 2.5", "s IN ('a', 'it''s')", "coded LIKE 'a\\_%'", "NOT flag"],
        *["day = '2020-09-10' OR i8 IS NULL", "utc > '2020-09-14'", "ms < '2020-09-14'", "clock < '00:10'"],
        *[f"token = '{uuid.UUID(int=1)}'", "utc > now() - interval '1 day'", "u64 = 3"],
    ]:
        (scan,) = scans_in(server, f"SELECT id FROM mixed WHERE {condition}")
        assert scan["Rows Removed by Filter"] == 0 and scan["Actual Rows"] < 1500 and scan["Columns Read"] <= 3, (
            condition
        )
    assert server.sql("SELECT (SELECT count(*) FROM mixed WHERE id < k) FROM generate_series(2, 4) k") == "2\n3\n4"


def test_a_column_of_another_type_is_compared_only_by_postgresql(server, lake):
    server.sql(f"""CREATE FOREIGN TABLE rounded (fare numeric(5, 0), place text OPTIONS (column_name 'pick up'),
        absent int) SERVER flyball OPTIONS (path '{lake}/trips/*/*.parquet')""")
    assert server.sql("SELECT fare, place FROM rounded WHERE fare = 2") == "2|a\n2|a"
    with pytest.raises(RuntimeError, match='no column "absent"'):
        server.sql("TABLE rounded")


def test_only_roles_that_may_read_server_files_can_name_a_path(server, lake):
    server.sql("""CREATE ROLE guest; CREATE SCHEMA own AUTHORIZATION guest;
        GRANT USAGE ON FOREIGN SERVER flyball TO guest; GRANT SELECT ON trips TO guest""")
    create = "CREATE FOREIGN TABLE own.{} (id int8) SERVER flyball OPTIONS ({})"
    server.sql(create.format("given", f"path '{lake}/mixed.parquet'") + "; ALTER TABLE own.given OWNER TO guest")
    with Session(server) as session:
        assert session("SET ROLE guest; SELECT count(*) FROM trips") == "4"
        for statement in [
            create.format("t", f"path '{lake}/mixed.parquet'"),
            f'IMPORT FOREIGN SCHEMA "{lake}/absent" FROM SERVER flyball INTO own',
            f"ALTER FOREIGN TABLE own.given OPTIONS (SET path '{lake}/odd.arrow')",
        ]:
            assert "pg_read_server_files" in session(statement)
        session("RESET ROLE; GRANT pg_read_server_files TO guest; SET ROLE guest")
        assert "not absolute" in session(create.format("t", "path '-'"))
        assert 'no option "filename"' in session(create.format("t", "filename '/a'"))
        assert "absent" in session(create.format("t", f"path '{lake}/absent'") + "; TABLE own.t")
