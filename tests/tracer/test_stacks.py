"""Source lines: real Python and C++ programs on the stand-in GPU, with their stacks really sampled."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from conftest import DATA, FLYBALL, ROOT, flyball, require, wait_until
from standin_host import PROBE, STANDINS, json_lines, state_of
from traces import training, with_frames

pytestmark = pytest.mark.threads

# Other interpreters to try, such as "/opt/3.10/bin/python /opt/3.14/bin/python".
PYTHONS = [sys.executable, *os.environ.get("FLYBALL_TEST_PYTHONS", "").split()]

PHOTOS = """
    import fractions, standin_gpu, sys, time

    class Phötos:
        def __getitem__(self, index):
            for n in range(1, 1500): fractions.Fraction(n, 7) + 1  # planted

    photos = Phötos()
    print("started", flush=True)
    end = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < end:
        photos[0]  # caller
        standin_gpu.step()
"""

WORKER = """
    import multiprocessing, queue, sys, threading, time

    def decode(batches):
        while True:
            sum(n * n for n in range(200_000))  # planted
            batches.put(1)

    def keep_log():
        time.sleep(1000)

    if __name__ == "__main__":
        threading.Thread(target=keep_log, daemon=True).start()
        if sys.argv[1] == "thread":
            batches, make = queue.Queue(), threading.Thread
        else:
            context = multiprocessing.get_context(sys.argv[1])
            batches, make = context.Queue(), context.Process
        make(target=decode, args=(batches,), daemon=True).start()
        import standin_gpu
        end = time.monotonic() + 3
        while time.monotonic() < end:
            batches.get()  # waits
            standin_gpu.step()
"""


def write(host, text, name="train.py"):
    host.env["PYTHONPATH"] = str(Path(__file__).parent)
    (host.dir / name).write_text(textwrap.dedent(text))
    return host.dir / name


def line_marked(path, mark):
    lines = path.read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if mark in line.replace("//", "#").partition("  # ")[2])


def place(frame):
    return frame["file"], frame["line"]


def recorded(host, *command, flags=()):
    host.run("run", "-o", host.dir / "job.fly", *flags, "--", *command)
    return json.loads(flyball("report", host.dir / "job.fly", "--json").stdout)


def started(host, *command, **options):
    job = host.start(*command, stdout=subprocess.PIPE, **options)
    assert job.stdout.readline() == "started\n"
    return job


@pytest.mark.parametrize("python", PYTHONS)
def test_the_users_line_is_named_with_the_library_beneath_it(host, python):
    script = write(host, PHOTOS)
    finding = recorded(host, python, script, 2)["findings"][0]
    line = finding["lines"][0]
    assert finding["id"] == "host-bound" and place(line) == (str(script), line_marked(script, "planted"))
    assert line["function"] in ("Phötos.__getitem__", "__getitem__")  # Python 3.10 keeps no class names
    assert place(line["callers"][0]) == (str(script), line_marked(script, "caller"))
    assert all(frame["file"].endswith("fractions.py") for frame in line["beneath"][:1])
    assert f"train.py:{line['line']}, " in finding["evidence"] and "DataLoader" not in finding["fix"]


@pytest.mark.parametrize("kind", ["thread", "fork", "spawn"])
def test_a_wait_for_a_worker_is_put_down_to_the_workers_line(host, kind):
    script = write(host, WORKER)
    # Under a shell, so that the job is not flyball's own child.
    finding = recorded(host, "sh", "-c", f"{PYTHONS[-1]} {script} {kind}; true")["findings"][0]
    line = finding["lines"][0]
    assert place(line) == (str(script), line_marked(script, "planted")) and line["function"] == "decode"
    # A thread also keeps the others waiting for Python's lock, wherever they are.
    assert place(line["awaited_at"]) == (str(script), line_marked(script, "waits")) or kind == "thread"
    assert "worker" in finding["fix"] and line["callers"] == []


@pytest.mark.parametrize("how", ["sorts", "sleeps", "awaits"])
def test_a_native_program_gets_its_line(host, how):
    report = recorded(host, STANDINS / "stacks_job", how)
    require(not report["notes"], f"a kernel that lets native code be sampled: {report['notes']}")
    line = report["findings"][0]["lines"][0]
    source = ROOT / "tests" / "standins" / "stacks_job.cpp"
    assert (Path(line["file"]).name, line["line"]) == (source.name, line_marked(source, how))
    assert ("asleep" in report["findings"][0]["fix"]) == (how == "sleeps")
    assert (line["awaited_at"] is not None) == (how == "awaits")


def test_attach_explains_idle_time_without_tracing_calls(host):
    script = write(host, PHOTOS)
    job = started(
        host, sys.executable, script, 100, env={"CUDA_INJECTION64_PATH": str(PROBE), "STANDIN_FORBID_API": "1"}
    )
    report = json_lines(host.run("attach", job.pid, "--for", "2s", "--every", "1s", "--report", "--json").stdout)[-1]
    parts = report["split"]["parts"]
    assert parts["host"]["ns"] > parts["unknown"]["ns"]
    assert place(report["findings"][0]["lines"][0]) == (str(script), line_marked(script, "planted"))


def test_start_up_is_shown_apart_and_not_ranked(host):
    write(host, "import time\ntime.sleep(1.5)\n", "slow_library.py")
    script = write(
        host,
        PHOTOS.replace("import fractions,", "import standin_gpu; standin_gpu.step(); import slow_library, fractions,"),
    )
    report = recorded(host, sys.executable, script, 1)
    assert Path(report["start_up"]["lines"][0]["file"]).name == "slow_library.py"
    assert [place(finding["lines"][0]) for finding in report["findings"]] == [
        (str(script), line_marked(script, "planted"))
    ]
    assert "Start-up: " in flyball("report", host.dir / "job.fly").stdout


def test_no_stacks_samples_nothing(host):
    report = recorded(host, sys.executable, write(host, PHOTOS), 0.3, flags=["--no-stacks"])
    assert report["findings"][0]["lines"] == [] and report["idle_lines"] == []


def test_the_job_is_never_interrupted_or_traced_and_outlives_the_sampler(host):
    """epoll_wait fails with EINTR after any stop, such as ptrace's, even if no signal has a handler."""
    script = write(
        host,
        """
        import ctypes, select, sys
        libc, poller, events = ctypes.CDLL(None), select.epoll(), ctypes.create_string_buffer(64)
        def undisturbed():
            waits = [libc.epoll_wait(poller.fileno(), events, 1, 5) for _ in range(100)]
            return set(waits) == {0} and "TracerPid:\\t0\\n" in open("/proc/self/status").read()
        print("started", flush=True)
        for _ in sys.stdin:
            print(undisturbed(), flush=True)
        """,
    )
    run = started(host, FLYBALL, "run", "-o", host.dir / "job.fly", "--", sys.executable, script, stdin=subprocess.PIPE)
    for number, state in ((signal.SIGCONT, "RS"), (signal.SIGSTOP, "T"), (signal.SIGKILL, "Z")):
        os.kill(run.pid, number)
        wait_until(lambda state=state: state_of(run.pid) in state, "flyball's state change")
        print(file=run.stdin, flush=True)
        assert run.stdout.readline() == "True\n"
    run.stdin.close()


def test_root_does_not_parse_a_strangers_program_and_says_what_to_do(host):
    require(os.geteuid() == 0 and shutil.which("setpriv"), "root and setpriv")
    # The capability lets the other user reach the build folder.
    job = host.job(
        "forever 10",
        prefix=("setpriv", "--reuid", "65534", "--inh-caps", "+dac_override", "--ambient-caps", "+dac_override"),
    )
    done = host.run("attach", job.pid, "--for", "1s", "-o", host.dir / "job.fly")
    assert "gets no source lines" in done.stderr and "Run flyball as that user" in done.stderr
    assert "gets no source lines" in flyball("report", host.dir / "job.fly", "--json").stdout


def test_a_version_2_recording_opens_whole():
    report = json.loads(flyball("report", DATA / "recording-2.fly", "--json").stdout)
    line = report["findings"][0]["lines"][0]
    assert (Path(line["file"]).name, line["line"], line["function"]) == ("train.py", 6, "Phötos.__getitem__")
    assert report["notes"] == [] and [device["ops"] for device in report["devices"]] == [669]


def report_on(folder, trace):
    (folder / "t.json").write_text(json.dumps(trace))
    return json.loads(flyball("report", folder / "t.json", "--json").stdout)


def test_a_pytorch_trace_gives_its_own_python_frames(tmp_path):
    frames = ["train.py(30): main", "torch/utils/data/_utils/fetch.py(47): fetch", "data/photos.py(14): __getitem__"]
    frames += ["PIL/Image.py(2200): resize", "<built-in method resize of ImagingCore object at 0x7f00>"]
    (finding,) = report_on(tmp_path, with_frames(*frames))["findings"]
    (line,) = finding["lines"]
    assert place(line) == ("data/photos.py", 14) and line["ns"] == pytest.approx(12e6, rel=0.03)
    assert [frame["file"] for frame in line["beneath"]] == ["PIL/Image.py", "<built-in>"]
    assert [place(frame) for frame in line["callers"]] == [("train.py", 30)] and "num_workers" in finding["fix"]


def test_a_compiler_in_the_loop_is_not_plain_host_work(tmp_path):
    trace = with_frames("train.py(30): main", "torch/_dynamo/convert_frame.py(900): _compile", "model.py(3): forward")
    (finding,) = report_on(tmp_path, trace)["findings"]
    assert finding["id"] == "recompiling" and "dynamic=True" in finding["fix"]


def test_no_dataloader_is_mentioned_without_a_sign_of_one(tmp_path):
    assert "DataLoader" not in json.dumps(report_on(tmp_path, training()))
    named = json.dumps(training()).replace("load_batch", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__")
    assert "num_workers" in report_on(tmp_path, json.loads(named))["findings"][0]["fix"]


def test_a_frames_name_stays_text(tmp_path):
    report_on(tmp_path, with_frames("\x1b[2Jtrain.py(3): \x07main"))
    text = flyball("report", tmp_path / "t.json").stdout
    assert "train.py:3" in text and not {"\x1b", "\x07"} & set(text)
