"""A driver that is slow, or that answers wrongly. Every write here goes to the stand-in NVML."""

import json
import re
import signal
import socket
from contextlib import ExitStack

import pytest
from conftest import wait_until
from daemon_probes import faults, get, listening, metric, reasons, run_on
from standin_host import json_lines

pytestmark = pytest.mark.threads


def watched(host, *flags):
    host.hurry()
    return host.run("govern", "--state-dir", host.state, "--gpu", "0", *flags).stdout


def test_eight_writes_that_block_overlap_and_each_is_journalled_and_guarded_first(live):
    """A write returns only when the test lets it, so eight can be under way only if they run side by side."""
    live.set("count", 8)
    (job,) = live.occupy(0, {})
    for gpu in range(1, 8):
        live.set(f"pids.{gpu}", job.pid)
    daemon = live.daemon_with_first_locks_held(8)
    assert live.journal() == [live.uuid(gpu) for gpu in range(8)]
    live.set("hold")
    daemon.kill()
    wait_until(lambda: len({gpu for gpu, _, high in live.writes() if not high}) == 8, "the watchdog release all")
    live.unset("hold")
    wait_until(lambda: not live.journal(), "the journal emptied")


def test_the_releases_at_exit_overlap_too(host):
    host.allow_writes()
    host.set("count", 8)
    daemon = host.daemon("--apply")
    wait_until(lambda: all(host.lock(gpu) for gpu in range(8)), "eight locks")
    daemon.terminate()
    host.set("hold")
    wait_until(lambda: {gpu for gpu, _, high in host.writes()[-8:] if not high} == set(range(8)), "eight releases")
    host.unset("hold")
    assert daemon.wait() == 0 and not host.journal() and not any(host.lock(gpu) for gpu in range(8))


def test_a_reading_that_is_missing_or_impossible_is_shown_as_missing(host):
    for name in ("zero-power", "no-clock", "no-reasons"):
        host.set(name)
    *statuses, summary = json_lines(watched(host, "--for", "3s", "--json"))
    assert {(status["watts"], status["clock_mhz"], status["throttled"]) for status in statuses} == {(None,) * 3}
    assert (summary["gpus"][0]["joules"], summary["gpus"][0]["saved_joules"]) == (None, None)
    row = next(line for line in watched(host, "--for", "1s", "--every", "1s").splitlines() if "Stand-in" in line)
    assert row.split()[3:5] == ["-", "-"]
    job = json.loads(host.run("savings", "--state-dir", host.state, "--job", "*", "--json").stdout)
    assert {decision["mean_clock_mhz"] for decision in job["decisions"]} == {None}


@pytest.mark.parametrize("fault", ["gpm-zero", "gpm-blank"])
def test_counters_that_go_bad_give_way_to_utilisation_until_they_recover(live, fault):
    _, port = listening(live, "--apply", "--gpu", "0", "--record", live.dir / "samples")
    live.set(fault)
    wait_until(lambda: fault in faults(live)[0], "the fault")
    assert metric(port, "flyball_gpu_driver_fault", fault) == [1] and sum(metric(port, "flyball_gpu_driver_fault")) == 1
    wait_until(lambda: reasons(live) != ["waiting"] and live.lock(), "the job governed")
    assert live.status()["gpus"][0]["busy"] == 0.99
    live.unset(fault)
    wait_until(lambda: faults(live) == [""], "the recovery")
    samples = [tick[0] for tick in json_lines((live.dir / "samples").read_text().rpartition("\n")[0])[1:]]
    assert max(sample.get("busy", 0) for sample in samples) < 1 and any("memory_busy" in sample for sample in samples)


@pytest.mark.parametrize("millijoules", [0, 123456])
def test_an_energy_counter_that_stands_still_gives_way_to_power(host, millijoules):
    host.set("energy-zero", millijoules)
    *_, status, summary = json_lines(watched(host, "--for", "35s" if millijoules else "5s", "--json"))
    assert "energy-zero" in status["fault"]
    assert summary["gpus"][0]["joules"] == pytest.approx(500 * summary["elapsed_s"], rel=0.3)


def test_an_ignored_lock_is_named_and_saves_nothing(live):
    live.set("lock-ignored")
    daemon, port = listening(live, "--apply", "--gpu", "0")
    wait_until(lambda: "lock-ignored" in faults(live)[0], "the fault")
    assert metric(port, "flyball_gpu_driver_fault", "lock-ignored") == [1]
    assert live.status()["gpus"][0]["saved"]["value"] == pytest.approx(0, abs=0.005)
    daemon.terminate()
    assert daemon.wait() == 0 and live.lock() is None


def test_a_clamped_lock_is_named_and_the_clock_achieved_is_charged(live):
    """At the clamp the stand-in's job is 8.7% slower, which no ceiling that the budget allows would cost."""
    live.set("lock-clamped")
    _, port = listening(live, "--apply", "--gpu", "0", "--json", "--every", "0.2s")
    wait_until(lambda: "lock-clamped" in faults(live)[0], "the fault")
    assert metric(port, "flyball_gpu_driver_fault", "lock-clamped") == [1]

    def slowdowns_so_far():
        """The figure falls again once the clamp is known, so the log is read and not the present status."""
        return [json.loads(line)["slowdown"]["value"] for line in re.findall(r"^({.*)\n", live.log(), re.M)]

    wait_until(lambda: max(slowdowns_so_far(), default=0) > 0.015, "the slowdown")


def test_work_on_the_video_engines_reaches_the_samples_and_their_log(host):
    host.set("video.0")
    host.hurry()
    host.run("govern", "--state-dir", host.state, "--for", "1s", "--record", host.dir / "samples")
    assert [sample.get("video_busy") for sample in json_lines((host.dir / "samples").read_text())[-1]] == [True, None]


def test_doctor_refuses_a_gpu_older_than_volta_and_apply_never_writes_to_it(live):
    live.set("pascal.0")
    checks = json.loads(live.run("doctor", "--json", status=1).stdout)["checks"]
    assert [(c["id"], c["gpu"]) for c in checks if c["status"] == "missing"] == [("locking", 0)]
    assert "needs Volta" in live.run("govern", "--apply", "--state-dir", live.state, "--for", "8s").stderr
    assert {gpu for gpu, _, _ in live.writes()} == {1}


def test_a_lock_that_is_refused_as_unsupported_is_tried_once(live):
    live.set("cannot-lock.0")
    live.daemon("--apply", "--gpu", "0")
    wait_until(lambda: reasons(live) == ["ungovernable"], "the GPU left alone")
    run_on(live, 5)
    assert len(live.writes()) == 1 and live.journal() == []


def test_liveness_fails_when_no_gpu_has_answered_for_long_and_only_then(host):
    host.hurry()
    host.env["STANDIN_PACE"] = "40"
    _, port = listening(host)
    host.set("lost.0")
    run_on(host, 70)
    wait_until(lambda: get(port, "/healthz")[0] == 200, "health with one GPU left")
    host.set("unloaded")
    wait_until(lambda: get(port, "/healthz") == (503, "no GPU has answered for a minute\n"), "the failure")
    host.unset("unloaded")
    wait_until(lambda: get(port, "/healthz")[0] == 200, "the recovery")


def test_a_health_check_in_a_flood_of_scrapes_is_answered(host):
    daemon, port = listening(host)
    with ExitStack() as held:
        daemon.send_signal(signal.SIGSTOP)
        links = [held.enter_context(socket.create_connection(("127.0.0.1", port), timeout=60)) for _ in range(500)]
        check = links.pop(0)
        for link in links:
            link.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
        daemon.send_signal(signal.SIGCONT)
        assert links[-1].recv(15) == b"HTTP/1.1 200 OK"
        check.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        assert check.recv(15) == b"HTTP/1.1 200 OK"
