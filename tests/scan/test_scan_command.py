"""The command: its output, its choices, and what it says about them."""

import csv
import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import sys
from datetime import date
from decimal import Decimal

# First, since it skips this file where Arrow is missing.
from scanning import (
    GPU,
    LIBRARIES,
    SMALL_MORSELS,
    assert_same,
    attempt,
    both_engines,
    random_table,
    read,
    scan,
    scanned,
    standins_only,
    stats,
    table_of,
    write,
)

# isort: split
import numpy as np
import pyarrow as pa
import pytest
from conftest import FLYBALL, flyball, require
from scan_expressions import Expressions

pytestmark = pytest.mark.threads


@pytest.fixture
def numbers(tmp_path):
    return write(
        pa.table({"id": np.arange(30_000), "s": [f"row {i}" for i in range(30_000)]}), tmp_path / "t.arrow", 7000
    )


def evict(path):
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def test_table_csv_and_json(tmp_path):
    columns = {"n": [1, -20, None], "x": [0.1, float("nan"), 1e100], "unit price": [Decimal("1.50"), None, None]}
    columns |= {"s": ['a,"b"', "", None], "day": [date(2024, 5, 31)] * 3, "raw": [b"\xff\\", b"ok", None]}
    path = write(pa.table(columns), tmp_path / "t.arrow")
    assert scan(path, "--select", "S, n").stdout == 's         n\na,"b"     1\n        -20\nNULL   NULL\n'
    assert scan(path, "--format", "csv").stdout.splitlines() == [
        '"n","x","unit price","s","day","raw"',
        '1,0.1,1.50,"a,""b""",2024-05-31,"\\xff\\x5c"',
        '-20,nan,,"",2024-05-31,"ok"',
        ",1e+100,,,2024-05-31,",
    ]
    rows = [json.loads(line) for line in scan(path, "--json", "--select", "x,unit price,day").stdout.splitlines()]
    assert rows[:2] == [
        {"x": 0.1, "unit price": 1.5, "day": "2024-05-31"},
        {"x": "nan", "unit price": None, "day": "2024-05-31"},
    ]
    assert json.loads(scan(path, "--count", "--agg", "sum(n)", "--agg", "max(s) AS last", "--json").stdout) == {
        "count": 3, "sum(n)": -19, "last": 'a,"b"',
    }  # fmt: skip


@pytest.mark.parametrize(
    "values, kind, shown",
    [
        ([0, Decimal("-1e-9")], pa.decimal128(38, 10), ["0.0000000000", "-0.0000000010"]),
        ([Decimal("-12.5"), Decimal("0.25")], pa.decimal32(4, 2), ["-12.50", "0.25"]),
        ([-(10**70), 7], pa.decimal256(76, 0), [str(-(10**70)), "7"]),
        ([1200], pa.decimal64(5, -2), ["12e2"]),
        ([5], pa.duration("ms"), ["5 ms"]),
        (
            [0, 2**63 - 1],
            pa.timestamp("us", "UTC"),
            ["1970-01-01 00:00:00.000000Z", f"<value out of range: {2**63 - 1}>"],
        ),
    ],
)
def test_how_values_are_spelled(tmp_path, values, kind, shown):
    path = write(pa.table({"x": pa.array(values, kind)}), tmp_path / "t.arrow")
    assert scan(path, "--format", "csv").stdout.splitlines()[1:] == shown


def test_text_from_files_stays_text(tmp_path):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "a\x1b[2Jb", "two\nlines", "x;=1"]
    path = write(pa.table({"=name\x07": texts, "list": [[text] for text in texts]}), tmp_path / "t.arrow")
    scan(path, "-o", tmp_path / "out.csv")
    with open(tmp_path / "out.csv", newline="") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == ["'=name\\x07", *(f"'{text}" for text in texts[:7]), "a\\x1b[2Jb", "two\nlines", "x;=1"]
    for flags in [(), ("--json",), ("--explain",)]:
        assert all(line.isprintable() for line in scan(path, *flags).stdout.split("\n"))


@pytest.mark.parametrize("name", ["out.arrow", "out.arrows", "out.parquet"])
def test_binary_outputs_hold_the_same_rows(tmp_path, name):
    table = random_table(4, 900)
    scan(write(table, tmp_path / "t.parquet", 200), "-o", tmp_path / name, env=SMALL_MORSELS)
    assert_same(read(tmp_path / name), table)
    scan(tmp_path / "t.parquet", "-o", tmp_path / name, "--where", "false")
    assert_same(read(tmp_path / name), table[:0])


@pytest.mark.parametrize(
    "name, entries",
    [
        ("out.arrow", [[], [], ["a"], ["b", "a"]]),
        ("out.parquet", [[f"{letter}{i}" for i in range(100)] for letter in "aabc"]),
    ],
)
def test_batches_with_their_own_dictionaries_can_be_read_back(tmp_path, name, entries):
    def part(words):
        coded = pa.DictionaryArray.from_arrays(pa.array([*range(len(words)), None], "int8"), pa.array(words, "string"))
        return pa.table({"coded": coded, "inside": pa.StructArray.from_arrays([coded], ["coded"])})

    table = pa.concat_tables(map(part, entries))
    scan(write(table, tmp_path / "t.arrows"), "-o", tmp_path / name)
    assert_same(scanned(tmp_path / name), table)
    assert_same(read(tmp_path / name), table)


@pytest.mark.parametrize("name", ["out.arrow", "out.parquet"])
def test_polars_reads_back_what_it_wrote(tmp_path, name):
    import polars as pl

    words = ["a string that is not inlined", None, "b"]
    frame = pl.DataFrame({"s": words, "kind": pl.Series(words, dtype=pl.Categorical), "list": [words] * 3})
    frame = frame.with_columns(kinds=pl.col("list").cast(pl.List(pl.Categorical)))
    frame.write_ipc(tmp_path / "t.arrow")
    scan(tmp_path / "t.arrow", "--where", "kind > 'a' AND s <> ''", "-o", tmp_path / name)
    assert (pl.read_ipc if name == "out.arrow" else pl.read_parquet)(
        tmp_path / name
    ).rows() == frame.drop_nulls().rows()


@pytest.mark.parametrize("name", ["out.csv", "out.arrow", "out.parquet"])
def test_a_full_disk_leaves_the_old_output(numbers, name):
    (out := numbers.parent / name).write_text("old")
    done = scan(
        numbers, "-o", out, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))
    )
    assert f"cannot write {out}" in done.stderr
    assert (out.read_text(), sorted(os.listdir(out.parent))) == ("old", [name, "t.arrow"])
    assert "No space left" in scan(numbers, "-o", "/dev/full", "--format", out.suffix[1:], status=1).stderr


def test_a_killed_scan_leaves_nothing(tmp_path, numbers):
    stream = write(read(numbers), tmp_path / "t.arrows", 1000).read_bytes()
    (folder := tmp_path / "out").mkdir()
    with subprocess.Popen([FLYBALL, "scan", "-", "-o", folder / "rows.csv"], stdin=subprocess.PIPE) as child:
        child.stdin.write(stream[:-8])  # More than a pipe holds, so the scan is under way.
        child.kill()
    assert (child.returncode, os.listdir(folder)) == (-signal.SIGKILL, [])


def test_a_scan_with_the_same_pid_in_another_container_keeps_its_draft(numbers):
    def draft():
        (numbers.parent / f".flyball.{os.getpid()}.partial").write_text("theirs")

    scan(numbers, "--limit", 1, "-o", numbers.parent / "out.csv", preexec_fn=draft)
    assert [path.read_text() for path in numbers.parent.glob(".*.partial")] == ["theirs"]


def test_output_replaces_the_file_behind_a_link_and_never_an_input(numbers):
    (real := numbers.parent / "real.csv").touch(0o600)
    (link := numbers.parent / "link.csv").symlink_to(real)
    scan(numbers, "--limit", 1, "-o", link)
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, '"id","s"\n0,"row 0"\n', 0o600)
    assert "would overwrite the input" in scan(numbers.parent, "-o", numbers, status=2).stderr


@both_engines
def test_a_closed_pipe_is_an_error(numbers, engine):
    reading, writing = os.pipe()
    os.close(reading)
    command = [FLYBALL, "scan", numbers, "--engine", engine]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, env=os.environ | GPU, timeout=60)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"flyball: cannot write to standard output: Broken pipe.\n")


def test_a_slow_scan_shows_its_progress_on_a_terminal(tmp_path):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    batch, shown = pa.record_batch({"id": [1]}), b""
    with subprocess.Popen(
        [FLYBALL, "scan", "-", "--count"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=theirs, bufsize=0
    ) as child:
        with pa.ipc.new_stream(child.stdin, batch.schema) as writer:
            for sent in range(1, 10**7):  # noqa: B007
                writer.write_batch(batch)
                try:
                    shown = os.read(ours, 4096)
                    break
                except BlockingIOError:
                    pass
        child.stdin.close()
        assert int(child.stdout.read()) == sent
    assert shown.startswith(b"\r[") and b"rows match" in shown


@pytest.mark.parametrize(
    "flags, said",
    [
        (["--limit", "-1"], "whole number"),
        (["--limit", "1.5"], "whole number"),
        (["--shard", "2/2"], "from 0 to 1"),
        (["--where", " "], "is empty"),
        (["--format", "xml"], "not a choice"),
        (["--select", "id", "--count"], "Leave one of them out"),
        (["-o", "out.xlsx"], "Give --format"),
    ],
)
def test_wrong_command_lines(numbers, flags, said):
    assert said in scan(numbers, *flags, status=2, cwd=numbers.parent).stderr


def explained(*args, **options):
    return json.loads(scan(*args, "--explain", "--json", **options).stdout)


def test_auto_picks_by_size_and_cost(tmp_path, numbers):
    # Planning looks only at the files' sizes, so one file named many times makes a large data set.
    path = write(pa.table({"x": np.zeros(2**20)}), tmp_path / "zeros.arrow")
    costly = "sin(x) * cos(x) > tan(x)"
    for files, where, engine in [(1, costly, "cpu"), (60, "x > 1", "cpu"), (60, costly, "gpu")]:
        assert explained(*[path] * files, "--where", where, "--threads", 2, engine="auto")["engine"] == engine


@standins_only
def test_without_a_gpu_auto_uses_the_cpu_and_says_why(tmp_path):
    files, none = [write(pa.table({"x": np.zeros(2**20)}), tmp_path / "t.arrow")] * 60, {"STANDIN_GPUS": "0"}
    plan = explained(*files, "--where", "sin(x) * cos(x) > tan(x)", "--threads", 2, engine="auto", env=none)
    assert plan["engine"] == "cpu" and "CUDA sees 0" in plan["engine_reason"]
    assert "choose the CPU engine" in scan(files[0], engine="gpu", env=none, status=1).stderr


@standins_only
def test_a_file_larger_than_the_gpus_memory_streams_through(numbers):
    env = {"STANDIN_GPU_BYTES": str(numbers.stat().st_size // 3), **SMALL_MORSELS}
    assert scanned(numbers, "--threads", 2, engine="gpu", env=env).equals(read(numbers))
    assert "out of memory" in scan(numbers, engine="gpu", env={"STANDIN_GPU_BYTES": "999"}, status=1).stderr


def test_kernels_are_cached_across_values_and_survive_a_damaged_cache(tmp_path, numbers):
    def run(limit):
        seen = stats(
            numbers, "--where", f"id < {limit}", "--count", engine="gpu", env={"XDG_CACHE_HOME": str(tmp_path)}
        )
        assert seen["rows_matched"] == limit
        return seen["kernel_cached"]

    assert [run(5), run(77)] == [False, True]
    (entry,) = (tmp_path / "flyball" / "kernels").iterdir()
    entry.write_bytes(entry.read_bytes()[:-50])
    assert [run(5), run(5)] == [False, True]


@standins_only
@pytest.mark.parametrize("major", [8, 9, 10])
def test_the_real_nvrtc_compiles_the_kernels(tmp_path, major):
    """With the stand-in driver alone, the toolchain's NVRTC is found. Its code is cached, though it cannot run here."""
    env = {"LD_PRELOAD": LIBRARIES[0], "XDG_CACHE_HOME": str(tmp_path), "STANDIN_MAJOR": str(major)}
    env["CUDA_HOME"] = sys.prefix
    make, path = Expressions(major), write(random_table(0, 9), tmp_path / "t.arrow")
    where = " OR ".join([*(make.condition(2) for _ in range(3)), "sin(f64) + log(2, f32) + atan2(d30, u64) ^ 3 > 1"])
    where += " OR date_trunc('month', us) = date_trunc('week', ms) OR lower(s) = 'a'"
    done = scan(
        path, "--where", where, "--agg", "sum(d30), avg(f32), min(coded), count(s)", engine="gpu", env=env, status=1
    )
    assert "cannot load the kernels" in done.stderr
    (entry,) = (tmp_path / "flyball" / "kernels").iterdir()
    key, _, binary = entry.read_bytes().partition(b"\x7fELF")
    assert f"sm_{major}0".encode() in key and b"--fmad=false" in key
    assert binary[14] == 190 and b".text.scan_filter" in binary  # ELF's number for CUDA
    scan(write(pa.table({"x": [1]}), tmp_path / "t.parquet"), engine="gpu", env=env, status=1)
    assert any(b".text.pages_decode" in entry.read_bytes() for entry in (tmp_path / "flyball" / "kernels").iterdir())


@both_engines
def test_cold_files_bypass_the_page_cache(tmp_path, engine):
    path = write(
        pa.table({"x": np.arange(90_000), "rest": pa.repeat(pa.scalar(b"x" * 800), 90_000)}), tmp_path / "t.arrow", 5001
    )
    query = (path, "--where", "x % 2 = 0", "--count")
    assert stats(*query, engine=engine)["paths"][0]["io"] == "cache"
    evict(path)
    seen = stats(*query, engine=engine)
    require("refuses" not in seen["paths"][0]["reason"] and "already" not in seen["paths"][0]["reason"], "a disk")
    assert (seen["rows_matched"], seen["bytes_read"]["cache"]) == (45_000, 0)


def test_a_file_system_that_refuses_o_direct(numbers):
    env = {"LD_PRELOAD": str(FLYBALL.parent.parent / "standins/scan/libno_direct.so")}
    seen = stats(numbers, "--io", "direct", "--where", "s LIKE '%7'", env=env)
    assert seen["paths"] == [{"io": "cache", "dma": False, "reason": "the file system refuses O_DIRECT", "files": 1}]
    assert seen["rows_matched"] == 3000


@standins_only
@pytest.mark.parametrize(
    "mode, io, dma, reason",
    [
        ("dma", "cufile", True, "counters show DMA"),
        ("compat", "cufile", False, "show no DMA"),
        ("slips", "cufile", False, "fell back to ordinary reads"),
        ("refuse", "direct", False, "error 5027"),
    ],
)
def test_dma_is_claimed_only_when_cufile_counts_it(numbers, mode, io, dma, reason):
    env = {"STANDIN_CUFILE": mode, "FLYBALL_SCAN_MORSEL_BYTES": "50000"}
    done = attempt(numbers, "--io", "cufile", "--where", "id % 2 = 0", "--stats", "--json", engine="gpu", env=env)
    assert table_of(done).equals(read(numbers).take(np.arange(0, 30_000, 2)))
    seen = json.loads(done.stderr)
    assert (seen["paths"][0]["io"], seen["paths"][0]["dma"], seen["dma"]) == (io, dma, dma)
    assert reason in seen["paths"][0]["reason"]
    assert seen["bytes_read"][io] > numbers.stat().st_size * 0.9


@standins_only
def test_a_failed_cufile_read_is_an_error(numbers):
    assert (
        "through cuFile"
        in scan(numbers, "--io", "cufile", engine="gpu", env={"STANDIN_CUFILE": "fails"}, status=1).stderr
    )


@standins_only
@pytest.mark.parametrize(
    "mode, status, said", [("dma", "ok", "by DMA"), ("compat", "limited", "falls back to ordinary reads")]
)
def test_doctor_names_the_path(mode, status, said):
    env = os.environ | GPU | {"STANDIN_CUFILE": mode, "CUFILE_ENV_PATH_JSON": "/dev/null"}
    checks = json.loads(subprocess.run([FLYBALL, "doctor", "--json"], capture_output=True, env=env).stdout)["checks"]
    (path,) = [check for check in checks if check["id"] == "scan-path"]
    assert path["status"] == status and said in path["detail"]


def test_the_daemon_does_not_link_arrow():
    require(shutil.which("ldd"), "ldd")
    assert "arrow" not in subprocess.check_output(["ldd", FLYBALL], text=True)
    assert "--where" in flyball("scan", "--help").stdout
