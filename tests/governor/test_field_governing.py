"""Situations that have broken other governors, and NVML's less usual answers. test_daemon.py has the endings."""

import shutil
import signal

import pytest
from conftest import wait_until
from standin_host import json_lines

pytestmark = pytest.mark.threads


def governed(host, *flags):
    if "--apply" in flags:
        host.allow_writes()
    host.hurry()
    return json_lines(host.run("govern", "--state-dir", host.state, "--json", "--gpu", "0", *flags).stdout)


def test_a_lock_that_a_suspend_dropped_in_silence_is_made_again(host):
    host.allow_writes()
    host.hurry()
    daemon = host.daemon("--apply", "--gpu", "0")

    def next_write_repeats_the_lock():
        """Unless a trial comes first, nothing else makes it write a ceiling that it thinks is in force."""
        host.stop_while_locked(daemon)
        dropped, before = host.lock(), len(host.writes())
        host.unset("lock.0")
        daemon.send_signal(signal.SIGCONT)
        return wait_until(lambda: host.writes()[before:], "a write")[0] == (0, 600, dropped)

    wait_until(next_write_repeats_the_lock, "the same lock again")


def test_it_learns_from_the_clock_achieved(host):
    """Against the 1980 MHz that it asks for, the job would seem to lose nothing down to 1500."""
    host.set("cap.0", 1500)
    *statuses, summary = governed(host, "--apply", "--for", "60s", "--every", "1s")
    assert max(status["clock_mhz"] for status in statuses) <= 1500

    def pace(mhz):
        return 0.8 + 0.2 * 1980 / mhz

    lost = sum(1 - pace(1500) / pace(status["clock_mhz"]) for status in statuses) / len(statuses)
    assert 0.02 < lost < 0.055
    assert summary["gpus"][0]["slowdown"]["value"] == pytest.approx(lost, abs=0.015)


def test_an_unsupported_query_is_never_zero(host):
    for name in ("no-power", "no-clock", "no-gpm"):
        host.set(name)
    *statuses, summary = governed(host, "--for", "3s")
    assert {(status["watts"], status["clock_mhz"]) for status in statuses} == {(None, None)}
    assert summary["gpus"][0]["joules"] is None
    job = host.job("", {"FLYBALL_PROBE": "off"})
    host.set("pids.1", job.pid)
    (device,) = json_lines(host.run("attach", job.pid, "--json", "--for", "0.3s").stdout)[0]["devices"]
    assert [device[key] for key in ("watts", "clock_mhz", "dram")] == [None, None, None]
    assert host.run("top").stdout.splitlines()[1].split()[3:5] == ["-", "-"]


def test_a_renumbered_gpu_is_matched_by_uuid(host):
    """The stand-in job's GPU 0 is the host's GPU 1."""
    job = host.job("forever 10")
    (device,) = json_lines(host.run("attach", job.pid, "--json", "--for", "0.5s").stdout)[-1]["devices"]
    assert (device["id"], device["uuid"]) == (1, host.uuid(1))


@pytest.mark.parametrize("driver", ["535.54.03", "535.104.05", "580.65.06"])
def test_many_processes_are_listed_whatever_the_size_of_the_drivers_records(host, driver):
    pids = list(range(4_200_000, 4_200_040))
    host.set("driver", driver)
    host.set("pids.0", " ".join(map(str, pids)))
    governed(host, "--for", "1s", "--record", host.dir / "samples")
    assert json_lines((host.dir / "samples").read_text())[1][0]["pids"] == pids


def test_mps_clients_and_renderers_are_tenants_but_their_servers_are_not(host):
    (host.dir / "nvidia-cuda-mps-server").symlink_to(shutil.which("sleep"))
    server = host.start(host.dir / "nvidia-cuda-mps-server", 600)
    host.set("pids.0", f"4200000 {server.pid}")
    host.set("mps.0", "4200001 1")
    host.set("graphics.0", "4200000 500 4200002 500 4200003 4")
    governed(host, "--for", "1s", "--record", host.dir / "samples")
    assert json_lines((host.dir / "samples").read_text())[1][0]["pids"] == [4_200_000, 4_200_001, 4_200_002]


def test_report_sends_the_governors_samples_to_replay(host):
    governed(host, "--for", "1s", "--record", host.dir / "samples")
    assert "flyball govern --replay" in host.run("report", host.dir / "samples", status=1).stderr
