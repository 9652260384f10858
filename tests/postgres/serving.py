"""What the extension's tests share: servers, sessions, and a way to compare GpuScan with a sequential scan."""

import json
import os
import shutil
import socket
import struct
import subprocess
from contextlib import contextmanager

from scanning import GPU, LIBRARIES, REAL_GPU  # isort: skip

from conftest import BUILD
from postgres_server import Server

# A sequential scan then gives its rows, and meets its errors, in the order of the pages.
IN_ORDER = {"max_parallel_workers_per_gather": 0, "synchronize_seqscans": "off"}
# Every scan then runs in three processes, however small its table.
IN_PARALLEL = "SET max_parallel_workers_per_gather = 2;" + "".join(
    f"SET {name} = 0;" for name in ("parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size")
)
SETTINGS = {**IN_ORDER, "autovacuum": "off", "shared_buffers": "16MB", "timezone": "America/New_York"}
SETTINGS["bgwriter_lru_maxpages"] = 0  # A page cannot be evicted while it is being written.

# The worker ends with its session, and does not wait for its threads.
ENDS_AT_ONCE = {"TSAN_OPTIONS": "atexit_sleep_ms=0 report_thread_leaks=0"}

FUNCTIONS = """
CREATE EXTENSION flyball;
CREATE EXTENSION pg_buffercache;
CREATE FUNCTION evict(tab regclass, share float8 DEFAULT 1) RETURNS void LANGUAGE sql AS $$
  SELECT count(pg_buffercache_evict(bufferid)) FROM pg_buffercache
  WHERE relfilenode = pg_relation_filenode(tab) AND relforknumber = 0 AND random() < share $$;
CREATE FUNCTION outcome(mode text, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE found text;
BEGIN
  PERFORM set_config('flyball.scan', mode, true);
  EXECUTE format('SELECT count(*) || '' rows '' || coalesce(md5(string_agg(q::text, '','')), '''') FROM (%s) q', query)
    INTO found;
  RETURN found;
EXCEPTION WHEN others THEN
  RETURN 'error ' || sqlstate || ' ' || sqlerrm;
END $$;
"""


def quoted(text):
    return "'" + str(text).replace("'", "''") + "'"


def ask_worker(folder, env, version=2):
    """Opens a scan on the GPU as the extension would, and returns whether that was refused, and why."""
    (folder / "pg_stat_tmp").mkdir(parents=True, exist_ok=True)
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as ours:
        listener.bind("")
        listener.listen()
        ours.connect(listener.getsockname())
        command = [BUILD / "bin" / "flyball-scan-worker"]
        worker = subprocess.Popen(command, stdin=listener, cwd=folder, env=os.environ | env | ENDS_AT_ONCE)
        listener.close()
        ours.sendall(struct.pack("10i", version, 0, 1, 0, 1, 0, 1, 0, 131072, 10) + bytes(10))
        size, is_error = struct.unpack("q?7x", ours.recv(16, socket.MSG_WAITALL))
        said = ours.recv(size, socket.MSG_WAITALL).decode() if size else ""
    worker.kill()
    worker.wait()
    return is_error, said


def use_standin_gpu(server):
    """The server's user may not reach the compiler, so the kernel is compiled for it beforehand."""
    cache = server.folder / "cache"
    assert ask_worker(server.folder / "warm", GPU | {"XDG_CACHE_HOME": str(cache)}) == (False, "")
    for path in [cache, *cache.rglob("*")]:
        os.chown(path, server.folder.stat().st_uid, -1)
    libraries = server.folder / "scan" / "lib" / "flyball" / "scan"
    preloaded = ":".join(shutil.copy(library, libraries) for library in LIBRARIES)
    (script := server.folder / "worker").write_text(
        f"#!/bin/sh\n. {server.folder}/gpu.env\nexport LD_PRELOAD={preloaded} LD_LIBRARY_PATH={libraries}\n"
        f"XDG_CACHE_HOME={cache} exec {server.worker}\n"
    )
    script.chmod(0o755)
    (server.folder / "gpu.env").touch(0o644)
    server.sql(f"ALTER DATABASE postgres SET flyball.worker = '{script}'")


@contextmanager
def started(version, **settings):
    with Server(version, SETTINGS | settings, ENDS_AT_ONCE) as server:
        server.sql(FUNCTIONS)
        if not REAL_GPU:
            use_standin_gpu(server)
        yield server
        log = server.log.read_text(errors="replace")
        assert "terminated by signal" not in log and "Sanitizer" not in log and "runtime error" not in log, log[-5000:]
        assert "was not closed" not in log and "leak" not in log


def outcomes(server, queries, table=None, before=""):
    """For each query, what it gives under always and under off. Most of `table` is first put out of shared buffers."""
    evict = f"SELECT evict('{table}', 0.8) \\gset\n" if table else ""
    lines = [
        f"{evict}SELECT json_build_array(outcome('always', {q}), outcome('off', {q}));" for q in map(quoted, queries)
    ]
    return [json.loads(line) for line in server.sql("\n".join([before, *lines])).splitlines()]


def assert_same_outcomes(server, queries, table=None, before=""):
    found = outcomes(server, queries, table, before)
    assert [(query, *pair) for query, pair in zip(queries, found, strict=True) if pair[0] != pair[1]] == []
    return [pair[0] for pair in found]


def nodes_of(plan):
    return [plan, *(node for child in plan.get("Plans", []) for node in nodes_of(child))]


def scans_in(server, query, before="SET flyball.scan = always;", analyze=True):
    """The nodes of its plan that flyball runs."""
    plan = json.loads(server.sql(f"{before} EXPLAIN (ANALYZE {analyze}, FORMAT JSON) {query}"))[0]["Plan"]
    return [node for node in nodes_of(plan) if node["Node Type"] in ("Custom Scan", "Foreign Scan")]


class Session:
    """One connection, for tests in which several take turns."""

    def __init__(self, server):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.psql = subprocess.Popen([server.programs / "psql", "-XqAt"], text=True, env=server.client_env(), **streams)
        self.pid = int(self("SET flyball.scan = always; SELECT pg_backend_pid()"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.psql.communicate()

    def send(self, text):
        print(f"{text};\n\\echo done.", file=self.psql.stdin, flush=True)

    def answer(self):
        return "\n".join(iter(lambda: (self.psql.stdout.readline() or "done.").rstrip("\n"), "done."))

    def __call__(self, text):
        """What it prints, errors included."""
        self.send(text)
        return self.answer()

    def workers(self):
        with open(f"/proc/{self.pid}/task/{self.pid}/children") as children:
            return [int(pid) for pid in children.read().split()]
