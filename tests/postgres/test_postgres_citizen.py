"""GpuScan among the rest of PostgreSQL: plans, cursors, transactions, storage, and failures."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from serving import Session, ask_worker, assert_same_outcomes, scans_in  # isort: skip

import pytest
from conftest import SANITIZED, wait_until
from scanning import LIBRARIES, REAL_GPU, both_engines, standins_only

pytestmark = pytest.mark.threads


def make_table(server, name, rows=5000):
    server.sql(f"""CREATE TABLE {name} AS SELECT i id, i % 100 n, 'row ' || i note FROM generate_series(1, {rows}) i;
        VACUUM ANALYZE {name}; SELECT evict('{name}')""")
    return server.data / server.sql(f"SELECT pg_relation_filepath('{name}')")


@pytest.fixture(scope="module", autouse=True)
def numbers(server):
    make_table(server, "t")


def test_rescans_limits_parameters_and_system_columns(server):
    queries = [
        "SELECT k, (SELECT sum(id) FROM t WHERE n = k) FROM generate_series(1, 20) k",
        "SELECT * FROM generate_series(1, 9) k, LATERAL (SELECT id FROM t WHERE n > k * 10 LIMIT 3) few",
        "SELECT id FROM t WHERE n > (SELECT max(n) - 2 FROM t)",
        "SELECT ctid, xmin, tableoid, t FROM t WHERE n = 3",
        "SELECT * FROM t a JOIN t b ON a.id = b.n WHERE a.n < 3 AND b.id > 4000 ORDER BY 1, 4",
    ]
    assert not any(outcome.startswith("error") for outcome in assert_same_outcomes(server, queries, "t"))
    assert all(scans_in(server, query)[-1]["Rows Removed by Engine"] > 0 for query in queries)
    prepare = "SET flyball.scan = always; SET plan_cache_mode = force_generic_plan;"
    prepare += "PREPARE p (int[], text) AS SELECT id FROM t WHERE n = ANY ($1) AND note LIKE $2;"
    assert server.sql(f"{prepare} EXECUTE p ('{{7}}', 'row 1__'); EXECUTE p ('{{8, 9}}', 'row _')") == "107\n8\n9"
    assert scans_in(server, "EXECUTE p ('{7}', 'row 1__')", prepare)[0]["Rows Removed by Engine"] == 4999


def test_cursors(server):
    make_table(server, "fetched")
    with Session(server) as session:
        assert "GpuScan" in session("BEGIN; EXPLAIN DECLARE c NO SCROLL CURSOR FOR SELECT id FROM t WHERE n = 1")
        session("DECLARE a NO SCROLL CURSOR FOR SELECT id FROM fetched WHERE n = 1")
        session("DECLARE b NO SCROLL CURSOR WITH HOLD FOR SELECT id FROM fetched WHERE n = 2")
        assert (
            session("FETCH 2 a; FETCH 2 b; UPDATE fetched SET n = 7 WHERE CURRENT OF a RETURNING id")
            == "1\n101\n2\n102\n101"
        )
        assert session("DELETE FROM fetched; MOVE 46 a; FETCH ALL a") == "4801\n4901"
        assert session("DECLARE c CURSOR FOR SELECT id FROM t WHERE n = 1; MOVE 3 c; FETCH BACKWARD c") == "101"
        assert session("COMMIT; MOVE 47 b; FETCH ALL b") == "4902"


def test_it_is_not_offered_where_it_could_be_wrong(server):
    server.sql("""CREATE TABLE secret AS TABLE t; ALTER TABLE secret ENABLE ROW LEVEL SECURITY;
        CREATE POLICY few ON secret USING (id < 9); CREATE ROLE tenant; GRANT SELECT ON secret TO tenant""")
    for query in [
        "SELECT * FROM t WHERE n = 1 FOR UPDATE",
        "DELETE FROM t WHERE n = 1",
        "SELECT * FROM t TABLESAMPLE system (50) WHERE n = 1",
        "SELECT * FROM pg_class WHERE relpages > 1",
        "SELECT * FROM t WHERE note ~ '7'",
    ]:
        assert scans_in(server, query, analyze=False) == [], query
    assert scans_in(server, "SELECT * FROM secret WHERE n = 1", "SET flyball.scan = always; SET ROLE tenant;") == []
    assert scans_in(server, "SELECT * FROM t WHERE n = 1", "SET flyball.scan = off;") == []


def test_auto_goes_by_cost(server):
    server.sql("""CREATE TABLE large (id int, x float8) WITH (fillfactor = 10);
        INSERT INTO large SELECT i, i FROM generate_series(1, 170000) i; VACUUM ANALYZE large""")

    def is_chosen(query):
        return bool(
            scans_in(
                server,
                query,
                "SET flyball.threads = 16; SET cpu_tuple_cost = 0.2; SET cpu_operator_cost = 0.05;",
                False,
            )
        )

    server.sql("SELECT evict('large')")
    assert is_chosen("SELECT * FROM large WHERE sin(x) > 0.999")
    assert not is_chosen("SELECT * FROM large WHERE sin(x) > -0.999")
    assert not is_chosen("SELECT * FROM large WHERE sin(x) > 0.999 LIMIT 1")
    assert not is_chosen("SELECT * FROM t WHERE sin(id) > 0.999")
    server.sql("CREATE INDEX ON large (id)")
    assert not is_chosen("SELECT * FROM large WHERE id = 7")
    server.sql("UPDATE large SET x = 0 WHERE id % 20 = 0; ANALYZE large")  # Now no page is all-visible.
    assert not is_chosen("SELECT * FROM large WHERE sin(x) > 0.999")


def test_serializable_transactions_see_their_conflicts(server):
    for order in (0, 1):
        make_table(server, name := f"skewed_{order}")
        with Session(server) as a, Session(server) as b:
            steps = [f"SELECT count(*) FROM {name} WHERE n = 100", f"INSERT INTO {name} VALUES (0, 100)"]
            turns = [(a, 0), (b, 0), (a, 1), (b, 1)] if order == 0 else [(a, 0), (a, 1), (b, 0), (b, 1)]
            said = [session("BEGIN ISOLATION LEVEL SERIALIZABLE") for session in (a, b)]
            said += [session(steps[step]) for session, step in turns] + [a("COMMIT"), b("COMMIT")]
            assert "could not serialize" in "".join(said)


def test_a_page_that_changes_during_the_scan_is_read_from_its_buffer(server):
    make_table(server, "late", 100_000)
    with Session(server) as reader:
        reader(
            "SET flyball.threads = 1; BEGIN; DECLARE c NO SCROLL CURSOR FOR SELECT id FROM late WHERE n = 1; MOVE 40 c"
        )
        server.sql("UPDATE late SET id = -id WHERE n < 2; VACUUM late; CHECKPOINT; SELECT evict('late')")
        assert reader("FETCH ALL c").split() == [str(i) for i in range(4001, 100_000, 100)]


def test_a_map_that_the_worker_keeps_follows_its_file(server):
    path = make_table(server, "changing")
    query = "SELECT count(*), sum(id) FROM changing WHERE n = 7"
    with Session(server) as session:
        for change in (
            "UPDATE changing SET n = 7 WHERE id % 10 = 0",
            "INSERT INTO changing SELECT id + 5000, n FROM changing",
            "DELETE FROM changing WHERE ctid > '(9,0)'",
            "INSERT INTO changing SELECT -id, 7 FROM changing",
        ):
            expected = server.sql(f"{change}; VACUUM changing; SET flyball.scan = off; {query}")
            server.sql("CHECKPOINT; SELECT evict('changing')")
            assert session(f"SET flyball.engine = gpu; {query}") == expected
            assert "Pages from Buffers: 0" in session(f"EXPLAIN ANALYZE {query}")
            assert Path(f"/proc/{session.workers()[0]}/maps").read_text().count(f"{path}\n") == 1


def test_partitions_and_other_kinds_of_table(server):
    server.sql("""CREATE TABLE parts (id int, n int, note text) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (2000);
        CREATE TABLE high (note text, gone int, n int, id int); ALTER TABLE high DROP gone;
        ALTER TABLE parts ATTACH PARTITION high DEFAULT; INSERT INTO parts TABLE t;
        CREATE UNLOGGED TABLE unlogged AS TABLE t; CREATE MATERIALIZED VIEW kept AS TABLE t;
        CREATE TABLE empty (LIKE t);
        CREATE TABLE narrow AS SELECT n::int2 FROM t UNION ALL SELECT NULL FROM t; VACUUM""")
    names = ["parts", "unlogged", "kept", "empty", "narrow", "temporary"]
    for engine in ("cpu", "gpu"):
        before = f"SET flyball.engine = {engine}; CREATE TEMP TABLE temporary AS TABLE t;"
        assert_same_outcomes(
            server, [f"SELECT ctid, * FROM {name} WHERE n = 7 OR n IS NULL" for name in names], "high", before
        )
    assert [scan["Rows Removed by Engine"] for scan in scans_in(server, "SELECT * FROM parts WHERE n = 7")] == [
        1979,
        2971,
    ]


def test_a_standby_takes_every_page_from_its_buffers(server):
    server.stop()
    (server.data / "standby.signal").touch()
    server.start()
    try:
        (scan,) = scans_in(server, "SELECT * FROM t WHERE n = 7")
    finally:
        assert server.sql("SELECT pg_promote()") == "t"
    assert (scan["Actual Rows"], scan["Rows Removed by Engine"], scan["Pages from File"]) == (50, 4950, 0)


def test_a_table_of_two_segments(server):
    """The first is filled up with empty pages, which take no room on the disk."""
    if SANITIZED or server.version != "18":
        pytest.skip("it takes long, and one run of it is enough")
    path = make_table(server, "long")
    server.stop()
    os.truncate(path, 1 << 30)
    server.start()
    server.sql("INSERT INTO long SELECT -id, n, note FROM t; VACUUM (TRUNCATE off) long; SELECT evict('long')")
    assert path.with_suffix(".1").stat().st_size > 0
    (scan,) = scans_in(server, "SELECT * FROM long WHERE n = 7")
    assert scan["Actual Rows"] == 100 and scan["Rows Removed by Engine"] == 9900 and scan["Pages from File"] > 50
    assert (
        server.sql("SET flyball.scan = always; SELECT sum(id), max(ctid) > '(131072,0)' FROM long WHERE n = 7") == "0|t"
    )
    server.sql("DROP TABLE long")


@both_engines
def test_a_wrong_checksum_is_an_error_even_in_a_row_that_would_be_dropped(server, engine):
    path = make_table(server, name := f"damaged_{engine}")
    path.write_bytes(path.read_bytes().replace(b"row 2500", b"row 2599"))
    with pytest.raises(RuntimeError, match="invalid page in block"):
        server.sql(f"SET flyball.scan = always; SET flyball.engine = {engine}; SELECT * FROM {name} WHERE n = 7")
    server.sql(f"DROP TABLE {name}")


@pytest.mark.parametrize(("io", "said"), [("direct", "O_DIRECT"), ("cufile", "cuFile")])
def test_the_paths_from_the_disk(server, io, said):
    before = f"SET flyball.scan = always; SET flyball.engine = gpu; SET flyball.io = {io}; SELECT evict('t') \\gset\n"
    (scan,) = scans_in(server, "SELECT * FROM t WHERE n = 7", before)
    assert scan["Actual Rows"] == 50 and (scan["Path"] == said or (REAL_GPU and io == "cufile"))


def test_a_scan_that_waits_for_its_worker_can_be_cancelled(server):
    with Session(server) as session:
        assert session(count := "SELECT count(*) FROM t WHERE n = 7") == "50"
        (worker,) = session.workers()
        os.kill(worker, signal.SIGSTOP)
        files = len(os.listdir(f"/proc/{session.pid}/fd"))
        assert "statement timeout" in session(f"SET statement_timeout = 500; {count}; RESET statement_timeout")
        session.send(count)
        wait_until(
            lambda: server.sql(f"SELECT wait_event FROM pg_stat_activity WHERE pid = {session.pid}") == "Extension",
            "a wait",
        )
        server.sql(f"SELECT pg_cancel_backend({session.pid})")
        assert "user request" in session.answer()
        os.kill(worker, signal.SIGCONT)
        assert session(count) == "50" and session.workers() == [worker]
        assert len(os.listdir(f"/proc/{session.pid}/fd")) == files
        assert len(os.listdir(f"/proc/{session.pid}/task")) == 1
    wait_until(lambda: not os.path.exists(f"/proc/{worker}/fd/0"), "the worker end with its session")


def test_a_worker_that_dies_or_is_missing_costs_no_rows(server):
    make_table(server, "more", 100_000)
    with Session(server) as session:
        session("BEGIN; DECLARE c NO SCROLL CURSOR FOR SELECT id FROM more WHERE n = 1; MOVE 1 c")
        os.kill(session.workers()[0], signal.SIGKILL)
        said = session("FETCH ALL c")
        assert "has ended" in said and re.findall(r"^\d+$", said, re.M) == [str(i) for i in range(101, 100_000, 100)]
        assert session("SELECT count(*) FROM t WHERE n = 7") == "50"
    with Session(server) as session:
        said = session("SET flyball.worker = '/no/such/program'; SELECT count(*) FROM t WHERE n = 7")
        assert "Install flyball-scan" in said and said.endswith("\n50")


@standins_only
@pytest.mark.parametrize(
    ("setting", "said"), [("STANDIN_GPUS=0", "there is no GPU 0"), ("STANDIN_GPU_BYTES=9", "out of memory")]
)
def test_a_gpu_that_is_absent_or_full_costs_only_a_query_that_insists_on_it(server, setting, said):
    (server.folder / "gpu.env").write_text(f"export {setting}")
    with Session(server) as session:
        found = session("SET flyball.engine = gpu; SELECT count(*) FROM t WHERE n = 7")
        (server.folder / "gpu.env").write_text("")
        assert "ERROR" in found and said in found
        assert session("RESET flyball.engine; SELECT count(*) FROM t WHERE n = 7") == "50"


def test_only_so_many_sessions_use_the_gpu(server):
    query = "SET flyball.gpu_sessions = 1; SET flyball.engine = gpu; SELECT count(*) FROM t WHERE n = 7"
    with Session(server) as second:
        with Session(server) as first:
            wait_until(lambda: first(query) == "50", "earlier sessions' workers end")
            assert "Raise flyball.gpu_sessions" in second(query)
        wait_until(lambda: second(query) == "50", "the permit come free")


def test_the_extension_needs_none_of_the_cpp_library(server):
    needed = subprocess.check_output(["ldd", server.folder / "lib" / "flyball.so"], text=True)
    assert "libc.so" in needed and "stdc++" not in needed


def test_the_worker_refuses_another_release(tmp_path):
    assert "different releases" in ask_worker(tmp_path, {}, version=0)[1]


@standins_only
def test_the_real_nvrtc_compiles_the_kernel(tmp_path):
    env = {"LD_PRELOAD": LIBRARIES[0], "XDG_CACHE_HOME": str(tmp_path)}
    assert "cannot load the kernels" in ask_worker(tmp_path, env | {"CUDA_HOME": sys.prefix})[1]
