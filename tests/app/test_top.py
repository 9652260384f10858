"""`flyball top`, in a real terminal and in a pipe."""

import json
import os
import shutil
import subprocess

from conftest import FLYBALL, require, wait_until
from debian_machine import own_cgroup


def two_jobs(host):
    slow, fast = host.job("forever 20"), host.job("forever 5")
    blind = host.job("", {"FLYBALL_PROBE": "off"})
    host.set("pids.1", f"{slow.pid} {fast.pid}")
    host.set("pids.0", blind.pid)
    return slow, fast, blind


def test_piped_it_prints_plain_text(host):
    slow, fast, blind = two_jobs(host)
    host.daemon()
    wait_until((host.state / "socket").exists, "the daemon")
    text = host.run("top", "--sort", "iterations", "--state-dir", host.state).stdout
    rows = [line.split() for line in text.splitlines()[-3:]]
    assert [int(row[0]) for row in rows] == [fast.pid, slow.pid, blind.pid]
    assert [row[7:] for row in rows[:2]] == [["200", "matmul<float>"], ["50", "matmul<float>"]]
    assert "no probe" in text and "watching: " in text and "\x1b" not in text


def test_json_has_the_same_figures(host):
    slow, fast, blind = two_jobs(host)
    view = json.loads(host.run("top", "--json", "--sort", "iterations").stdout)
    assert [device["uuid"] for device in view["devices"]] == [host.uuid(0), host.uuid(1)]
    assert [job["pid"] for job in view["jobs"]] == [fast.pid, slow.pid, blind.pid]
    assert [job["activity"] and round(job["activity"]["iterations_per_s"]) for job in view["jobs"]] == [200, 50, None]


def test_root_does_not_take_every_root_job_for_its_own(host):
    """One in another cgroup, as in a container, is traced only if it fills its GPU and is not exempt."""
    require(own_cgroup() and os.access(own_cgroup(), os.W_OK), "a writable cgroup tree")
    group = own_cgroup() / f"flyball-test-{host.id}"
    group.mkdir()
    try:
        job = host.job("forever 5")
        (group / "cgroup.procs").write_text(str(job.pid))
        host.set("pids.0", "none")

        def traced():
            return "matmul" in host.run("top", "--state-dir", host.state).stdout

        host.set("pids.1", f"{job.pid} {os.getpid()}")
        assert not traced()
        host.set("pids.1", job.pid)
        wait_until(traced, "a busy job traced")
        host.set("policy.toml", "govern = false")
        host.daemon("--config", host.dir / "policy.toml")
        wait_until(lambda: "exempt" in str(host.status()), "the daemon")
        assert not traced()
        host.run("pause", "--state-dir", host.state)
        assert not traced()
    finally:
        host.close()
        group.rmdir()


def test_it_sorts_drills_down_and_resizes(host):
    require(shutil.which("tmux"), "tmux")
    slow, fast, _ = two_jobs(host)

    def tmux(*args):
        command = ["tmux", "-u", "-S", host.dir / "tmux", *map(str, args)]
        return subprocess.run(command, env=os.environ | host.env, capture_output=True, text=True).stdout

    def screen_with(*words):
        def shown():
            text = tmux("capture-pane", "-p")
            return text if all(word in text for word in words) else None

        return wait_until(shown, words)

    tmux("new-session", "-d", "-x", 120, "-y", 20, f"{FLYBALL} top --sort waiting; echo status $?; sleep 60")
    try:
        screen_with("Stand-in GPU", " 200 ", " 50 ", "sort (waiting)")
        tmux("send-keys", "s")
        text = screen_with("sort (iterations)")
        assert text.index(str(fast.pid)) < text.index(str(slow.pid))
        tmux("send-keys", "Down", "Enter")
        assert str(fast.pid) not in screen_with("relu", "Esc back", str(slow.pid))
        tmux("send-keys", "Escape")
        screen_with("sort (iterations)")
        tmux("resize-window", "-x", 40, "-y", 8)
        assert max(map(len, screen_with("…", "Up/Down").splitlines())) <= 40
        tmux("send-keys", "q")
        screen_with("status 0")
    finally:
        tmux("kill-server")


def test_an_unknown_terminal_gets_plain_text_and_the_reason(host):
    ours, theirs = os.openpty()
    host.list_only_real_processes()
    host.env["LSAN_OPTIONS"] = "detect_leaks=0"  # ncurses keeps a block when it cannot start
    top = host.start(FLYBALL, "top", env={"TERM": "no-such"}, stdin=theirs, stdout=theirs, stderr=subprocess.PIPE)
    assert "Check TERM" in top.communicate()[1] and top.returncode == 0
    assert b"Stand-in GPU" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
