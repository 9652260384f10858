"""The policy, pausing and the daemon's listeners. Every write here goes to the stand-in NVML."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from conftest import FLYBALL, flyball, require, wait_until
from daemon_probes import get, listening, metric, reasons, slurm_job

pytestmark = pytest.mark.threads

NOBODY = 65534


def policy(host, text):
    (host.dir / "policy.toml").write_bytes(text.encode())
    return "--config", host.dir / "policy.toml"


def budgets(host):
    return [gpu["budget"] for gpu in host.status().get("gpus", [])]


def test_config_check_explains_a_good_file_and_names_the_line_of_a_bad_one(host):
    _, path = policy(host, '\ufeffbudget = "2.5 %"\r\n[[rule]]\r\nuser = "ml-*"\r\nbudget = 10\r\n')
    assert "Rule 1: user ml-*: budget 10%\nDefault: governed, budget 2.5%" in flyball("config", "check", path).stdout
    policy(host, "\n[[rule]]\nuser = 'a'\nbugdet = 1\n")
    for command in (["config", "check", path], ["govern", "--config", path]):
        assert "policy.toml:4: there is no key 'bugdet'. Did you mean 'budget'?" in host.run(*command, status=2).stderr
    policy(host, "\n")
    assert "is empty" in flyball("config", "check", path, status=2).stderr
    assert "cannot read" in flyball("config", "check", host.dir / "absent", status=2).stderr


REHEARSED = """budget = 4
allow_opt_out = true
[[rule]]
namespace = "serving"
govern = false
[[rule]]
partition = "batch"
qos = "low"
budget = 10
[[rule]]
group = "physics"
model = "simulated"
budget = 2
[[rule]]
partition = "*"
protect = "throughput"
"""


def test_config_explain_gives_a_jobs_terms_and_their_lines(host):
    _, path = policy(host, REHEARSED)

    def explain(flags):
        found = json.loads(flyball("config", "explain", path, "--json", *flags.split()).stdout)
        lines = [found["settings"][key]["line"] for key in ("govern", "budget", "protect")]
        return [found["governed"], found["budget"], found["protect"]], lines

    assert explain("") == ([True, 0.04, "latency"], [None, 1, None])
    assert explain("--user alice --partition batch") == ([True, 0.04, "throughput"], [None, 1, 16])
    assert explain("--partition batch --qos low --group physics") == ([True, 0.1, "throughput"], [None, 9, 16])
    assert explain("--group a,physics --model simulated") == ([True, 0.02, "latency"], [None, 13, None])
    assert explain("--namespace serving") == ([False, 0.04, "latency"], [5, 1, None])
    assert "opted out" in flyball("config", "explain", path, "--request", "off").stdout
    text = flyball("config", "explain", path, "--partition", "batch").stdout
    assert "4% of throughput" in text and "The rule at line 6 does not match the job's qos." in text
    policy(host, "[[rule]]\nuser = 0\ngroup = 'root'\nbudget = 1")
    assert explain("--user root")[0][1] == 0.01
    assert "config explain" in flyball("config", "check", path, "--user", "root", status=2).stderr


def test_a_policy_can_be_rehearsed_on_simulated_jobs(host):
    flags = ["govern", "--simulate", "--for", "60s", "--every", "1h", *policy(host, REHEARSED)]
    gpus = json.loads(flyball(*flags, "--json").stdout)["gpus"]
    assert [gpu["governed"] and gpu["budget"] for gpu in gpus] == [0.02, 0.1, 0.1, 0.04, False, 0.04, 0.02, 0.02]
    assert [gpu["truth"]["saved"] > 0 for gpu in gpus] == [gpu["governed"] for gpu in gpus]
    summary = flyball(*flags).stdout
    assert "budget 4%" not in summary and "10% of throughput" in summary and "left alone" in summary


def test_each_job_is_held_to_its_own_terms(live):
    live.set("count", 4)
    for gpu, wishes in enumerate([[""], ["1%"], ["off"], ["", "2"]]):
        live.occupy(gpu, *({"FLYBALL_BUDGET": wish} for wish in wishes))
    live.daemon("--apply", *policy(live, "budget = 8\nallow_tighten = true\nallow_opt_out = true"))
    wait_until(lambda: live.status().get("elapsed_s", 0) > 40, "40 s of governing")
    gpus = live.status()["gpus"]
    assert [gpu["budget"] for gpu in gpus] == [0.08, 0.01, 0.08, 0.02]
    assert [gpu["jobs"][0]["ground"] for gpu in gpus] == ["default", "its own budget", "opted out", "its own budget"]
    assert 0.04 < gpus[0]["slowdown"]["value"] < 0.081 and gpus[1]["slowdown"]["value"] < 0.011
    assert gpus[2]["reason"] == "exempt" and 2 not in {gpu for gpu, _, _ in live.writes()}


def test_a_process_that_cannot_be_found_gets_the_strictest_budget(host):
    host.occupy(0, {})
    host.daemon(*policy(host, "budget = 9\n[[rule]]\nnamespace = 'web'\nbudget = 1.5"))
    wait_until(lambda: budgets(host) == [0.09, 0.015], "the budgets")


def test_sighup_reloads_and_a_bad_file_changes_nothing(live):
    daemon, port = listening(live, "--apply", *policy(live, "budget = 9"))
    policy(live, "budget = 3%")
    daemon.send_signal(signal.SIGHUP)
    assert "policy.toml:1:" in wait_until(lambda: live.status()["policy_fault"], "the fault")
    assert budgets(live) == [0.09, 0.09] and metric(port, "flyball_policy_last") == [0]
    wait_until(lambda: live.lock(1) and live.uuid(0) in live.journal(), "both GPUs governed")
    policy(live, "budget = 3\n[[rule]]\ngpu = 1\ngovern = false")
    daemon.send_signal(signal.SIGHUP)
    wait_until(lambda: reasons(live)[1] == "exempt", "the new policy")
    assert (budgets(live)[0], live.lock(1), live.journal()) == (0.03, None, [live.uuid(0)])


def test_the_brake_releases_at_once_and_outlasts_a_restart(live):
    require(os.geteuid() == 0, "root")
    daemon = live.daemon("--apply")
    wait_until(live.lock, "a lock")
    live.run("pause", "--state-dir", live.state)
    assert (live.lock(0), live.lock(1), live.journal()) == (None, None, [])
    before = live.writes()
    daemon.kill()
    daemon.wait()
    live.daemon("--apply", "--power-cap", "100")
    wait_until(lambda: live.status().get("elapsed_s", 0) > 10, "10 s of pause")
    assert live.writes() == before and "PAUSED" in live.run("status", "--state-dir", live.state).stdout
    live.run("resume", "--state-dir", live.state)
    wait_until(live.lock, "a lock")


def test_one_gpu_can_be_paused_and_stays_so_through_a_restart(live):
    require(os.geteuid() == 0, "root")
    folder = ["--state-dir", live.state]
    daemon = live.daemon("--apply")
    wait_until(lambda: live.lock(1), "a lock")
    assert "no GPU '5'" in live.run("pause", "--gpu", "5", *folder, status=2).stderr
    live.run("pause", "--gpu", "1", *folder)
    assert live.lock(1) is None and "GPU 1 is PAUSED until flyball resume" in live.run("status", *folder).stdout
    seen = len(live.writes())
    daemon.terminate()
    daemon.wait()
    assert "UUID" in live.run("pause", "--gpu", "0", *folder, status=1).stderr
    live.daemon("--apply")
    wait_until(lambda: live.status().get("elapsed_s", 0) > 10 and live.lock(0), "the other GPU governed")
    assert {gpu for gpu, _, _ in live.writes()[seen:]} == {0} and not live.status()["paused"]
    live.run("resume", "--gpu", live.uuid(1), *folder)
    wait_until(lambda: live.lock(1), "a lock")


def test_a_pause_for_a_time_ends_by_itself_and_shortens_no_other(live):
    require(os.geteuid() == 0, "root")
    folder = ["--state-dir", live.state]
    live.daemon("--apply")
    wait_until(live.lock, "a lock")
    live.run("pause", "--for", "1h", *folder)
    assert "whole host" in live.run("resume", "--gpu", "0", *folder, status=1).stderr
    end = live.status()["paused_until_unix_s"]
    live.run("pause", "--for", "1s", *folder)
    assert end and (live.status()["paused_until_unix_s"], live.lock()) == (end, None)
    live.run("resume", *folder)
    live.run("pause", "--gpu", "1", *folder)
    live.run("pause", "--for", "10s", *folder)
    wait_until(lambda: live.log().count("flyball: resumed.") == 2 and live.lock(0), "the pause end")
    assert [gpu["paused"] for gpu in live.status()["gpus"]] == [False, True]


def test_the_brake_holds_with_the_daemon_down_and_never_hides_a_lock(live):
    require(os.geteuid() == 0, "root")
    live.crash_both()
    assert "flyball reset" in live.run("pause", "--state-dir", live.state, status=1).stderr
    live.daemon("--apply")
    wait_until(lambda: reasons(live) == ["paused", "paused"], "a paused daemon")
    assert (live.lock(0), live.lock(1)) == (None, None)


def test_governing_is_refused_where_another_daemon_would_keep_the_ledger(live):
    live.daemon()
    wait_until(live.status, "the watcher")
    assert "own --state-dir" in live.run("govern", "--apply", "--state-dir", live.state, status=1).stderr
    assert live.writes() == []


def test_output_that_nobody_reads_holds_up_no_decision(live):
    live.start(
        FLYBALL, "govern", "--apply", "--json", "--every", "0.2", "--state-dir", live.state, stdout=subprocess.PIPE
    )
    wait_until(lambda: live.status().get("elapsed_s", 0) > 40, "a full pipe, and more ticks")


def test_a_release_that_fails_is_reported_and_tried_again(live):
    require(os.geteuid() == 0, "root")
    daemon, port = listening(live, "--apply")
    live.stop_while_locked(daemon)
    live.set("lost.0")
    daemon.send_signal(signal.SIGCONT)
    wait_until(lambda: metric(port, "flyball_gpu_lock_stuck") == [1, 0], "a stuck lock")
    assert metric(port, "flyball_gpu_up") == [0, 1]
    assert "could not be released" in flyball("pause", "--state-dir", live.state, status=1).stderr
    live.unset("lost.0")
    wait_until(lambda: metric(port, "flyball_gpu_lock_stuck") == [0, 0], "the release")
    assert live.lock(0) is None


def test_a_user_sees_only_their_own_jobs_and_changes_nothing(host):
    require(os.geteuid() == 0 and shutil.which("setpriv"), "root and setpriv")
    host.set("pids.0", host.start("sleep", "600", user=NOBODY).pid)
    host.occupy(1, {})
    with tempfile.TemporaryDirectory() as folder:
        host.state = Path(folder)
        host.state.chmod(0o755)
        daemon = host.daemon()
        wait_until(
            lambda: (
                [job["owner"] for gpu in host.status().get("gpus", []) for job in gpu["jobs"]] == ["nobody", "root"]
            ),
            "the owners",
        )
        # The capability only lets this user reach a build in a private folder.
        switch = ["setpriv", f"--reuid={NOBODY}", "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        ran = {
            verb: subprocess.run(
                [*switch, FLYBALL, *verb.split(), "--state-dir", folder], capture_output=True, text=True
            )
            for verb in ("status --json", "pause", "resume", "pause --gpu 0")
        }
        assert [gpu["gpu"] for gpu in json.loads(ran.pop("status --json").stdout)["gpus"]] == [0]
        assert all(done.returncode == 1 and "root" in done.stderr for done in ran.values()), ran
        assert not host.status()["paused"]
        daemon.terminate()
        daemon.wait()


def test_slurm_is_asked_for_a_jobs_account(host):
    """A stand-in squeue, and a real cgroup."""
    with slurm_job(host, 0, {"SLURM_JOB_ACCOUNT": "forged"}):
        (host.dir / "squeue").write_text(
            '#!/bin/sh\ncase "$*" in *--jobs=42*) seq -f "%g|cpu|other" 420 9000; echo "42|gpu|physics|low";; esac\n'
        )
        (host.dir / "squeue").chmod(0o755)
        host.env["PATH"] = f"{host.dir}:{os.environ['PATH']}"
        rules = "[[rule]]\naccount = 'forged'\nbudget = 1\n"
        rules += "[[rule]]\npartition = 'gpu'\naccount = 'phys*'\nqos = 'low'\nbudget = 7"
        host.daemon(*policy(host, rules))
        wait_until(lambda: budgets(host) == [0.07, 0.01], "the account's budget")
        assert host.status()["gpus"][0]["jobs"][0]["name"] == "slurm/42"


def test_the_ledger_has_a_jobs_account_though_no_rule_asks_for_it(host):
    with slurm_job(host, 0, {}):
        (host.dir / "squeue").write_text('#!/bin/sh\necho "42|gpu|physics|(null)"\n')
        (host.dir / "squeue").chmod(0o755)
        host.env["PATH"] = f"{host.dir}:{os.environ['PATH']}"
        host.hurry()
        host.daemon()
        flags = ["savings", "--state-dir", host.state, "--job", "42", "--account", "physics", "--partition", "gpu"]
        wait_until(lambda: flyball(*flags, status=None).returncode == 0, "the job under its account")


def test_with_no_daemon_each_command_says_so(tmp_path):
    for verb in ("status", "pause", "resume", "savings"):
        assert "Start flyball govern" in flyball(verb, "--state-dir", tmp_path, status=1).stderr


def test_a_second_daemon_takes_the_ledger_only_when_the_first_has_gone(host):
    host.hurry()
    first = host.daemon("--budget", "1")
    wait_until(lambda: budgets(host), "the first")
    host.daemon("--budget", "2")
    wait_until(lambda: "another daemon has those" in host.log(), "the second")
    assert budgets(host) == [0.01, 0.01]
    first.terminate()
    wait_until(lambda: budgets(host) == [0.02, 0.02], "the second's socket")


def test_it_listens_only_when_asked_and_only_on_loopback(host):
    def tcp_addresses(daemon):
        sockets = {os.readlink(path) for path in Path(f"/proc/{daemon.pid}/fd").glob("*") if path.exists()}
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        return [row[1] for row in rows if f"socket:[{row[9]}]" in sockets]

    quiet = host.daemon()
    wait_until(host.status, "the daemon")
    assert tcp_addresses(quiet) == []
    quiet.terminate()
    quiet.wait()
    daemon, port = listening(host)
    assert tcp_addresses(daemon) == [f"0100007F:{port:04X}"]
    assert (get(port, "/healthz?x"), get(port, "/healthz", "HEAD")) == ((200, "ok\n"), (200, ""))
    assert (get(port, "/")[0], get(port, "/metrics", "POST")[0]) == (404, 405)
    assert "in use" in host.run("govern", "--listen", port, "--state-dir", host.state, status=1).stderr
    assert "not an address" in host.run("govern", "--listen", "http://x", status=2).stderr


def test_series_do_not_grow_with_jobs(host):
    host.hurry()
    _, port = listening(host)
    few = len(metric(port, "flyball_"))
    host.set("pids.0", " ".join(map(str, range(4100100, 4100400))))
    wait_until(lambda: metric(port, "flyball_gpu_jobs") == [300, 1], "the jobs")
    assert len(metric(port, "flyball_")) == few


@pytest.mark.parametrize("sent", [b"", b"GET /metrics HTTP/1.1\r\nX: ", b"x" * 20000], ids=["mute", "slow", "long"])
def test_callers_that_never_finish_hold_up_nobody(live, sent):
    daemon, port = listening(live, "--apply")
    with contextlib.ExitStack() as held:
        for _ in range(100):
            for family, address in (
                (socket.AF_INET, ("127.0.0.1", port)),
                (socket.AF_UNIX, str(live.state / "socket")),
            ):
                link = held.enter_context(socket.socket(family))
                link.connect(address)
                with contextlib.suppress(ConnectionError):
                    link.sendall(sent)
        writes = len(live.writes())
        assert get(port, "/healthz")[0] == 200 and live.status()
        assert len(os.listdir(f"/proc/{daemon.pid}/fd")) < 2 * 64 + 30
        wait_until(lambda: len(live.writes()) > writes, "a decision")


def test_systemd_hears_of_each_stage(host):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0flyball-{host.id}")
        manager.settimeout(60)
        host.env["NOTIFY_SOCKET"] = f"@flyball-{host.id}"
        daemon = host.daemon(*policy(host, "budget = 5"))
        assert [manager.recv(99), manager.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
        news = (text for text in iter(lambda: manager.recv(99), b"") if text != b"WATCHDOG=1")
        daemon.send_signal(signal.SIGHUP)
        assert next(news).startswith(b"RELOADING=1\nMONOTONIC_USEC=") and next(news) == b"READY=1"
        daemon.terminate()
        assert next(news) == b"STOPPING=1"


def test_doctor_makes_no_cuda_context_beside_a_job(host):
    require((FLYBALL.parent / "flyball-scan").exists(), "flyball-scan")
    assert "not tried, because a job" in host.run("doctor", "--state-dir", host.state, status=None).stdout
    for gpu in (0, 1):
        host.set(f"pids.{gpu}", "none")
    assert "not tried" not in host.run("doctor", "--state-dir", host.state, status=None).stdout
