"""The daemon when things go wrong around it. Every write here goes to the stand-in NVML."""

import json
import os
import shutil
import signal

import pytest
from conftest import flyball, free_port, require, wait_until
from daemon_probes import faults, metric, reasons, run_on

pytestmark = pytest.mark.threads


@pytest.mark.parametrize("choice", ["all", "index", "uuid"])
def test_a_crashs_lock_on_a_gpu_that_is_lost_at_the_start_is_released_when_it_is_back(live, choice):
    live.crash_both("--gpu", "0")
    live.set("lost.0")
    live.set("pids.0", "none")
    port = free_port()
    flags = {"all": [], "index": ["--gpu", "0"], "uuid": ["--gpu", live.uuid(0)]}[choice]
    daemon = live.daemon("--apply", "--listen", port, "--json", "--record", live.dir / "samples", *flags)
    wait_until(lambda: "lost" in "".join(faults(live)), "the daemon")
    assert metric(port, "flyball_gpu_lock_stuck", live.uuid(0)) == [1] and metric(port, "flyball_gpu_up")[0] == 0
    assert metric(port, "flyball_unreachable_locks") == [1]
    live.unset("lost.0")
    wait_until(lambda: live.lock() is None and live.uuid(0) not in live.journal(), "the release")
    live.unset("pids.0")
    wait_until(live.lock, "the GPU governed")
    assert metric(port, "flyball_unreachable_locks") == [0]
    daemon.terminate()
    assert daemon.wait() == 0 and live.lock() is None
    flyball("govern", "--replay", live.dir / "samples")


def test_so_is_one_on_a_gpu_that_the_driver_did_not_even_count(live):
    live.crash_both()
    live.set("lock.1", 1200)
    live.set("count", 1)
    live.set("pids.1", "none")
    live.daemon("--apply")
    wait_until(lambda: len(reasons(live)) == 1, "the daemon")
    live.set("count", 2)
    wait_until(lambda: live.lock(1) is None and len(reasons(live)) == 2, "the release")


def test_a_ledger_that_is_damaged_under_the_daemon_is_repaired(host):
    def seconds():
        report = json.loads(flyball("savings", "--state-dir", host.state, "--json").stdout)
        return report["total"]["gpu_seconds"], report["damaged"]

    host.hurry()
    host.set("pids.0", " ".join(map(str, range(4100100, 4101100))))
    host.run("govern", "--state-dir", host.state, "--for", "2s")
    host.set("pids.0", "none")
    whole, _ = seconds()
    host.daemon()
    run_on(host, 1)
    with (host.state / "ledger.db").open("r+b") as ledger:
        middle = os.path.getsize(ledger.name) // 2

        # The daemon takes a write that comes during one of its own for its own, so the damage is repeated.
        # After the repair it goes to the old file, which has been renamed.
        def damage_until_repaired():
            os.pwrite(ledger.fileno(), b"x" * 8192, middle)
            return "records that could be read" in host.log()

        wait_until(damage_until_repaired, "the repair")
    kept, damaged = seconds()
    assert kept > 0.8 * whole and not damaged and list(host.state.glob("ledger.db.damaged-*"))


def test_a_state_folder_that_is_removed_comes_back_with_its_journal_socket_and_pause(live):
    require(os.geteuid() == 0, "root")
    daemon = live.daemon("--apply")

    def remove_state():
        live.state.rename(live.dir / "removed")
        shutil.rmtree(live.dir / "removed", ignore_errors=True)

    wait_until(live.lock, "a lock")
    remove_state()
    wait_until(lambda: live.uuid(0) in live.journal(), "the journal")
    remove_state()
    live.run("pause", "--state-dir", live.state)
    assert (live.lock(0), live.lock(1)) == (None, None)
    seen = live.writes()
    remove_state()
    run_on(live, 3)
    assert live.status()["paused"] and live.writes() == seen
    (live.state / "socket").unlink()
    wait_until(live.status, "a new socket")
    assert daemon.poll() is None


def test_a_policy_path_that_blocks_holds_up_no_decision(live):
    path = live.dir / "policy.toml"
    path.write_text("budget = 9")
    daemon = live.daemon("--apply", "--config", path)
    wait_until(live.lock, "a lock")
    path.unlink()
    os.mkfifo(path)
    daemon.send_signal(signal.SIGHUP)
    assert "could not be read within" in wait_until(lambda: live.status()["policy_fault"], "the fault")
    live.set("policy.toml", "budget = 3")
    daemon.send_signal(signal.SIGHUP)
    wait_until(lambda: live.status()["gpus"][0]["budget"] == 0.03, "the next reload")
    daemon.terminate()
    assert daemon.wait() == 0 and live.lock() is None


def test_pause_on_a_stopped_daemon_knows_what_the_watchdog_has_released(live):
    require(os.geteuid() == 0, "root")
    live.hurry_watchdog()
    daemon = live.daemon("--apply")
    live.stop_while_locked(daemon)
    assert "No clock is locked" in live.run("pause", "--state-dir", live.state).stdout
    assert (live.lock(0), live.lock(1)) == (None, None)
    daemon.send_signal(signal.SIGCONT)
    wait_until(lambda: not live.journal(), "the daemon obey")


def test_a_ceiling_inherited_from_an_earlier_max_clock_is_restored_once_and_then_dropped(live):
    live.set("default-clock", 1980)
    live.set("lock.0", 1800)
    live.crash_both("--gpu", "0", "--max-clock", "1800")
    live.set("stuck.0")
    daemon = live.daemon("--apply", "--gpu", "0", "--json")
    run_on(live, 5)
    assert live.journal() and "foreign" not in live.log()
    live.unset("stuck.0")
    wait_until(lambda: live.lock() is None, "a trial with no ceiling")
    daemon.terminate()
    assert daemon.wait() == 0 and live.lock() is None
