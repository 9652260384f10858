"""The Python package and, under it, the C API."""

import os
import re
import shutil
import subprocess
import sys
import textwrap

from scanning import GPU, REAL_GPU, SMALL_MORSELS, standins_only, write  # isort: skip

import numpy as np
import pyarrow as pa
import pytest
from conftest import BUILD, ROOT, SANITIZED, flyball

INHERITED = [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]
unsanitized = pytest.mark.skipif(SANITIZED, reason="Python cannot load a sanitized library")


@pytest.fixture
def points(tmp_path):
    n = np.arange(5000)
    columns = {"id": n, "x": (n / 2).astype("f4"), "pair": pa.FixedSizeListArray.from_arrays(np.repeat(n, 2), 2)}
    columns |= {"s": [str(i) for i in n], "holes": pa.array(n, mask=n % 10 == 0), "list": [[i] for i in n]}
    return write(pa.table(columns | {"code": pa.array(n % 3).dictionary_encode()}), tmp_path / "t.arrow", 1200)


def python(code, path, env=None):
    """Runs code in a process of its own, since the loader reads its path only at the start."""
    prelude = f"import flyball, numpy as np, pyarrow as pa, pytest\npath = {str(path)!r}\n"
    packages = {"PYTHONPATH": os.pathsep.join([str(BUILD / "python"), *INHERITED])}
    env = os.environ | GPU | SMALL_MORSELS | packages | (env or {})
    done = subprocess.run(
        [sys.executable, "-c", prelude + textwrap.dedent(code)],
        env=env,
        cwd=path.parent,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@unsanitized
def test_pyarrow_duckdb_and_polars_take_a_scan(points):
    code = """
        import duckdb, polars
        for engine in ["cpu", "gpu"]:
            rows = flyball.scan(path, where="id % 1000 = 7", select=["id", "s"], engine=engine)
            expected = [(i, str(i)) for i in range(7, 5000, 1000)]
            assert [tuple(row.values()) for row in pa.table(rows).to_pylist()] == expected
            assert duckdb.sql("FROM rows").fetchall() == polars.DataFrame(rows).rows() == expected
            assert (rows.stats()["rows_matched"], rows.explain()["engine"]) == (5, engine)
        shards = [pa.table(flyball.scan([path], shard=(rank, 4)))["id"].to_pylist() for rank in range(4)]
        assert sorted(sum(shards, [])) == list(range(5000))
        print(pa.table(flyball.scan(path, agg=["count(*) AS n", "max(x) AS x"])).to_pylist())
    """
    assert python(code, points) == "[{'n': 5000, 'x': 2499.5}]\n"


@unsanitized
def test_errors_are_exceptions(points):
    code = """
        for wrong, said in [(dict(where="idd > 1"), "Did you mean"), (dict(shard=(2, 2)), "no shard 2 of 2"),
                            (dict(engine="tpu"), "not a choice"), (dict(select=[]), "is empty")]:
            with pytest.raises(flyball.QueryError, match=said):
                flyball.scan(path, **wrong)
        with pytest.raises(flyball.ScanError, match="No such file"):
            flyball.scan("absent.arrow")
        late = flyball.scan(path, where="sqrt(4000 - id) > 0")
        with pytest.raises(OSError, match="is not defined"):
            pa.table(late)
        with pytest.raises(flyball.ScanError, match="row 402 of record batch 4"):
            list(late.batches("cpu"))
        print("done")
    """
    assert python(code, points) == "done\n"


@unsanitized
def test_tensors_outlive_their_batch_and_refuse_what_they_cannot_hold(points):
    code = """
        batches = list(flyball.scan(path, where="id % 2 = 0", limit=2001).batches("cpu"))
        table = pa.Table.from_batches(map(pa.record_batch, batches))
        assert table["list"].to_pylist() == [[i] for i in range(0, 4002, 2)]
        for name, said in [("holes", "has nulls"), ("s", "no tensor holds")]:
            with pytest.raises(BufferError, match=said):
                np.from_dlpack(batches[0][name])
        tensors = {name: [np.from_dlpack(batch[name]) for batch in batches] for name in ["x", "pair", "code"]}
        batches[0]["id"].__dlpack__()  # Never consumed.
        del batches, table
        assert np.concatenate(tensors["x"]).tolist() == list(range(2001))
        assert np.concatenate(tensors["pair"]).tolist() == [[i, i] for i in range(0, 4002, 2)]
        print(tensors["code"][0][:4], tensors["x"][0].dtype)
    """
    assert python(code, points) == "[0 2 1 0] float32\n"


@unsanitized
@standins_only
def test_batches_stay_on_the_gpu_until_the_last_user_lets_go(points):
    code = """
        import ctypes as c
        cuda = c.CDLL("libcuda.so.1")
        cuda.cuCtxPushCurrent_v2(None)
        pointer = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(("PyCapsule_GetPointer", c.pythonapi))

        def download(capsule, rows):
            tensor = pointer(capsule, b"dltensor")
            assert list((c.c_int * 2).from_address(tensor + 8)) == [2, 0]
            values = np.empty(rows, "i8")
            address = c.c_uint64.from_address(tensor)
            assert address.value % 256 == 0
            into, size = c.c_void_p(values.ctypes.data), c.c_size_t(values.nbytes)
            assert cuda.cuMemcpyDtoHAsync_v2(into, address, size, None) == 0
            return values.tolist()

        for engine in ["auto", "cpu"]:
            batches = list(flyball.scan(path, where="id % 2 = 0", limit=2001, engine=engine).batches())
            with pytest.raises(BufferError, match="has nulls"):
                batches[-1]["holes"].__dlpack__()
            array = batches[0].__arrow_c_device_array__()[1]
            assert c.c_int.from_address(pointer(array, b"arrow_device_array") + 88).value == 2
            capsules = [(batch["id"].__dlpack__(), len(batch)) for batch in batches]
            del batches, array
            assert sum((download(*capsule) for capsule in capsules), []) == list(range(0, 4002, 2))
            del capsules
            print(cuda.standin_gpu_bytes())
    """
    assert python(code, points) == "0\n0\n"


@unsanitized
@standins_only
def test_gpu_memory_is_not_freed_under_a_consumers_work(points):
    code = """
        import ctypes as c
        cuda, stream, values = c.CDLL("libcuda.so.1"), c.c_void_p(), np.zeros(3, "i8")
        into, size = c.c_void_p(values.ctypes.data), c.c_size_t(values.nbytes)
        pointer = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(("PyCapsule_GetPointer", c.pythonapi))
        (batch,) = flyball.scan(path, where="id > 6", select=["id"], limit=3).batches()
        capsule = batch["id"].__dlpack__()
        cuda.cuCtxPushCurrent_v2(None)
        cuda.cuStreamCreate(c.byref(stream), 1)
        cuda.cuMemHostRegister_v2(into, size, 0)
        cuda.cuMemcpyDtoHAsync_v2(into, c.c_uint64.from_address(pointer(capsule, b"dltensor")), size, stream)
        del batch, capsule
        cuda.cuStreamSynchronize(stream)
        print(values, cuda.standin_gpu_bytes())
    """
    assert python(code, points) == "[7 8 9] 0\n"


@unsanitized
@standins_only
def test_reading_ahead_never_breaks_the_capture_of_a_graph(points):
    code = """
        import ctypes as c
        rows = flyball.scan(path, where="id % 2 = 0", engine="gpu", threads=2)
        print(sum(map(len, rows.batches())), len(pa.table(rows)))
        cuda, mode = c.CDLL("libcuda.so.1"), c.c_int()
        cuda.cuThreadExchangeStreamCaptureMode(c.byref(mode))
        print(cuda.standin_capture_breakers(), mode.value)
    """
    assert python(code, points) == "2500 2500\n0 0\n"


@unsanitized
@standins_only
def test_a_forked_child_starts_a_pass_of_its_own(points):
    code = """
        import os, signal
        rows = flyball.scan(path, select=["id"], engine="cpu", threads=2)
        begun = rows.batches("cpu")
        count = len(next(begun))
        next(flyball.scan(path, select=["id"]).batches())
        if os.fork() == 0:
            signal.alarm(60)
            with pytest.raises(flyball.ScanError, match="before a fork"):
                next(begun)
            del begun
            with pytest.raises(flyball.ScanError, match="spawn the worker"):
                next(rows.batches())
            os._exit(len(pa.table(rows)) != 5000)
        print(os.wait()[1], count + sum(map(len, begun)))
    """
    assert python(code, points, {"FLYBALL_SCAN_MORSEL_BYTES": "500"}) == "0 5000\n"


@unsanitized
def test_the_programs_own_sigbus_handler_runs_and_the_guard_stays(points):
    code = """
        import ctypes, os, signal
        signal.signal(signal.SIGBUS, lambda *_: print("handled"))
        begun = flyball.scan(path, engine="cpu", threads=1).batches("cpu")
        next(begun)
        signal.raise_signal(signal.SIGBUS)
        os.truncate(path, 0)
        # Touching the lost page would otherwise call the handler for ever.
        start = next(line for line in open("/proc/self/maps") if path in line).partition("-")[0]
        print(ctypes.c_char.from_address(int(start, 16)).value)
        with pytest.raises(flyball.ScanError, match="shrank"):
            list(begun)
    """
    assert python(code, points, {"FLYBALL_SCAN_MORSEL_BYTES": "500"}) == "handled\nb'\\x00'\n"


if REAL_GPU:

    @pytest.mark.parametrize("module", ["torch", "cupy", "jax.numpy"])
    def test_frameworks_take_batches_on_the_gpu(points, module):
        code = f"""
            import {module} as framework
            batches = flyball.scan(path, where="id % 2 = 0").batches()
            tensors = [framework.from_dlpack(batch["x"]) for batch in batches]
            assert "cuda" in str(tensors[0].device).lower()
            print(sum((tensor.tolist() for tensor in tensors), []) == list(range(2500)))
        """
        assert python(code, points, {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}) == "True\n"

    def test_pytorch_captures_graphs_while_a_scan_reads_ahead(points):
        code = """
            import time, torch
            total = torch.zeros(1, device="cuda", dtype=torch.float64)
            for batch in flyball.scan([path] * 4, where="id % 2 = 0", select="x", threads=2).batches():
                x, graph = torch.from_dlpack(batch["x"]).double(), torch.cuda.CUDAGraph()
                with torch.cuda.stream(torch.cuda.Stream()):
                    graph.capture_begin()
                    total += x.sum()
                    time.sleep(0.01)
                    graph.capture_end()
                graph.replay()
            print(total.item())
        """
        assert python(code, points, {"FLYBALL_SCAN_MORSEL_BYTES": "2000"}) == f"{4.0 * sum(range(2500))}\n"


@unsanitized
def test_pip_installs_it_from_a_repository(points, tmp_path):
    # A repository of the files as they are now, committed or not.
    repository = tmp_path / "repository"
    subprocess.run(["git", "init", "-q", repository], check=True)
    git = ["git", "--git-dir", repository / ".git", "--work-tree", ROOT, "-c", "user.name=test", "-c", "user.email="]
    subprocess.run([*git, "add", "--all"], check=True, cwd=ROOT)
    subprocess.run([*git, "commit", "-q", "--no-gpg-sign", "-m", "Test"], check=True, cwd=ROOT)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--no-build-isolation"]
    pip += ["--no-cache-dir", "--target", tmp_path / "site"]
    if os.environ.get("FLYBALL_TOOLCHAIN") == "conda":  # Another compiler may warn falsely inside a library.
        pip += ["-C", "cmake.define.FLYBALL_WERROR=ON"]
    subprocess.run([*pip, f"git+file://{repository}"], check=True)
    shutil.rmtree(repository)
    code = """
        print(len(pa.table(flyball.scan(path, where="x < 5"))))
        print(*{line.split()[-1] for line in open("/proc/self/maps") if "libflyball" in line})
    """
    rows, library = python(code, points, {"PYTHONPATH": str(tmp_path / "site")}).split()
    assert (rows, library) == ("10", str(tmp_path / "site" / "flyball" / "libflyball_scan.so.1"))
    assert (tmp_path / "site" / "flyball" / "py.typed").exists()
    version = flyball("--version").stdout.split()[1]
    assert "Permission" in (tmp_path / "site" / f"flyball-{version}.dist-info" / "licenses" / "LICENSE.fmt").read_text()
    for library in ("_native.abi3.so", "libflyball_scan.so.1"):
        dynamic = subprocess.check_output(["readelf", "-d", tmp_path / "site" / "flyball" / library], text=True)
        assert re.findall(r"PATH.*\[(.*)\]", dynamic) == ["$ORIGIN"]


def test_the_c_api(points, tmp_path):
    client = BUILD / "tests" / "scan_client"
    done = subprocess.run([client, points, "id >= 4997"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "id: 4997 4998 4999\n")
    done = subprocess.run([client, points, "id >"], capture_output=True, text=True)
    assert done.returncode == 22 and "expected a column" in done.stderr
    if shutil.which("nm"):
        symbols = subprocess.check_output(
            ["nm", "-D", "--defined-only", BUILD / "lib" / "libflyball_scan.so.1"], text=True
        )
        assert all(" flyball_scan_" in line for line in symbols.splitlines())


@unsanitized
def test_warnings_are_pythons(points):
    (points.parent / "more.csv").write_text("id\n")
    code = """
        with pytest.warns(flyball.ScanWarning, match="more.csv is left out") as caught:
            assert len(pa.table(flyball.scan(".", select="id + 1 AS next"))) == 5000
        assert [warning.filename for warning in caught] == ["<string>"]
        (batch,) = flyball.scan(path, where="id < 3", select="id * 2 AS twice").batches()
        print(batch.num_rows)
    """
    assert python(code, points) == "3\n"
