"""Others who set clocks, or who need the driver closed. Every write here goes to the stand-in NVML."""

import os
import signal

import pytest
from conftest import FLYBALL, require, wait_until
from daemon_probes import faults, get, listening, metric, reasons, run_on, slurm_job
from standin_host import json_lines

pytestmark = pytest.mark.threads


def test_application_clocks_are_never_lifted(live):
    """Each lock that the budget allows for the second GPU would be above its application clock."""
    live.set("default-clock", 1980)
    live.set("application.0", 1500)
    live.set("application.1", 600)
    live.run("govern", "--apply", "--state-dir", live.state, "--for", "15s")
    locks = [(gpu, high) for gpu, _, high in live.writes() if high]
    assert locks and all(gpu == 0 and high < 1500 for gpu, high in locks)
    assert "set to 1500 MHz" in live.run("doctor", "--state-dir", live.state, status=None).stdout


def test_application_clocks_that_are_set_under_a_lock_take_effect(live):
    live.set("default-clock", 1980)
    live.daemon("--apply", "--gpu", "0")
    wait_until(live.lock, "a lock")
    live.set("application.0", 900)
    run_on(live, 3)
    seen = len(live.writes())
    assert (live.lock() or 0) < 900
    run_on(live, 10)
    assert all(high < 900 for _, _, high in live.writes()[seen:]) and faults(live) == [""]


def test_default_application_clocks_are_no_cap(live):
    live.set("default-clock", 1095)
    live.daemon("--apply", "--gpu", "0")
    wait_until(lambda: (live.lock() or 0) > 1095, "a lock above them")


@pytest.mark.parametrize("asked", [{"SLURM_GPU_FREQ": "high"}, {"SLURM_TRES_FREQ": "gpu:1200"}])
def test_a_slurm_job_that_asked_for_a_frequency_is_left_alone_but_no_other_can_pose_as_one(live, asked):
    with slurm_job(live, 0, asked):
        live.occupy(1, asked)
        live.daemon("--apply")
        wait_until(lambda: live.lock(1), "the other job governed")
        wait_until(lambda: "asked Slurm" in live.status()["gpus"][0]["jobs"][0]["ground"], "the reason")
        assert reasons(live)[0] == "exempt" and {gpu for gpu, _, _ in live.writes()} == {1}


def test_it_stands_back_from_a_ceiling_that_something_else_moves_and_returns_when_it_is_lifted(live):
    daemon, port = listening(live, "--apply", "--gpu", "0")
    run_on(live, 10)

    def stands_back():
        """One of its own writes may already be on its way, and replace the other's lock."""
        if live.lock() != 705:
            live.stop_while_locked(daemon)
            live.set("lock.0", 705)
            daemon.send_signal(signal.SIGCONT)
        return reasons(live) == ["foreign-ceiling"]

    wait_until(stands_back, "it stand back")
    assert "705 MHz" in faults(live)[0] and metric(port, "flyball_gpu_state", "foreign-ceiling") == [1]
    seen = live.writes()
    run_on(live, 10)
    assert (live.writes(), live.lock(), live.journal()) == (seen, 705, [])
    live.unset("lock.0")
    wait_until(lambda: live.lock() and faults(live) == [""], "it govern again")


def test_a_lock_that_was_there_first_is_neither_lifted_nor_erased(live):
    live.set("default-clock", 1980)
    live.set("lock.0", 1200)
    ran = live.run("govern", "--apply", "--gpu", "0", "--state-dir", live.state, "--for", "10s", "--json")
    assert json_lines(ran.stdout)[-2]["reason"] == "foreign-ceiling" and "--max-clock" in ran.stderr
    assert (live.writes(), live.lock()) == ([], 1200)


@pytest.mark.parametrize("flags", [["--apply"], []], ids=["governing", "watching"])
def test_pause_can_release_the_driver_until_resume(live, flags):
    require(os.geteuid() == 0, "root")
    live.start(FLYBALL, "reset", "--follow", "--state-dir", live.state)
    daemon, port = listening(live, *flags)
    assert (live.dir / f"open.{daemon.pid}").exists()
    live.run("pause", "--release-driver", "--state-dir", live.state)
    assert not (live.dir / f"open.{daemon.pid}").exists() and (live.lock(0), live.lock(1)) == (None, None)
    wait_until(lambda: not any(os.path.exists(f"/proc/{path.suffix[1:]}") for path in live.dir.glob("open.*")), "all")
    assert metric(port, "flyball_driver_released") == [1] and "driver is released" in str(
        live.run("status", "--state-dir", live.state).stdout
    )
    wait_until(lambda: get(port, "/healthz")[0] == 200, "health")

    live.set("unloaded")
    live.run("resume", "--state-dir", live.state)
    assert "not loaded" in wait_until(lambda: live.status().get("driver_fault"), "the missing driver")
    live.unset("unloaded")
    wait_until(lambda: len(reasons(live)) == 2 and (live.lock() or not flags), "the GPUs taken up again")
    assert daemon.poll() is None
