"""Measures the daemon at a fleet's scale, on simulated and stand-in GPUs.

./dev bench fleet [--only week|kills|crowd|savings|ledgers]... [--days 7] [--kills 200] [--ledgers 1000]

`week` takes about fifteen minutes, and `kills` four. `kills` needs root, to mount a small disk.
`ledgers` needs 2 GB in TMPDIR.
"""

import argparse
import contextlib
import http.client
import json
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from machine import usage_of

from common import FLYBALL, ROOT, print_table

# The stand-in host of the tests, which refuses to write unless the stand-in NVML is what gets loaded.
sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "tests" / "governor")]
import conftest  # noqa: E402
import crashes  # noqa: E402
import standin_host  # noqa: E402

Rows = list[tuple[str, str]]


def savings(state: Path, *flags: str) -> Any:
    return json.loads(subprocess.check_output([FLYBALL, "savings", "--state-dir", str(state), "--json", *flags]))


def footprint(pid: int) -> tuple[float, int]:
    """Resident megabytes, and open files."""
    return usage_of(pid).resident_bytes / 1e6, len(os.listdir(f"/proc/{pid}/fd"))


def week(args: argparse.Namespace, folder: Path) -> Rows:
    command = [FLYBALL, "govern", "--simulate", "--scene", "queue", "--protect", "throughput", "--json"]
    command += ["--state-dir", str(folder), "--for", f"{args.days * 24 + 0.5}h", "--every", "1d"]
    days = []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as daemon:
        for line in map(json.loads, daemon.stdout or []):
            if line["type"] == "status" and line["gpu"] == 0:
                days.append(footprint(daemon.pid))
    truths = [gpu["truth"] for gpu in line["gpus"]]
    report = savings(folder, "--by", "job")
    jobs = [row for row in report["rows"] if row["key"] != "(idle)"]

    def error(booked: float, key: str) -> str:
        return f"{booked / sum(truth[key] for truth in truths) - 1:+.2%}"

    return [
        ("Jobs booked", f"{len(jobs):,}"),
        ("Megabytes after each day", ", ".join(f"{megabytes:.1f}" for megabytes, _ in days)),
        ("Open files after each day", ", ".join(str(files) for _, files in days)),
        ("All joules, against the simulator's", error(report["total"]["measured_joules"], "joules")),
        ("The jobs' joules", error(sum(row["measured_joules"] for row in jobs), "job_joules")),
        ("Joules saved", error(report["total"]["estimated_saved_joules"]["best"], "saved_joules")),
        ("Worst slowdown of a job", f"{max(truth['worst_job_slowdown'] for truth in truths):.2%}"),
        ("The ledger's size", f"{(folder / 'ledger.db').stat().st_size / 1e6:.1f} MB"),
    ]


def kills(args: argparse.Namespace, folder: Path) -> Rows:
    with contextlib.closing(standin_host.Host(folder)) as host, crashes.small_disk(host.state, "64m") as mounted:
        if not mounted:
            return [("Kills", "not run: cannot mount a tmpfs")]
        host.allow_writes()
        host.hurry()
        outcome = crashes.crash_repeatedly(host, args.kills, seed=7)
    if outcome.faults:
        sys.exit("\n".join(outcome.faults))
    return [("Kills survived; with a clock locked; on a full disk", f"{args.kills}; {outcome.locked}; {outcome.full}")]


def crowd(_: argparse.Namespace, folder: Path) -> Rows:
    """64 GPUs and 1,000 processes. The stand-in NVML reads files, and its time counts as the daemon's."""
    rows = []
    for name, real in (("1,000 real processes of one user", True), ("1,000 separate jobs", False)):
        (folder / name).mkdir()
        with contextlib.closing(standin_host.Host(folder / name)) as host:
            host.allow_writes()
            host.set("count", 64)
            for gpu in range(64):
                pids = range(4100000 + gpu, 4101000, 64)
                host.occupy(gpu, *[{}] * len(pids)) if real else host.set(f"pids.{gpu}", " ".join(map(str, pids)))
            (host.dir / "policy").write_text("allow_tighten = true\n[[rule]]\nuser = 'ml-*'\nbudget = 10")
            port = conftest.free_port()
            daemon = host.daemon("--apply", "--listen", port, "--config", host.dir / "policy")
            conftest.wait_until(host.status, "the daemon")
            shares, scrapes = [], []
            for _part in range(2):
                began, used = time.monotonic(), usage_of(daemon.pid).cpu_seconds
                for _scrape in range(12):
                    time.sleep(5)
                    start = time.perf_counter()
                    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as link:
                        link.request("GET", "/metrics")
                        link.getresponse().read()
                    scrapes.append(time.perf_counter() - start)
                shares.append((usage_of(daemon.pid).cpu_seconds - used) / (time.monotonic() - began))
            rows.append(
                (f"{name}: a scrape, median and worst", f"{median(scrapes) * 1e3:.1f} ms, {max(scrapes) * 1e3:.1f} ms")
            )
            rows.append((f"{name}: of a core, first and second minute", f"{shares[0]:.1%}, {shares[1]:.1%}"))
            daemon.terminate()
            daemon.wait()
    return rows


def cost_of(*words: str) -> str:
    """Of one run of `flyball savings`."""
    start = time.perf_counter()
    with subprocess.Popen([FLYBALL, "savings", *words], stdout=subprocess.DEVNULL) as child:
        # What wait4 gives as the peak would include this program's own, from before the exec.
        megabytes = 0.0
        while not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())
            megabytes = int(peak[1]) / 1e3 if peak else megabytes
            time.sleep(0.02)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"flyball savings {' '.join(words)} failed")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {megabytes:.0f} MB"


def big_savings(_: argparse.Namespace, folder: Path) -> Rows:
    """A simulated ledger's records, repeated under new names until there are a million jobs."""
    command = [FLYBALL, "govern", "--simulate", "--scene", "short-jobs", "--state-dir", str(folder)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    chance = random.Random(1)
    with contextlib.closing(sqlite3.connect(folder / "ledger.db")) as ledger, ledger:
        models = ledger.execute("SELECT * FROM usage WHERE job").fetchall()

        def record(n: int) -> tuple[Any, ...]:
            _, _, _, _, gpu, start, end, *rest = chance.choice(models)
            early = 30 * (1_000_020 - n)
            key = int((models[0][5] - early) * 1e6)
            return (
                key,
                key,
                f"slurm/{n}",
                f"user{chance.randrange(500)}",
                gpu,
                key / 1e6,
                key / 1e6 + end - start,
                *rest,
            )

        ledger.executemany(f"INSERT INTO usage VALUES ({', '.join('?' * len(models[0]))})", map(record, range(10**6)))
    rows = []
    for flags in ("--by user", "--by gpu", "--by job", "--job slurm/4242", "--since 7d", "--by job --format csv"):
        rows.append((f"`savings {flags}` over a million jobs", cost_of(str(folder), *flags.split())))
    return rows


def many_ledgers(args: argparse.Namespace, folder: Path) -> Rows:
    """Each host has eight GPUs that were watched for 30 days, and each GPU a new Slurm job every four hours."""
    command = [FLYBALL, "govern", "--simulate", "--watch", "--for", "1h", "--state-dir", str(folder / "model")]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    model, month, hosts = folder / "model" / "ledger.db", 30 * 24, folder / "hosts"
    with contextlib.closing(sqlite3.connect(model)) as ledger:
        longest = ledger.execute("SELECT *, max(seconds) FROM usage GROUP BY gpu").fetchall()
        job = ledger.execute("SELECT * FROM jobs").fetchone()
        ledger.executescript("DELETE FROM decisions; DELETE FROM usage; DELETE FROM jobs")
        for hour in range(month):
            for _, _, _, owner, gpu, _, _, *figures, _ in longest:
                start, began = (3600 * (490_000 + hours) for hours in (hour, hour - hour % 4))
                key, name = began * 10**6 + gpu, f"slurm/{hour // 4}{gpu}"
                row = (start * 10**6 + gpu, key, name, owner, gpu, start, start + 3600, *figures)
                ledger.execute(f"INSERT INTO usage VALUES ({', '.join('?' * len(row))})", row)
                ledger.execute(f"REPLACE INTO jobs VALUES ({', '.join('?' * len(job))})", (key, name, *job[2:]))
        ledger.commit()
        ledger.execute("VACUUM")
    hosts.mkdir()
    for host in range(args.ledgers):
        with contextlib.closing(sqlite3.connect(shutil.copy(model, hosts / f"node{host}.db"))) as ledger:
            ledger.executescript(f"""PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
                UPDATE gpus SET uuid = uuid || '-{host}', host = 'node{host}';
                UPDATE usage SET name = name || '{host:04}'""")
    records = args.ledgers * month * len(longest)
    rows = [("Ledgers, records and jobs", f"{args.ledgers:,}, {records:,} and {records // 4:,}")]
    for flags in (
        "--by user",
        "--by account",
        "--by day --budget 10%",
        "--by job",
        "--format html",
        "--day 2025-12-01",
    ):
        rows.append((f"`savings {flags}`", cost_of(str(hosts), *flags.split())))
    return rows


PARTS: dict[str, Callable[[argparse.Namespace, Path], Rows]] = {
    "week": week,
    "kills": kills,
    "crowd": crowd,
    "savings": big_savings,
    "ledgers": many_ledgers,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--days", type=int, default=7)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--ledgers", type=int, default=1000)
    args = parser.parse_args()
    for name in args.only or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            print_table([name, "measured"], PARTS[name](args, Path(folder)))


if __name__ == "__main__":
    main()
