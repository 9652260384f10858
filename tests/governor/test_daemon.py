"""The daemon never leaves a GPU slow. Every write here goes to the stand-in NVML."""

import json
import os
import re
import shutil
import signal
import subprocess
import urllib.request

import pytest
from conftest import DATA, FLYBALL, THREAD_SANITIZED, flyball, free_port, wait_until
from standin_host import children_of, json_lines, state_of

pytestmark = pytest.mark.threads


def govern(host, *flags, **options):
    return host.run("govern", "--state-dir", host.state, *flags, **options)


def test_it_finds_a_cheap_clock_locks_only_the_ceiling_and_releases(live):
    summary = json_lines(govern(live, "--apply", "--for", "40s", "--json").stdout)[-1]
    assert all(gpu["saved"]["value"] > 0.1 and gpu["slowdown"]["value"] < 0.051 for gpu in summary["gpus"])
    assert {low for _, low, high in live.writes() if high} == {600}
    assert (live.lock(0), live.lock(1), live.journal()) == (None, None, [])


def test_watching_writes_nothing_even_after_a_crash(live):
    live.crash_both()
    before = live.writes()
    assert "would try" in govern(live, "--for", "10s").stdout
    live.run("doctor", "--state-dir", live.state)
    assert live.writes() == before and live.journal()


def test_read_only_refuses_every_write(live):
    live.crash_both()
    before, read_only = live.writes(), {"FLYBALL_READ_ONLY": "1"}
    assert "FLYBALL_READ_ONLY" in govern(live, "--apply", env=read_only, status=1).stderr
    assert "FLYBALL_READ_ONLY" in live.run("reset", "--state-dir", live.state, env=read_only, status=1).stderr
    assert live.writes() == before and live.journal()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL, signal.SIGSEGV])
def test_any_end_releases(live, how):
    # A sanitizer's report of the signal can take so long that the daemon seems to hang first.
    live.env["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + " handle_segv=0"
    daemon = live.daemon("--apply")
    live.stop_while_locked(daemon)
    assert live.uuid(0) in live.journal()
    os.killpg(daemon.pid, how)
    daemon.send_signal(signal.SIGCONT)
    daemon.wait()
    wait_until(lambda: not live.journal(), "the journal emptied")
    assert (live.lock(0), live.lock(1)) == (None, None)


def test_a_hung_daemon_is_released_and_carries_on_when_it_wakes(live):
    live.hurry_watchdog()
    daemon = live.daemon("--apply")
    live.stop_while_locked(daemon)
    wait_until(lambda: live.lock() is None, "the watchdog release")
    daemon.send_signal(signal.SIGCONT)
    wait_until(live.lock, "a new lock")


def test_a_dead_watchdog_is_replaced(live):
    daemon = live.daemon("--apply")
    wait_until(live.lock, "a lock")
    (first,) = children_of(daemon.pid)
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: set(children_of(daemon.pid)) - {first}, "a new watchdog")
    live.stop_while_locked(daemon)
    daemon.kill()
    wait_until(lambda: live.lock() is None, "its release")


def test_the_next_start_cleans_up_after_both(live):
    live.crash_both()
    assert "after an unclean stop" in govern(live, "--apply", "--for", "0.2s", "--gpu", "1").stderr
    assert (live.lock(), live.journal()) == (None, [])


def test_reset_releases_only_what_the_journal_names(live):
    live.set("lock.1", 1200)
    live.crash_both("--gpu", live.uuid(0))
    assert "GPU 0: released" in live.run("reset", "--state-dir", live.state).stdout
    assert (live.lock(0), live.lock(1)) == (None, 1200)
    assert "nothing to release" in live.run("reset", "--state-dir", live.state).stdout


def test_reset_and_a_second_daemon_leave_a_governed_gpu_alone(live):
    live.daemon("--apply", "--gpu", "0")
    wait_until(live.lock, "a lock")
    assert "running flyball" in live.run("reset", "--state-dir", live.state, status=1).stderr
    other = ["govern", "--apply", "--state-dir", live.dir / "other", "--for", "1s"]
    assert "another flyball" in live.run(*other, status=1).stderr
    live.run(*other, "--gpu", "1")


def test_the_administrators_ceiling_is_kept_and_restored(live):
    for gpu in (0, 1):
        live.set(f"lock.{gpu}", 1800)
    live.crash_both("--max-clock", "1800")
    live.run("reset", "--state-dir", live.state)
    assert live.lock() == 1800
    assert all(0 < high <= 1800 for _, _, high in live.writes())


def test_a_damaged_journal_still_releases(live):
    live.crash_both()
    (live.state / "journal" / live.uuid(0)).write_bytes(b"\0\xff garbage")
    assert "damaged" in live.run("reset", "--state-dir", live.state).stdout
    assert live.lock() is None


def test_a_version_1_journal_from_before_a_reboot_causes_no_write(live):
    live.env["STANDIN_HOST"] = "0000f1f0"
    shutil.copytree(DATA / "journal-1", live.state / "journal")
    assert "host restarted" in live.run("reset", "--state-dir", live.state).stdout
    assert (live.writes(), live.journal()) == ([], [])


def test_nothing_is_locked_that_cannot_be_journalled(live):
    live.set("pids.0", "none")
    daemon = live.daemon("--apply", "--gpu", "0,1")
    wait_until(lambda: (live.state / "socket").exists(), "the daemon start")
    (live.state / "journal" / live.uuid(0)).symlink_to("/dev/full")
    live.unset("pids.0")
    wait_until(lambda: "No space left" in live.log() and live.lock(1), "the message, with the other GPU governed")
    daemon.terminate()
    assert daemon.wait() == 0 and all(gpu == 1 for gpu, _, high in live.writes() if high)


def test_no_permission(live):
    live.set("denied")
    assert "Run as root" in govern(live, "--apply", status=1).stderr
    assert live.journal() == []


def test_no_driver(host):
    host.set("unloaded")
    assert "driver is not loaded" in govern(host, status=1).stderr
    assert "driver is not loaded" in host.run("doctor", status=1).stdout


@pytest.mark.parametrize("kind", ["mig", "vgpu"])
def test_a_shared_clock_is_left_alone(live, kind):
    live.set(f"{kind}.0")
    assert "GPU 0 cannot be governed" in govern(live, "--apply", "--for", "8s").stderr
    assert {gpu for gpu, _, _ in live.writes()} == {1}
    booked = json.loads(live.run("savings", "--state-dir", live.state, "--by", "gpu", "--json").stdout)["rows"]
    assert {row["key"] for row in booked if row["measured_joules"] > 0} == {live.uuid(0), live.uuid(1)}
    checks = json.loads(live.run("doctor", "--json", status=1).stdout)["checks"]
    assert [(c["id"], c["gpu"], bool(c["remedy"])) for c in checks if c["status"] == "missing"] == [(kind, 0, True)]


def test_mig_that_is_turned_on_and_off_under_a_running_daemon(live):
    live.daemon("--apply", "--gpu", "0")
    wait_until(live.lock, "a lock")
    live.set("mig.0")
    live.occupy(0, {})
    wait_until(lambda: "ungovernable" in str(live.status()) and not live.journal(), "the GPU left alone")
    assert live.lock() is None
    live.unset("mig.0")
    live.occupy(0, {})
    wait_until(live.lock, "a new lock")


def test_a_lock_that_the_next_daemon_cannot_release_at_first_is_not_forgotten(live):
    live.crash_both("--gpu", "0")
    live.set("stuck.0")
    live.set("policy.toml", "govern = false")
    port = free_port()
    live.daemon("--apply", "--config", live.dir / "policy.toml", "--listen", port)
    wait_until(lambda: "exempt" in str(live.status()), "the daemon")
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        assert re.findall(r"^flyball_gpu_lock_stuck.* (\d)$", page.read().decode(), re.M) == ["1", "0"]
    assert live.lock()
    live.unset("stuck.0")
    wait_until(lambda: live.lock() is None and not live.journal(), "its release")


def test_a_lost_gpu_leaves_the_other_governed_and_is_taken_up_again(live):
    live.daemon("--apply")
    wait_until(live.lock, "a lock")
    live.set("lost.0")
    wait_until(lambda: "GPU 0: cannot read it: the GPU is lost" in live.log(), "the message")
    seen = len(live.writes())
    wait_until(lambda: any(gpu == 1 and high for gpu, _, high in live.writes()[seen:]), "the other GPU governed")
    live.unset("lock.0")
    live.unset("lost.0")
    wait_until(lambda: "GPU 0: working again" in live.log() and live.lock(0), "it governed again")


def test_a_driver_reload_is_survived(live):
    live.daemon("--apply")
    wait_until(live.lock, "a lock")
    live.set("unloaded")
    wait_until(lambda: "driver is not loaded" in live.log(), "the message")
    live.unset("lock.0")
    live.unset("unloaded")
    wait_until(live.lock, "a new lock")


def test_an_idle_gpu_is_released(live):
    live.daemon("--apply")
    wait_until(live.lock, "a lock")
    live.set("pids.0", "none")
    wait_until(lambda: live.journal() == [live.uuid(1)], "the journal to drop it")
    assert live.lock() is None


def test_a_closed_pipe_ends_it_cleanly(live):
    command = [FLYBALL, "govern", "--apply", "--json", "--state-dir", live.state]
    daemon = live.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    wait_until(live.lock, "a lock")
    daemon.stdout.close()
    assert daemon.wait() == 1 and live.lock() is None


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--budget abc", "not a percentage"),
        ("--budget -5", "from 0% to 50%"),
        ("--budget 500%", "from 0% to 50%"),
        ("--budget nan", "not a percentage"),
        ("--for 0", "like 500ms"),
        ("--protect speed", "latency or throughput"),
        ("--gpu 7", "no GPU '7'"),
        ("--max-clock 1.4", "cannot run under 600 MHz"),
        ("--scene gang", "need --simulate"),
        ("--simulate --scene nope", "Choose from steady"),
    ],
)
def test_a_wrong_command_line(host, flags, words):
    assert words in govern(host, *flags.split(), status=2).stderr


def test_the_watchdog_needs_no_journal_and_tries_again(live):
    daemon = live.daemon("--apply")
    live.stop_while_locked(daemon)
    shutil.rmtree(live.state)
    live.set("lost.0")
    seen = len(live.writes())
    daemon.kill()
    wait_until(lambda: (0, 0, 0) in live.writes()[seen:], "a first try")
    live.unset("lost.0")
    wait_until(lambda: live.lock() is None, "a later try")


def test_a_release_that_failed_while_the_daemon_hung_is_made_later(live):
    live.hurry_watchdog()
    daemon = live.daemon("--apply")

    def lost_before_the_watchdog_acts():
        live.unset("lost.0")
        live.stop_while_locked(daemon)
        writes = len(live.writes())
        live.set("lost.0")
        return live.lock() and writes

    seen = wait_until(lost_before_the_watchdog_acts, "a locked GPU lost")
    (watchdog,) = children_of(daemon.pid)
    threads = 1 + THREAD_SANITIZED  # The thread sanitizer has one of its own.
    wait_until(lambda: (0, 0, 0) in live.writes()[seen:], "a first try")
    wait_until(lambda: len(os.listdir(f"/proc/{watchdog}/task")) <= threads, "the tries end")
    live.unset("lost.0")
    wait_until(lambda: live.lock() is None, "a later try")


def test_a_watchdog_that_started_while_a_gpu_was_lost_still_releases_it(live):
    daemon = live.daemon("--apply")
    wait_until(live.lock, "a lock")
    live.set("lost.0")
    (first,) = children_of(daemon.pid)
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: set(children_of(daemon.pid)) - {first}, "a new watchdog")
    wait_until(lambda: live.lock(1), "the new watchdog stand by")
    live.unset("lost.0")
    live.stop_while_locked(daemon)
    daemon.kill()
    wait_until(lambda: live.lock() is None, "the release")


def test_the_watchdog_releases_only_once_in_a_silence(live):
    live.hurry_watchdog()
    daemon = live.daemon("--apply")
    live.stop_while_locked(daemon)
    (watchdog,) = children_of(daemon.pid)
    wait_until(lambda: live.lock() is None, "the release")
    live.set("lock.0", 1400)
    daemon.kill()
    wait_until(lambda: state_of(watchdog) in ("Z", None), "the watchdog end")
    assert live.lock() == 1400


def test_a_lock_that_lands_after_the_watchdogs_release_is_released_while_another_write_hangs(live):
    live.hurry_watchdog()
    (job,) = live.occupy(0, {})
    live.set("pids.1", job.pid)
    live.daemon_with_first_locks_held(2)
    wait_until(lambda: (live.state / "released" / live.uuid(0)).exists(), "the first release")
    live.unset("hold.0")
    wait_until(lambda: live.writes().count((0, 0, 0)) > 1 and live.lock() is None, "a second release")


def test_a_restart_keeps_the_ceiling_that_it_is_told_of(live):
    live.crash_both()
    govern(live, "--apply", "--gpu", "0", "--max-clock", "1500", "--for", "0.2s")
    assert (live.lock(0), live.lock(1)) == (1500, None)


def test_a_stated_ceiling_that_is_not_in_force_is_put_in_force(live):
    govern(live, "--apply", "--gpu", "0", "--max-clock", "1500", "--budget", "0", "--for", "5s")
    assert live.lock() == 1500


def test_no_library_is_loaded_from_the_current_folder(tmp_path):
    (tmp_path / "libnvidia-ml.so.1").write_text("not a library")
    env = {"LD_DEBUG": "libs", "LD_LIBRARY_PATH": "/nonexistent", "FLYBALL_READ_ONLY": "1"}
    tried = flyball("doctor", "--state-dir", tmp_path, cwd=tmp_path, env=env, status=None).stderr
    assert "find library=libnvidia-ml.so.1" in tried and "trying file=libnvidia-ml" not in tried
