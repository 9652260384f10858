"""A GpuScan that several of PostgreSQL's processes share."""

import os
import signal

from serving import IN_PARALLEL, Session, assert_same_outcomes, outcomes, scans_in  # isort: skip

import pytest
from conftest import wait_until
from random_sql import RandomTable
from scanning import both_engines

pytestmark = pytest.mark.threads

ALWAYS = f"{IN_PARALLEL} SET flyball.scan = always;"
# The other processes then do all of the scan, however slowly they start.
WITHOUT_LEADER = "SET parallel_leader_participation = off;"
SUM = "SELECT count(*), sum(id) FROM spread WHERE n = 7"
ANSWER = f"500|{sum(range(7, 50_000, 100))}"


@pytest.fixture(scope="module", autouse=True)
def spread(server):
    server.sql("""CREATE TABLE spread AS SELECT i id, i % 100 n FROM generate_series(1, 50000) i;
        ALTER TABLE spread SET (parallel_workers = 2); VACUUM ANALYZE spread; SELECT evict('spread')""")


@both_engines
def test_random_conditions(server, engine):
    table = RandomTable(f"parallel_{engine}", f"parallel {server.version} {engine}")
    server.sql("\n".join(table.creation(3000)))
    queries = [f"SELECT * FROM ({query}) q ORDER BY q::text" for query in table.queries(25)]
    # Which error comes first is a race, in PostgreSQL's own parallel scan too.
    before = f"{IN_PARALLEL} SET flyball.engine = {engine};"
    found = outcomes(server, queries, table.name, before)
    sound = [(ours, theirs) for ours, theirs in found if not (ours.startswith("error") and theirs.startswith("error"))]
    assert len(sound) > 8 and all(ours == theirs for ours, theirs in sound)


@pytest.mark.parametrize("leader", ["", WITHOUT_LEADER])
def test_explain_counts_the_work_of_every_process(server, leader):
    (scan,) = scans_in(server, SUM, f"{ALWAYS} {leader} SELECT evict('spread') \\gset\n")
    assert scan["Parallel Aware"] and scan["Actual Loops"] == (2 if leader else 3)
    assert scan["Rows Removed by Engine"] == round(49_500 / scan["Actual Loops"])
    pages = int(server.sql("SELECT pg_relation_size('spread') / 8192"))
    assert scan["Pages from File"] + scan["Pages from Buffers"] == pages and scan["Pages from File"] > 200
    assert scan["Engine"].startswith("cpu")


@pytest.mark.parametrize("leader", ["", WITHOUT_LEADER])
def test_every_process_knows_which_pages_are_newer_in_shared_buffers(server, leader):
    """The file's pages are all-visible too, and have the right checksums, but their rows have since been deleted."""
    server.sql("""DROP TABLE IF EXISTS stale;
        CREATE TABLE stale WITH (parallel_workers = 2, fillfactor = 15) AS TABLE spread;
        VACUUM ANALYZE stale; SELECT evict('stale'); CREATE EXTENSION IF NOT EXISTS pg_prewarm;
        SELECT pg_prewarm('stale'); DELETE FROM stale WHERE n = 7 AND id > 100; VACUUM (BUFFER_USAGE_LIMIT 0) stale""")
    assert server.sql(f"{ALWAYS} {leader} SET flyball.threads = 1; SELECT count(*) FROM stale WHERE n = 7") == "1"


def test_rescans_subqueries_joins_and_partitions(server):
    server.sql("""CREATE TABLE halves (LIKE spread) PARTITION BY HASH (id);
        CREATE TABLE even PARTITION OF halves FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE odd PARTITION OF halves FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO halves TABLE spread; VACUUM ANALYZE halves""")
    queries = [
        f"SELECT * FROM generate_series(1, 3) k LEFT JOIN ({SUM}) sums ON true",
        "SELECT sum(id) FROM spread WHERE n > (SELECT max(n) - 2 FROM spread)",
        "SELECT sum(a.id) FROM spread a JOIN spread b ON a.id = b.id + 1 WHERE a.n < 3 AND b.id > 4000",
        "SELECT sum(id) FROM halves WHERE n = 7",
        "SELECT count(*) FROM (SELECT FROM spread WHERE n = 7 LIMIT 400) few",
    ]
    before = f"{ALWAYS} SET enable_material = off;"
    assert not any(outcome.startswith("error") for outcome in assert_same_outcomes(server, queries, "spread", before))
    scans = [scans_in(server, query, before)[-1] for query in queries]
    assert all(scan["Parallel Aware"] for scan in scans[:4]) and scans[0]["Actual Loops"] == 9


def test_the_processes_share_one_worker_and_its_place_on_the_gpu(server):
    with Session(server) as session:
        session(f"{ALWAYS} {WITHOUT_LEADER} SET flyball.engine = gpu; SET flyball.gpu_sessions = 1")
        wait_until(lambda: session(SUM) == ANSWER, "earlier sessions' workers end")
        (worker,) = session.workers()
        assert session(SUM) == ANSWER and session.workers() == [worker]
    wait_until(lambda: not list(server.data.glob(f"base/pgsql_tmp/*{session.pid}.flyball")), "its socket removed")


def test_a_cancel_and_the_death_of_the_worker(server):
    with Session(server) as session:
        assert session(f"{ALWAYS} {WITHOUT_LEADER} {SUM}") == ANSWER
        (worker,) = session.workers()
        os.kill(worker, signal.SIGSTOP)
        assert "statement timeout" in session(f"SET statement_timeout = 500; {SUM}; RESET statement_timeout")
        session.send(SUM)
        waiting = f"SELECT count(*) FROM pg_stat_activity WHERE leader_pid = {session.pid} AND wait_event = 'Extension'"
        wait_until(lambda: server.sql(waiting) == "2", "both processes wait")
        os.kill(worker, signal.SIGKILL)
        assert session.answer().endswith(ANSWER)
