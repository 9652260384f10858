"""`flyball verify`, as a user runs it. verify_test.cpp makes each check fail. Every write goes to the stand-in."""

import os
import signal
import socket
import subprocess
import sys

import pytest
from conftest import FLYBALL, flyball, wait_until
from standin_host import STANDINS, json_lines

pytestmark = pytest.mark.threads

# Is on GPU 0 for a moment.
JOB = 'echo $$ >"$STANDIN_DIR/pids.0"; echo "on $CUDA_VISIBLE_DEVICES"; sleep 4; echo none >"$STANDIN_DIR/pids.0"'


@pytest.fixture
def drained(live):
    live.env["LD_LIBRARY_PATH"] = f"{STANDINS / 'loads'}:{STANDINS}"
    live.set("pids.0", "none")
    return live


def verify(host, *flags, **options):
    return host.run("verify", "--state-dir", host.state, *flags, **options)


def outcomes(done):
    return {line["id"]: line["status"] for line in json_lines(done.stdout) if line["type"] == "check"}


def holding_a_lock(host):
    """A test that is frozen while it has GPU 0 locked."""
    command = [FLYBALL, "verify", "--apply", "--json", "--state-dir", host.state]
    test = host.start(*command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True)
    host.stop_while_locked(test)
    assert host.journal() == [host.uuid(0)]
    return test


def test_the_simulation_passes_every_check_and_its_curves_can_be_governed(tmp_path):
    done = flyball("verify", "--simulate", "--json", "--html", tmp_path / "page.html", "-o", tmp_path / "curves.csv")
    lines = json_lines(done.stdout)
    assert set(outcomes(done).values()) == {"pass"} and len(outcomes(done)) == 14
    assert lines[-1]["passed"] is True and lines[-1]["elapsed_s"] < 570 and "[0:00] running" in done.stderr
    turns = {line["load"]: line for line in lines if line["type"] == "comparison"}
    assert list(turns) == ["memory-bound", "arithmetic-bound", "launch-bound", "bursty"]
    assert turns["memory-bound"]["measured_saved"]["value"] > 0.05
    page = (tmp_path / "page.html").read_text()
    assert page.count("<polyline") == 8 and "PASSED" in page
    summary = json_lines(flyball("govern", "--simulate", tmp_path / "curves.csv", "--json", "--for", "60s").stdout)[-1]
    assert {gpu["name"] for gpu in summary["gpus"]} == set(turns)
    assert "measured slowdown" in flyball("verify", "--simulate").stdout


def test_without_apply_it_writes_nothing_and_a_failure_has_a_remedy(drained):
    """The stand-in's counters do not see the loads' pauses."""
    drained.env["STANDIN_PACE"] = "20"
    drained.set("gpm-blank")
    done = verify(drained, "--json", status=1)
    (readings,) = (line for line in json_lines(done.stdout) if line.get("id") == "readings")
    assert "gpm-blank" in readings["detail"] and readings["remedy"] and json_lines(done.stdout)[-1]["passed"] is False
    assert outcomes(done)["ceiling"] == outcomes(done)["watchdog"] == "skip"
    assert drained.writes() == [] and not drained.state.exists()


def test_with_a_command_it_locks_and_kills_its_daemon_and_its_files_hold_nothing_private(drained):
    files = [drained.dir / "page.html", drained.dir / "curves.csv"]
    flags = ["--apply", "--json", "--html", files[0], "-o", files[1]]
    done = verify(drained, *flags, "--", "sh", "-c", JOB, "secret-name", status=None)
    checks = {line["id"]: line for line in json_lines(done.stdout) if line["type"] == "check"}
    assert checks["ceiling"]["status"] == checks["top-lock"]["status"] == "pass", done.stdout
    assert "came back" in checks["watchdog"]["detail"] and "watchdog: the daemon has gone" in done.stderr
    assert f"on {drained.uuid(0)}" in done.stderr
    assert (drained.lock(), drained.journal()) == (None, []) and not list(drained.state.glob("verify*"))
    for text in (path.read_text() for path in files):
        private = [drained.id, "secret-name", "STANDIN_DIR", str(drained.dir), socket.gethostname()]
        assert "user-supplied" in text and not any(word in text for word in private if len(word) > 5)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_any_end_releases(drained, how):
    test = holding_a_lock(drained)
    os.killpg(test.pid, how)
    test.send_signal(signal.SIGCONT)
    if how == signal.SIGINT:
        assert json_lines(test.stdout.read())[-1]["passed"] is False and test.wait() == 1
    wait_until(lambda: drained.lock() is None and not drained.journal(), "the release")


def test_it_stops_and_releases_when_another_process_comes(drained):
    test = holding_a_lock(drained)
    drained.set("pids.0", f"{test.pid} 4100000")
    test.send_signal(signal.SIGCONT)
    assert "another process has come" in json_lines(test.stdout.read())[-1]["error"]
    assert (test.wait(), drained.lock(), drained.journal()) == (1, None, [])


def test_ctrl_c_stops_the_users_job(drained):
    job = [sys.executable, "-c", "import os, time; print(os.getpid(), flush=True); time.sleep(3600)"]
    test = drained.start(FLYBALL, "verify", "--", *job, stderr=subprocess.PIPE)
    pid = next(line for line in test.stderr if line.strip().isdigit()).strip()
    test.send_signal(signal.SIGINT)
    assert test.wait() == 1 and not os.path.exists(f"/proc/{pid}")


def test_it_refuses_a_gpu_that_is_in_use_or_must_not_be_written(drained):
    assert "in use by 1 other process" in verify(drained, "--apply", "--gpu", "1", status=1).stderr
    drained.set("unlisted.1")
    assert "99% busy" in verify(drained, "--gpu", "1", status=1).stderr
    assert "FLYBALL_READ_ONLY" in verify(drained, "--apply", env={"FLYBALL_READ_ONLY": "1"}, status=1).stderr
    drained.daemon("--apply", "--gpu", "0")
    wait_until(drained.status, "a daemon")
    assert "another flyball" in verify(drained, "--apply", status=1).stderr
    (drained.state / "paused").touch()
    assert "flyball resume" in verify(drained, "--apply", status=1).stderr
    assert drained.writes() == []


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--gpu 7", 2, "no GPU '7'"),
        ("--gpu 0,1", 2, "one GPU at a time"),
        ("--simulate -- true", 2, "neither --gpu nor a command"),
        ("python train.py", 2, "Put -- before"),
        ("--", 2, "give the command"),
        ("-o curves.csv -- true", 2, "Add --apply"),
        ("--html same -o same", 2, "the same file"),
        ("--max-clock 1.4", 2, "cannot run under 600 MHz"),
        ("--html /nonexistent/page.html", 1, "Check the path"),
        ("-- no-such-program", 1, "cannot start no-such-program"),
        ("-- false", 1, "ended with status 1"),
    ],
)
def test_bad_input_is_explained(drained, flags, status, words):
    assert words in verify(drained, *flags.split(), status=status).stderr


def test_a_job_that_never_uses_the_gpu_fails(drained):
    assert "never looked busy" in verify(drained, "--", "true", status=1).stdout
