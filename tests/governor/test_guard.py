"""`flyball reset --follow` releases what a daemon that was killed with its watchdog leaves behind."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import FLYBALL, wait_until
from standin_host import children_of

pytestmark = pytest.mark.threads


def handles_sigterm(process):
    blocked = Path(f"/proc/{process.pid}/status").read_text().split("SigBlk:")[1].split()[0]
    return int(blocked, 16) >> (signal.SIGTERM - 1) & 1


@pytest.fixture
def guard(live):
    process = live.start(FLYBALL, "reset", "--follow", "--state-dir", live.state, stderr=subprocess.PIPE)
    wait_until(lambda: handles_sigterm(process), "the guard to start")
    return process


def kill_with_watchdog(daemon):
    for pid in [*children_of(daemon.pid), daemon.pid]:
        os.kill(pid, signal.SIGKILL)
    daemon.wait()


def test_it_releases_after_each_kill_and_lets_the_next_daemon_start(host, guard):
    host.set("lock.1", 1200)
    for _ in range(2):
        daemon = host.daemon("--apply", "--gpu", "0")
        host.stop_while_locked(daemon)
        kill_with_watchdog(daemon)
        wait_until(lambda: not host.journal(), "the journal emptied")
        assert (host.lock(0), host.lock(1)) == (None, 1200)
    guard.terminate()
    assert guard.wait() == 0


def test_it_leaves_a_running_daemons_gpu_alone_even_as_it_stops(host, guard):
    daemon = host.daemon("--apply")
    wait_until(host.lock, "a lock")
    guard.terminate()
    assert guard.wait() == 0 and host.uuid(0) in host.journal() and daemon.poll() is None


def test_it_outstays_a_daemon_that_is_killed_as_it_is_told_to_stop(host):
    host.allow_writes()
    guard = host.start(FLYBALL, "reset", "--follow", "--state-dir", host.state)
    host.hurry()
    daemon = host.daemon("--apply")
    host.stop_while_locked(daemon)
    guard.terminate()
    wait_until(lambda: "ShdPnd:\t0000000000000000" in Path(f"/proc/{guard.pid}/status").read_text(), "the signal taken")
    kill_with_watchdog(daemon)
    assert guard.wait() == 0 and host.lock() is None


def test_it_tries_again_when_the_gpu_is_back(host, guard):
    daemon = host.daemon("--apply", "--gpu", "0")
    host.stop_while_locked(daemon)
    host.set("lost.0")
    kill_with_watchdog(daemon)
    assert "lost" in guard.stderr.readline()
    host.unset("lost.0")
    wait_until(lambda: host.lock() is None, "the release")


def test_it_refuses_to_stand_by_when_it_could_not_write(host):
    assert "FLYBALL_READ_ONLY" in host.run("reset", "--follow", "--state-dir", host.state, status=1).stderr
