"""The ledger, and `flyball savings`."""

import contextlib
import csv
import io
import json
import random
import shutil
import sqlite3
import time

import pytest
from conftest import DATA, THREAD_SANITIZED, flyball, require, wait_until
from crashes import crash_repeatedly, small_disk
from standin_host import json_lines

pytestmark = pytest.mark.threads


def savings(state, *flags):
    return json.loads(flyball("savings", "--state-dir", state, "--json", *flags).stdout)


def simulate(state, *flags):
    summary = json_lines(
        flyball("govern", "--simulate", "--state-dir", state, "--json", "--every", "9d", *flags).stdout
    )
    return {
        key: sum(gpu["truth"][key] for gpu in summary[-1]["gpus"]) for key in ("joules", "job_joules", "saved_joules")
    }


def booked(host):
    done = host.run("savings", "--state-dir", host.state, "--json", status=None)
    return json.loads(done.stdout)["total"]["gpu_seconds"] if done.returncode == 0 else 0


@pytest.mark.skipif(THREAD_SANITIZED, reason="how a simulation turns out does not depend on threads")
def test_the_ledger_agrees_with_the_simulator(tmp_path):
    truth = simulate(tmp_path, "--scene", "queue", "--for", "30m", "--protect", "throughput")
    report = savings(tmp_path, "--by", "job")
    jobs = [row for row in report["rows"] if row["key"] != "(idle)"]
    assert report["simulated"] and len(jobs) > 24
    assert report["total"]["measured_joules"] == pytest.approx(truth["joules"], rel=0.005)
    assert sum(row["measured_joules"] for row in jobs) == pytest.approx(truth["job_joules"], rel=0.005)
    saved = report["total"]["estimated_saved_joules"]
    assert saved["low"] < truth["saved_joules"] < saved["high"]
    assert all(row["estimated_slowdown"]["best"] < 0.055 for row in jobs)


def test_real_and_simulated_figures_never_share_a_ledger(host):
    host.hurry()
    simulate(host.state, "--for", "20s")
    before = savings(host.state)
    assert "must not be mixed" in host.run("govern", "--state-dir", host.state, "--for", "3s").stderr
    assert savings(host.state) == before and "SIMULATED" in flyball("savings", "--state-dir", host.state).stdout


def test_a_job_has_its_owner_gpus_and_decisions_and_its_name_stays_text(live):
    name = '=1,"<b>\x1b[1m'
    (live.dir / name).symlink_to(shutil.which("sleep"))
    job = live.start(live.dir / name, "600", executable=live.dir / name)
    live.set("pids.0", job.pid)
    live.set("pids.1", job.pid)
    live.run("govern", "--apply", "--state-dir", live.state, "--for", "30s", "--budget", "4")
    report = savings(live.state, "--job", f"process/{job.pid}/*", "--price", "0.5")
    (row,) = report["rows"]
    assert report["gpus"] == [live.uuid(0), live.uuid(1)] and report["budget"] == 0.04
    assert row["gpu_seconds"] == pytest.approx(sum(spell["gpu_seconds"] for spell in report["decisions"]))
    assert row["measured_cost"] == pytest.approx(row["measured_joules"] / 3.6e6 * 0.5, abs=1e-5)
    assert {"measuring", "trial"} < {spell["reason"] for spell in report["decisions"]}
    assert savings(live.state, "--job", row["key"])["rows"][0]["key"] == row["key"]
    assert "trial at the unlocked clock" in flyball("savings", "--state-dir", live.state, "--job", row["key"]).stdout

    with contextlib.closing(sqlite3.connect(live.state / "ledger.db")) as database, database:
        database.execute("UPDATE usage SET owner = ?", [name])
    shown = {
        kind: flyball("savings", "--state-dir", live.state, "--by", "job", "--format", kind).stdout
        for kind in ("table", "csv", "json", "html")
    }
    assert all("\x1b" not in text and "easured" in text and "stimated" in text for text in shown.values())
    assert "<b>" not in shown["html"] and "&lt;b&gt;" in shown["html"]
    (cells,) = csv.DictReader(io.StringIO(shown["csv"]))
    assert cells["job"] == row["key"] and cells["detail"] == "'=1,\"<b>\\x1b[1m"


def fields_of(new, old):
    """`new`, without the fields that have been added since `old` was stored."""
    return {key: fields_of(new[key], old[key]) for key in old} if isinstance(old, dict) else new


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_ledger_opens_unchanged_and_takes_more(tmp_path, version):
    stored = DATA / f"ledger-{version}.db"
    shutil.copy(stored, tmp_path / "ledger.db")
    expected = json.loads(stored.with_suffix(".json").read_text())

    def stored_rows():
        rows = {row["key"]: row for row in savings(tmp_path, "--by", "job")["rows"]}
        return [fields_of(rows[row["key"]], row) for row in expected]

    assert stored_rows() == expected and len(savings(tmp_path, "--by", "job")["rows"]) == len(expected)
    assert (tmp_path / "ledger.db").read_bytes() == stored.read_bytes() and len(list(tmp_path.iterdir())) == 1
    (tmp_path / "keep.toml").write_text('retention = "30000d"')
    added = simulate(tmp_path, "--for", "30s", "--seed", "9", "--config", tmp_path / "keep.toml")["joules"]
    assert savings(tmp_path)["total"]["measured_joules"] == pytest.approx(
        sum(row["measured_joules"] for row in expected) + added, rel=0.005
    )
    for row, before in zip(stored_rows(), expected, strict=True):
        assert row["key"] == "(idle)" or row["measured_joules"] == before["measured_joules"]
    # The copy from before is part of it, whatever its version and its path.
    both = json.loads(flyball("savings", stored, tmp_path, "--json").stdout)
    assert both["total"] == savings(tmp_path)["total"] and both["ledgers"] == 2


def test_a_damaged_ledger_of_version_1_is_rescued_into_the_latest(tmp_path):
    damaged = bytearray((DATA / "ledger-1.db").read_bytes())
    with contextlib.closing(sqlite3.connect(f"file:{DATA / 'ledger-1.db'}?mode=ro", uri=True)) as database:
        ((page,),) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'decisions'")
    damaged[(page - 1) * 4096 : page * 4096] = b"x" * 4096
    (tmp_path / "ledger.db").write_bytes(damaged)
    report = savings(tmp_path, "--job", "*")
    whole = sum(row["measured_joules"] for row in json.loads((DATA / "ledger-1.json").read_text()))
    assert report["damaged"] and report["total"]["measured_joules"] == pytest.approx(whole)


def test_the_columns_of_0_1_0_keep_their_places():
    first = "host,simulated,job,detail,first,last,gpu_seconds,measured_joules,shared_joules,watched_joules,"
    first += "estimated_saved_joules_low,estimated_saved_joules,estimated_saved_joules_high,estimated_slowdown_low,"
    first += "estimated_slowdown,estimated_slowdown_high,estimated_possible_joules_low,estimated_possible_joules_high,"
    costs = "measured_cost,estimated_saved_cost_low,estimated_saved_cost,estimated_saved_cost_high,"
    costs += "estimated_possible_cost_low,estimated_possible_cost_high,"
    for flags, heading in (([], first), (["--price", "1", "--co2", "400"], first + costs)):
        text = flyball("savings", DATA / "ledger-2.db", "--by", "job", "--json", "--format", "csv", *flags).stdout
        assert text.startswith(heading)
        rows = json.loads(flyball("savings", DATA / "ledger-2.db", "--by", "job", "--json", *flags).stdout)["rows"]
        for cells, row in zip(csv.DictReader(io.StringIO(text)), rows, strict=True):
            for name in list(cells)[6:]:
                field, _, bound = name.rpartition("_") if name.endswith(("_low", "_high")) else (name, "", "best")
                value = row[field][bound] if isinstance(row[field], dict) else row[field]
                assert float(cells[name]) == pytest.approx(
                    value, abs=0.06 if "joules" in name or "seconds" in name else 2e-5
                )


def test_a_job_is_found_by_its_number_and_one_that_is_not_there_is_an_error():
    (row,) = json.loads(flyball("savings", DATA / "ledger-1.db", "--job", "300000", "--json").stdout)["rows"]
    assert row["key"].startswith("process/300000/")
    for kind in ("table", "csv", "json", "html"):
        done = flyball("savings", DATA / "ledger-1.db", "--job", "30000", "--format", kind, status=1)
        assert "no job '30000'" in done.stderr and not done.stdout


@pytest.mark.parametrize(
    "flags, remedy",
    [
        ("--since 7", "like 2026-03-01"),
        ("--since 2026-02-30", "like 2026-03-01"),
        ("--since 1d --until 2d", "Swap"),
        ("--price $0.12", "no currency"),
        ("--by pod", "day or month"),
        ("--pue 0.4", "1 or more"),
        ("--co2 400g", "like 400"),
        ("--day 2026-03", "like 2026-03-01"),
        ("--month 2026-13", "like 2026-03"),
        ("--month 2026-03 --day 2026-04-01", "no time in common"),
        ("--budget 0.1", "10% or 0.1%"),
        ("a.db --state-dir b", "without the flag"),
    ],
)
def test_a_wrong_flag_is_explained(flags, remedy):
    assert remedy in flyball("savings", *flags.split(), status=2).stderr


def test_a_damaged_ledger_gets_an_error_or_figures_but_never_a_crash(tmp_path):
    whole = (DATA / "ledger-1.db").read_bytes()
    chance = random.Random(1)
    for _ in range(40):
        damaged = bytearray(whole[: chance.choice([len(whole), chance.randrange(len(whole))])])
        for _ in range(20):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        (tmp_path / "ledger.db").write_bytes(damaged)
        done = flyball("savings", "--state-dir", tmp_path, "--job", "*", status=None)
        assert done.returncode == 0 or (done.returncode == 1 and "ledger.db" in done.stderr)


def test_a_kill_loses_at_most_ten_seconds(host):
    daemon = host.daemon("--gpu", "0")
    wait_until(lambda: booked(host) > 5, "some records")
    time.sleep(3)
    ran = host.status()["elapsed_s"]
    daemon.kill()
    daemon.wait()
    assert ran - 10 < booked(host) < ran + 2


def test_a_locked_ledger_holds_up_no_decision_and_loses_nothing(live):
    daemon = live.daemon("--apply", "--gpu", "0")
    wait_until(lambda: booked(live), "the ledger")
    with contextlib.closing(sqlite3.connect(live.state / "ledger.db", timeout=60)) as database:
        database.execute("BEGIN EXCLUSIVE")
        assert "Close whatever" in wait_until(lambda: live.status()["ledger_fault"], "the fault")
        writes = len(live.writes())
        wait_until(lambda: len(live.writes()) > writes, "a decision")
    ran = live.status()["elapsed_s"]
    daemon.terminate()
    daemon.wait()
    assert booked(live) >= ran - 0.5


def test_kills_and_a_full_disk_leave_no_lock_and_a_readable_ledger(live):
    with small_disk(live.state) as mounted:
        require(mounted, "the right to mount a tmpfs")
        outcome = crash_repeatedly(live, kills=8, seed=1)
    assert outcome.faults == [] and outcome.full > 0 and outcome.gpu_seconds > 0
