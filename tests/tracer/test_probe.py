"""The real probe, driven through a stand-in CUPTI that aborts on what has crashed real jobs."""

import ctypes
import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from conftest import BUILD, DATA, FLYBALL, flyball, require, wait_until
from standin_host import JOB, NVTX_JOB, PROBE, STANDINS, ask, children_of, json_lines


def run(host, words, *flags, **options):
    return host.run("run", *flags, "--", JOB, *words.split(), stdin=subprocess.DEVNULL, **options)


def recorded(host, words, **options):
    done = run(host, words, "-o", host.dir / "job.fly", **options)
    return done, json.loads(flyball("report", host.dir / "job.fly", "--json").stdout)


def attach(host, pid, *flags, **options):
    return json_lines(host.run("attach", pid, "--json", *flags, **options).stdout)


def kernel_calls(report):
    return {kernel["name"]: kernel["calls"] for kernel in report["kernels"]}


def test_the_probe_needs_only_libc_and_exports_only_its_entry_points():
    exported = subprocess.check_output(["nm", "-D", "--defined-only", PROBE], text=True).split()[2::3]
    assert sorted(exported) == ["InitializeInjection", "InitializeInjectionNvtx2"]
    facts = subprocess.check_output(["objdump", "-p", PROBE], text=True)
    assert all(re.match(r"lib(c|dl|pthread)\.so|ld-linux", name) for name in re.findall(r"NEEDED\s+(\S+)", facts))
    if os.environ.get("FLYBALL_TOOLCHAIN") == "conda":
        assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", facts)) <= 28


def test_run_totals_a_job_exactly(host):
    done, report = recorded(host, "init steps 20 10 say hello exit 7", status=7)
    assert done.stdout == "hello\n"
    for words in (
        "GPU 1: Stand-in GPU",
        "GPU time   120 ms",
        "Transfers  40 ms",
        "at 500 W",
        "100 iterations a second",
    ):
        assert words in done.stderr
    assert kernel_calls(report) == {"void matmul<float>(float*, int)": 20, "relu": 20}
    assert [(d["id"], d["ops"]) for d in report["devices"]] == [(1, 80)]


def test_an_interrupted_reading_of_the_clock_moves_no_record(host):
    _, report = recorded(host, "init steps 20 10", env={"STANDIN_STALLED_CLOCK": "1"})
    assert report["devices"][0]["span_ns"] == 198_000_000


def test_run_keeps_calls_but_no_queries(host):
    run(host, "init steps 2 1", "-o", host.dir / "job.fly")
    flyball("report", host.dir / "job.fly", "--perfetto", host.dir / "job.json")
    text = (host.dir / "job.json").read_text()
    assert all(f'"{name}"' in text for name in ("cudaLaunchKernel", "cudaMemcpyAsync"))
    assert "cudaGetDevice" not in text


def test_a_report_on_a_run_without_calls_names_the_flag(host):
    assert "without --no-api" in " ".join(run(host, "init steps 2 1", "--no-api", "--report").stderr.split())


def test_ranges_are_kept_without_cupti_and_wrong_use_harms_nothing(host):
    require(NVTX_JOB.exists(), "NVTX's header")
    host.run("run", "-o", host.dir / "job.fly", "--", NVTX_JOB)
    flyball("report", host.dir / "job.fly", "--perfetto", host.dir / "job.json")
    events = json.loads((host.dir / "job.json").read_text())["traceEvents"]
    ranges = [event for event in events if event.get("cat") == "user_annotation"]
    once = ["whole", "outer", "wide", "attributes", "wide start", "wide attributes", "across threads", "ends first"]
    once += ["ends second", "in a domain", "held", "x" * 256, "(unnamed)"]
    assert Counter(each["name"] for each in ranges) == dict.fromkeys(once, 1) | {"many": 5000, "deep": 4095}
    ends = {each["name"]: each["ts"] + each["dur"] for each in ranges}
    assert ends["ends first"] + 1000 <= ends["ends second"] < ends["whole"]


@pytest.mark.parametrize(("words", "said"), [("say hi", "never touched the GPU"), ("init", "started CUDA, but")])
def test_a_program_without_gpu_work(host, words, said):
    assert said in run(host, words).stderr


def test_run_passes_on_signals_and_status(host):
    assert "cannot start" in host.run("run", "--", "/no/such/program", status=127).stderr
    run(host, "init kill 15", status=-signal.SIGTERM)
    script = "trap 'exit 42' USR1; echo ready; while :; do sleep 0.05; done"
    runner = host.start(FLYBALL, "run", "--", "sh", "-c", script, stdout=subprocess.PIPE)
    runner.stdout.readline()
    runner.send_signal(signal.SIGUSR1)
    assert runner.wait() == 42


def test_many_threads_forks_and_processes(host):
    script = f"for i in 1 2 3 4 5 6; do {JOB} init burst 5 fork threads 40 25 fork </dev/null & done; wait"
    host.run("run", "-o", host.dir / "job.fly", "--", "sh", "-c", script)
    assert kernel_calls(json.loads(flyball("report", host.dir / "job.fly", "--json").stdout)) == {"tiny": 6 * 1005}


def test_exec_and_exit_with_threads_still_launching(host):
    assert kernel_calls(recorded(host, "init exec")[1]) == {"after_exec": 1}
    for _ in range(10):
        run(host, "init forever 0.05 forever 0.05 steps 2 5 exit 5", status=5)


def test_bad_timestamps_are_dropped_and_counted(host):
    done, report = recorded(host, "init kernel good broken")
    assert kernel_calls(report) == {"good": 1} and "1 records were lost" in done.stderr


def test_names_cannot_drive_the_terminal(host):
    assert "\\x1b[2Jevil" in (text := run(host, "init kernel \x1b[2Jevil").stderr) and "\x1b" not in text


@pytest.mark.parametrize(
    ("env", "said"), [({"FLYBALL_CUPTI": "/none"}, "found no libcupti"), ({"STANDIN_CUPTI_FAILS": "1"}, "refused")]
)
def test_a_missing_or_refusing_cupti_leaves_the_job_alone(host, env, said):
    done = run(host, "init steps 30 10 exit 3", "--report", env=env, status=3)
    assert said in done.stderr and "not observed" in done.stderr and "gpu-unused" not in done.stderr
    assert said in host.run("attach", host.job("forever 10", env).pid, status=1).stderr


def test_a_full_disk_costs_only_the_recording(host):
    limited = host.start("sh", "-c", f"ulimit -f 1; exec {FLYBALL} run -- {JOB} init steps 2 1 exit 4 </dev/null")
    assert limited.wait() == 4
    assert "No space left" in run(host, "init", "-o", "/dev/full", status=1).stderr


def test_the_probe_sleeps_until_asked_and_stops_when_its_reader_dies(host):
    job = host.job("forever 5", {"STANDIN_FORBID_API": "1"})
    assert "libcupti" not in Path(f"/proc/{job.pid}/maps").read_text()
    for _ in range(3):
        reader = host.start(FLYBALL, "attach", job.pid, "--json", stdout=subprocess.PIPE)
        assert any('"kernel"' in line for line in reader.stdout)
        reader.kill()
        wait_until(lambda: ask(job, "kinds") == "0", "tracing to stop")
    job.stdin.close()
    assert job.wait() == 0


def test_attach_streams_every_field(host):
    job = host.job("forever 10")
    lines = attach(host, job.pid, "--for", "1s")
    kernel = next(line for line in lines if line.get("name") == "relu")
    assert kernel["end_ns"] - kernel["start_ns"] == 1_000_000 and kernel["pid"] == job.pid
    fields = [kernel[key] for key in ("device", "stream", "grid", "block", "registers", "shared_bytes")]
    assert fields == [1, 7, [132, 2, 1], [256, 1, 1], 40, 1536]
    copies = {(line["direction"], line["bytes"], line["host_memory"]) for line in lines if line["type"] == "copy"}
    assert copies == {("to_device", 1 << 20, "pageable"), ("to_host", 4, "pinned")}
    (device,) = lines[-1]["devices"]
    assert device["iterations_per_s"] == pytest.approx(100, rel=1e-3)
    assert device["joules_per_iteration"] == pytest.approx(5, rel=1e-3)
    assert sum(device[f"{part}_ns"] for part in ("compute", "transfer", "waiting", "unknown")) == 10**9


def test_two_readers_at_once_and_api_calls_only_on_request(host):
    job = host.job("forever 10")
    other = host.start(FLYBALL, "attach", job.pid, "--json", "--every", "0.2s", stdout=subprocess.PIPE)
    assert json.loads(other.stdout.readline())["type"] == "interval"
    assert "call" not in Counter(line["type"] for line in attach(host, job.pid, "--for", "0.5s"))
    kinds = Counter(line["type"] for line in attach(host, job.pid, "--for", "0.5s", "--api-slows-job-for-good"))
    assert kinds["call"] > 0 and kinds["kernel"] > 0


def test_a_slow_reader_loses_records_and_says_so(host):
    runner = host.start(
        *(FLYBALL, "run", "--no-api", "--", JOB, "init", "say", "ready"),
        **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
    )
    runner.stdout.readline()
    runner.send_signal(signal.SIGSTOP)
    assert ask(runner, "burst 300000 say done") == "done"
    runner.send_signal(signal.SIGCONT)
    text = runner.communicate()[1]
    seen, lost = (int(re.search(pattern, text)[1]) for pattern in (r"in (\d+) kernels", r"(\d+) records were lost"))
    assert seen + lost == 300000 and lost > 0 and "Unknown" in text


def test_it_gives_way_to_the_jobs_own_profiler(host):
    job = host.job("forever 5")
    reader = host.start(FLYBALL, "attach", job.pid, "--json", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert any('"kernel"' in line for line in reader.stdout)
    ask(job, "profile say started")
    out, said = reader.communicate()
    assert "another profiler" in said and "FLYBALL_PROBE=off" in said and '"unknown"' in out
    assert int(ask(job, "kinds")) > 0


def test_a_job_without_the_probe_shows_what_nvml_knows(host):
    job = host.job("forever 10", {"FLYBALL_PROBE": "off"})
    assert "does not list it" in host.run("attach", job.pid, status=1).stderr
    host.set("pids.1", job.pid)
    (line,) = attach(host, job.pid, "--for", "0.3s")
    assert [(d["id"], d["watts"], d["dram"]) for d in line["devices"]] == [(1, 500, pytest.approx(0.55))]
    assert "no process" in host.run("attach", 2**22 + 1, status=1).stderr


def test_a_job_with_the_probe_needs_no_uprobes(host):
    done = host.run("attach", host.job("forever 5").pid, "--uprobes", "--json", "--for", "0.5s")
    assert '"kernel"' in done.stdout and "no probe" not in done.stderr


def test_uprobes_count_launches_and_copies(host):
    require(os.geteuid() == 0 and Path("/sys/bus/event_source/devices/uprobe").exists(), "root, and uprobes")
    job = host.job("", {"FLYBALL_PROBE": "off"})
    command = [FLYBALL, "attach", job.pid, "--uprobes", "--json", "--every", "0.2s"]
    reader = host.start(*command, stdout=subprocess.PIPE)
    reader.stdout.readline()
    ask(job, "steps 10 1 burst 5 exit 0")
    job.wait()
    calls = sum((Counter(line["calls"]) for line in json_lines(reader.stdout.read())), Counter())
    assert calls == {"launches": 25, "copies": 20}


def test_a_ring_that_can_shrink_is_refused(host):
    job = host.job("")
    ring = next(path for path in Path(f"/proc/{job.pid}/fd").iterdir() if "flyball-ring" in os.readlink(path))
    fake = ctypes.CDLL(None).memfd_create(b"flyball-ring-1", 0)
    os.ftruncate(fake, ring.stat().st_size)
    fcntl.lockf(fake, fcntl.LOCK_EX)
    job.kill()
    job.wait()
    assert "has no probe" in host.run("attach", os.getpid(), status=1).stderr
    os.close(fake)


def test_jobs_in_other_namespaces_and_their_launchers(host):
    unshare = ["unshare", "--pid", "--mount", "--net", "--fork", "--mount-proc", "--kill-child"]
    require(subprocess.run([*unshare, "true"], capture_output=True).returncode == 0, "the right to make namespaces")
    launcher = host.job("forever 10", prefix=unshare)
    lines = attach(host, launcher.pid, "--for", "0.5s")
    assert {line["pid"] for line in lines if line["type"] == "kernel"} == set(children_of(launcher.pid))


def test_a_user_sees_only_their_own_jobs(host):
    require(os.geteuid() == 0, "root, to act as another user")
    job = host.job("forever 10")
    host.set("pids.1", job.pid)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        libraries = re.findall(r"=> (/\S+)", subprocess.check_output(["ldd", FLYBALL], text=True))
        for path in [FLYBALL, STANDINS / "libnvidia-ml.so.1", *(p for p in libraries if not p.startswith("/lib"))]:
            shutil.copy(path, folder)
        Path(folder, "pids.0").write_text("none")
        Path(folder, "pids.1").write_text(str(job.pid))
        host.daemon(state=Path(folder, "state"))
        env = os.environ | host.env | {"LD_LIBRARY_PATH": folder, "STANDIN_DIR": folder}

        def as_user(user, *args):
            return subprocess.run([f"{folder}/flyball", *args], env=env, user=user, capture_output=True, text=True)

        assert "not yours to watch" in as_user(65534, "attach", str(job.pid)).stderr
        wait_until(lambda: "watching" in as_user(0, "top", "--state-dir", f"{folder}/state").stdout, "root's view")
        theirs = as_user(65534, "top", "--state-dir", f"{folder}/state").stdout
        assert "No job of yours" in theirs and "watching" not in theirs


def test_the_governor_samples_a_probe_without_api_tracing(host):
    job = host.job("forever 10", {"STANDIN_FORBID_API": "1"})
    host.set("pids.1", job.pid)
    host.daemon("--probes", "on", "--json", "--gpu", "1")
    found = wait_until(
        lambda: re.search(r'"iterations_per_s":([\d.]+),"joules_per_iteration":([\d.]+)', host.log()), "a pace"
    )
    assert (float(found[1]), float(found[2])) == pytest.approx((100, 5), rel=1e-3)
    wait_until(lambda: ask(job, "kinds") == "0", "tracing to stop")


def test_a_cut_recording_opens_to_its_last_whole_block(host):
    recorded(host, "init steps 40 10")
    whole = (host.dir / "job.fly").read_bytes()
    (host.dir / "cut.fly").write_bytes(whole[: len(whole) * 2 // 3])
    report = json.loads(flyball("report", host.dir / "cut.fly", "--json").stdout)
    assert 0 < report["devices"][0]["ops"] < 160 and "cut short" in json.dumps(report)


def test_a_version_1_recording_opens_whole():
    report = json.loads(flyball("report", DATA / "recording-1.fly", "--json").stdout)
    assert kernel_calls(report) == {"void matmul<float>(float*, int)": 5, "relu": 5}
    assert [(d["ops"], d["busy_ns"]) for d in report["devices"]] == [(20, 40_000_000)]


def test_the_c_api(host):
    job = host.job("forever 10")
    done = subprocess.run(
        [BUILD / "tests" / "c_client", str(job.pid)], env=os.environ | host.env, capture_output=True, text=True
    )
    assert done.stdout == f"relu 1000000 ns, 132 blocks wide, on {host.uuid(1)}, 0 lost\n"
    done = subprocess.run([BUILD / "tests" / "c_client", str(2**22 + 1)], capture_output=True, text=True)
    assert done.returncode == 1 and "no process" in done.stderr


def test_a_signal_to_the_whole_group_arrives_once(host):
    script = "trap 'echo term' TERM; trap 'exit 0' USR1; echo ready; while :; do sleep 0.02; done"
    runner = host.start(FLYBALL, "run", "--", "sh", "-c", script, stdout=subprocess.PIPE, start_new_session=True)
    runner.stdout.readline()
    runner.send_signal(signal.SIGSTOP)
    os.killpg(runner.pid, signal.SIGTERM)
    assert runner.stdout.readline() == "term\n"
    runner.send_signal(signal.SIGCONT)
    wait_until(lambda: "ShdPnd:\t0000000000000000" in Path(f"/proc/{runner.pid}/status").read_text(), "it taken")
    runner.send_signal(signal.SIGUSR1)
    assert runner.communicate()[0] == ""


def test_a_gpu_user_whose_probe_is_silent_is_not_called_idle(host):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    runner = host.start(
        FLYBALL, "run", "--", "sh", "-c", f"echo $$; exec {JOB} init", env={"FLYBALL_PROBE": "off"}, **pipes
    )
    host.set("pids.1", runner.stdout.readline())
    assert "no probe in it has reported" in runner.stderr.readline()
    assert "was not observed" in runner.communicate()[1]
