"""GpuScan gives the rows and the errors that a sequential scan gives."""

import os
import threading

from serving import Session, assert_same_outcomes, scans_in  # isort: skip

import pytest
from random_sql import RandomTable
from scanning import both_engines

# Raise it for a long run.
SEEDS = range(int(os.environ.get("FLYBALL_TEST_SEEDS", 2)))


@both_engines
@pytest.mark.parametrize("seed", SEEDS)
def test_random_tables_and_conditions(server, engine, seed):
    table = RandomTable(f"random_{engine}_{seed}", f"{server.version} {engine} {seed}")
    server.sql("\n".join(table.creation(700)))
    queries = table.queries(150 if engine == "cpu" else 60)
    found = assert_same_outcomes(server, queries, table.name, f"SET flyball.engine = {engine};")
    assert not [outcome for outcome in found if outcome.startswith(("error 42601", "error 38000"))]
    assert sum(outcome.startswith("error") for outcome in found) < len(found) * 0.6


@both_engines
def test_while_other_sessions_update_delete_and_vacuum(server, engine):
    table = RandomTable(name := f"changing_{engine}", 7)
    server.sql("\n".join(table.creation(1500)))
    columns, done, failures = ", ".join(table.columns), threading.Event(), []

    def repeat(statement):
        with Session(server) as session:
            while not done.is_set():
                failures.append(session(f"{statement}; SELECT pg_sleep(0.02)").strip())

    near = (
        "id BETWEEN (SELECT random() * 1500) AND (SELECT 1500 * random()) AND id % 100 = (SELECT (random() * 99)::int)"
    )
    changes = f"""UPDATE {name} SET {table.column(["int4"])} = id % 7 WHERE {near};
        WITH old AS (DELETE FROM {name} WHERE {near} RETURNING *) INSERT INTO {name} SELECT id, {columns} FROM old;
        BEGIN; DELETE FROM {name} WHERE id % 500 = 1; ROLLBACK"""
    others = [
        threading.Thread(target=repeat, args=[text])
        for text in (changes, f"VACUUM (TRUNCATE off) {name}; SELECT evict('{name}')")
    ]
    for other in others:
        other.start()
    try:
        # Each statement has one snapshot for both of its scans.
        before = f"SET flyball.engine = {engine}; SET default_transaction_isolation = 'repeatable read';"
        assert_same_outcomes(server, table.queries(80), name, before)
    finally:
        done.set()
        for other in others:
            other.join()
    assert len(failures) > 4 and set(failures) == {""}


@pytest.fixture(scope="module")
def trips(server):
    server.sql("""
        CREATE TABLE trips AS SELECT i id, i % 100 / 4.0::float8 x, (i % 100 / 4.0)::float4 small,
          i % 100 * 0.25 fare, i % 100 = 0 rare,
          'city ' || i % 100 city, ('city ' || i % 100)::char(9) padded, ('c' || i % 100)::varchar(9) code,
          date '2024-01-01' + i % 100 AS day, timestamptz '2024-01-01' + i % 100 * interval '1 hour' moment,
          nullif(i % 100, 0) tip, md5((i % 100)::text)::uuid token FROM generate_series(1, 3000) i;
        VACUUM ANALYZE trips""")


@both_engines
def test_the_engine_drops_what_the_usual_conditions_do(server, trips, engine):
    for condition in [
        *["x > 24.5", "small * 2 <= 1", "fare > 24.3", "fare * 1.1 / 3 < 0.3", "id % 100 = 7", "id::int8 * id < 99"],
        *[
            "sin(x) * cos(small) > 0.45",
            "sqrt(x) + x ^ 2 + exp(-x) < 1.1",
            "abs(round(x) - 3) < 1",
            "fare::float8 < 0.3",
        ],
        *["city = 'city 7'", "city IN ('city 7', 'city 8')", "city LIKE '%y 7_'", "city COLLATE \"C\" < 'city 2'"],
        *["padded = 'city 7'", "code = 'c7'", "length(code) = 2", "rare", "tip IS NULL", "NOT (tip > 1 OR x > 3)"],
        *[
            "day = '2024-01-05'",
            "moment > now() OR moment < '2024-01-01 05:00'",
            "id NOT IN (1, NULL)",
            "x IN (1, 2.5)",
        ],
        *["token = md5('7')::uuid", "day > current_date - 7", "moment > now() - interval '1 day'"],
        *[
            "moment > date '2024-01-07'",
            "day > now()",
            "day < timestamp '2024-01-03 12:00'",
            "day - date '2024-01-01' = 5",
        ],
    ]:
        before = f"SET flyball.scan = always; SET flyball.engine = {engine}; SELECT evict('trips') \\gset\n"
        (scan,) = scans_in(server, f"SELECT * FROM trips WHERE {condition}", before)
        assert scan["Rows Removed by Engine"] + scan["Actual Rows"] == 3000, condition
        assert scan["Engine"].startswith(engine) and (scan["Path"], scan["Pages from Buffers"]) == ("page cache", 0)


def test_a_part_that_cannot_fail_does_not_stop_the_engine(server, trips):
    for part in [
        "id::text ~ '7$'",
        "lower(city) <> ''",
        "city ILIKE 'C%'",
        "coalesce(tip, 0) < 9",
        "tip IS DISTINCT FROM 5",
    ]:
        (scan,) = scans_in(server, f"SELECT * FROM trips WHERE {part} AND x + 0 + 0 + 0 + 0 < 1")
        assert scan["Rows Removed by Engine"] == 2880 and scan["Engine Filter"].startswith("(((((x +"), part


def test_a_row_is_kept_if_an_earlier_condition_may_raise_an_error(server, trips):
    conditions = ["100 / tip > 0 AND id + 0 + 0 < 5", "1 / (tip - 50) > 5 AND id + 0 + 0 + 0 < 5", "ln(x) > 99"]
    conditions += ["code::int > 0 AND id + 0 + 0 + 0 < 0", "id < 0 AND x > id + 1 / (extract(year FROM now()) * 0)"]
    conditions += ["id < 0 AND x > (SELECT 1 / min(id - id) FROM trips)", "city LIKE 'city\\'", "id * 1000000 < 0"]
    found = assert_same_outcomes(server, [f"SELECT * FROM trips WHERE {condition}" for condition in conditions])
    assert [outcome.startswith("error") for outcome in found] == [False, True, True, True, False, False, True, True]


def test_a_row_at_a_threshold_of_the_maths_library_is_left_to_postgresql(server, trips):
    for engine in ("cpu", "gpu"):
        queries = [
            f"SELECT id FROM trips WHERE {function}(x / 30 + 0.1) {operator} {function}(7.25::float8 / 30 + 0.1)"
            for function in ("sin", "cos", "tan", "exp", "ln", "log", "cbrt", "asin", "acos", "atan", "tanh")
            for operator in ("=", "<=", ">")
        ]
        found = assert_same_outcomes(server, queries, before=f"SET flyball.engine = {engine};")
        assert all(outcome.startswith("30 rows") for outcome in found[::3])


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Kiritimati", "America/New_York", "+05:30", "AAA-160BBB"])
def test_times_with_and_without_a_zone(server, trips, zone):
    moments = ["timestamp '2024-01-02 07:00'", "date '2024-01-03'", "timestamptz '2024-01-03'", "date 'infinity'"]
    queries = [
        f"SELECT id FROM trips WHERE {column} {operator} {moment}"
        for column in ("moment", "day")
        for operator in ("<", "=", ">")
        for moment in moments
    ]
    assert_same_outcomes(server, queries, before=f"SET timezone = '{zone}';")


def test_conditions_beyond_the_engines_limits(server, trips):
    conditions = [
        "id > 5 AND " + " + ".join(["x"] * 600) + " > 9",
        "id > 5 AND " + "x + (" * 40 + "x" + ")" * 40 + " > 9",
    ]
    conditions += [f"id IN ({', '.join(map(str, range(0, 100_000, 7)))})", "id = ANY ('{}')", "tip <> ALL ('{}')"]
    assert_same_outcomes(server, [f"SELECT id FROM trips WHERE {condition}" for condition in conditions])
