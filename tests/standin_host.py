"""A host made of stand-in libraries, for the tests of the daemon and the probe."""

import contextlib
import json
import os
import secrets
import signal
import subprocess
import sys
import time
from pathlib import Path

from conftest import BUILD, FLYBALL, flyball, wait_until

STANDINS = BUILD / "standins"
JOB = STANDINS / "standin_job"
NVTX_JOB = STANDINS / "nvtx_job"
PROBE = BUILD / "lib" / "libflyball_probe.so"
IS_STANDIN = "import ctypes; ctypes.CDLL('libnvidia-ml.so.1').flyball_standin"


class Host:
    def __init__(self, folder):
        self.dir = folder
        self.state = folder / "state"
        self.id = secrets.token_hex(4)
        self.env = {"STANDIN_DIR": str(folder), "STANDIN_HOST": self.id, "LD_LIBRARY_PATH": str(STANDINS)}
        self.env["FLYBALL_READ_ONLY"] = "1"
        self.started = []

    def allow_writes(self):
        """Refuses unless flyball is sure to load the stand-in: a write must never reach a real GPU."""
        loads_standin = subprocess.run([sys.executable, "-c", IS_STANDIN], env=os.environ | self.env).returncode == 0
        assert loads_standin, "the real NVML would be loaded"
        self.env["FLYBALL_READ_ONLY"] = "0"
        report = json.loads(
            subprocess.run([FLYBALL, "doctor", "--json"], env=os.environ | self.env, capture_output=True).stdout
        )
        assert report["checks"][0]["detail"] == "stand-in", "flyball loaded the real NVML"

    def hurry(self):
        self.env |= {"LD_PRELOAD": str(STANDINS / "libpace.so"), "STANDIN_PACE": "10"}

    def hurry_watchdog(self):
        """For a test that waits for the watchdog to notice a hang."""
        self.env["STANDIN_HURRY_WATCHDOG"] = "1"

    def uuid(self, gpu):
        return f"GPU-{self.id}-0000-0000-0000-{gpu:012x}"

    def set(self, name, text=""):
        (self.dir / "draft").write_text(str(text))
        (self.dir / "draft").rename(self.dir / name)

    def unset(self, name):
        (self.dir / name).unlink(missing_ok=True)

    def lock(self, gpu=0):
        with contextlib.suppress(FileNotFoundError):
            return int((self.dir / f"lock.{gpu}").read_text())

    def writes(self):
        path = self.dir / "writes"
        return [tuple(map(int, line.split())) for line in path.read_text().splitlines()] if path.exists() else []

    def journal(self):
        return sorted(path.name for path in self.state.glob("journal/*"))

    def run(self, *args, env=None, **options):
        if args[0] == "top":
            self.list_only_real_processes()
        return flyball(*args, env=self.env | (env or {}), **options)

    def start(self, *command, env=None, **options):
        process = subprocess.Popen(
            list(map(str, command)), env=os.environ | self.env | (env or {}), text=True, **options
        )
        self.started.append(process)
        return process

    def daemon(self, *flags, state=None):
        with (self.dir / "log").open("a") as log:
            command = [FLYBALL, "govern", "--state-dir", state or self.state, *flags]
            return self.start(*command, stdout=log, stderr=log, start_new_session=True)

    def status(self):
        """Empty while no daemon answers."""
        return json.loads(flyball("status", "--json", "--state-dir", self.state, status=None).stdout or "{}")

    def occupy(self, gpu, *environments):
        """Puts a real process on the GPU for each environment."""
        jobs = [subprocess.Popen(["sleep", "3600"], env=os.environ | env) for env in environments]
        self.started += jobs
        self.set(f"pids.{gpu}", " ".join(str(job.pid) for job in jobs))
        return jobs

    def list_only_real_processes(self):
        """For `top`, which answers a made-up PID by searching the machine, and would trace other tests' jobs."""
        for gpu in (0, 1):
            if not (self.dir / f"pids.{gpu}").exists():
                self.occupy(gpu, {})

    def log(self):
        return (self.dir / "log").read_text()

    def job(self, words, env=None, prefix=(), **options):
        """A stand-in CUDA program with a sleeping probe, once it has obeyed `words`."""
        command = [*prefix, JOB, "init", *words.split(), "say", "ready"]
        env = {"CUDA_INJECTION64_PATH": str(PROBE), **(env or {})}
        job = self.start(*command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        assert job.stdout.readline() == "ready\n"
        return job

    def stop_while_locked(self, daemon):
        """Freezes the daemon at a moment when GPU 0 has a lock of its making, and no journal entry is under way."""

        def frozen_with_lock():
            daemon.send_signal(signal.SIGCONT)
            wait_until(lambda: (self.lock() or 1980) < 1700, "a lock")
            daemon.send_signal(signal.SIGSTOP)
            threads = f"/proc/{daemon.pid}/task"
            wait_until(lambda: {state_of(thread) for thread in os.listdir(threads)} <= {"T", None}, "the daemon stop")
            written = {self.uuid(gpu) for gpu, _, _ in self.writes()}
            return (self.lock() or 1980) < 1700 and written.issuperset(self.journal())

        wait_until(frozen_with_lock, "the daemon frozen with a lock")

    def daemon_with_first_locks_held(self, count):
        """A daemon whose first locks, of GPUs 0 to `count` - 1, all wait in the driver until `hold.N` is unset.

        On a busy host the first locks can fall on two ticks. The later ones then never come, and this tries again.
        """

        def under_way():
            return len({gpu for gpu, _, high in self.writes() if high})

        def attempt():
            self.unset("writes")
            for gpu in range(count):
                self.set(f"hold.{gpu}")
            daemon = self.daemon("--apply")
            wait_until(under_way, "a first lock")
            give_up_at = time.monotonic() + 2
            wait_until(lambda: under_way() == count or time.monotonic() > give_up_at, "the other locks")
            if under_way() == count:
                return daemon
            for gpu in range(count):
                self.unset(f"hold.{gpu}")
            daemon.terminate()
            daemon.wait()

        return wait_until(attempt, f"{count} locks under way")

    def crash_both(self, *flags):
        daemon = self.daemon("--apply", *flags)
        self.stop_while_locked(daemon)
        (watchdog,) = children_of(daemon.pid)
        os.kill(watchdog, signal.SIGKILL)
        wait_until(lambda: state_of(watchdog) in ("Z", None), "the watchdog die")
        daemon.kill()
        daemon.wait()
        assert self.lock()

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()


def state_of(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def children_of(pid):
    children = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if path.read_text().rpartition(") ")[2].split()[1] == str(pid):
                children.append(int(path.parent.name))
    return children


def ask(job, words):
    """Has the job obey words that print one line, and returns it."""
    print(words, file=job.stdin, flush=True)
    return job.stdout.readline().strip()


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
