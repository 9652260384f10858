"""What the end-to-end tests share. They drive the built programs as a user would."""

import fcntl
import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("FLYBALL_BUILD", ROOT / "build"))
FLYBALL = BUILD / "bin" / "flyball"
DATA = ROOT / "tests" / "data"
SHARED = Path(os.environ.get("FLYBALL_SHARED", ROOT.parent / "shared"))
CACHE = BUILD / "CMakeCache.txt"
SANITIZERS = "".join(re.findall("^FLYBALL_SANITIZE:STRING=(.*)", CACHE.read_text() if CACHE.exists() else "", re.M))
SANITIZED = bool(SANITIZERS)
THREAD_SANITIZED = "thread" in SANITIZERS

if SANITIZED:
    # A sanitizer cannot see into Arrow's own allocator. Some tests send SIGSEGV on purpose.
    # The thread sanitizer would also sleep for a second as each program exits.
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"
    for name, options in {
        "TSAN_OPTIONS": f"suppressions={ROOT / 'tests' / 'tsan.supp'} handle_segv=0 atexit_sleep_ms=0",
        # The stand-ins are preloaded. The usual exit status, 1, would pass for one of flyball's own errors.
        "ASAN_OPTIONS": "verify_asan_link_order=0 handle_sigill=1 exitcode=66",
        "UBSAN_OPTIONS": "exitcode=66",
    }.items():
        os.environ[name] = f"{options} {os.environ.get(name, '')}"

# pytest-xdist's workers inherit these from readline, and ncurses would believe them over the terminal.
for name in ("LINES", "COLUMNS"):
    os.environ.pop(name, None)

# Under nohup the programs would inherit an ignored SIGHUP, which tests send. A handler is not inherited.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


def require(present, what):
    """Skips a test that lacks something, except in CI, where that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("FLYBALL_REQUIRE_ALL") else pytest.skip)(f"needs {what}")


def finished(*command, status=0, env=None, **options):
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        timeout=120,
        env={**os.environ, **(env or {})},
        **options,
    )
    assert status is None or done.returncode == status, done.stdout[-2000:] + done.stderr[-2000:]
    return done


def flyball(*args, **options):
    return finished(FLYBALL, *args, **options)


def verbs():
    return re.findall(r"^  ([a-z]+) ", flyball("--help").stdout, re.M)


def flags_of(verb):
    """The long flags that a verb's help declares, and not those that its sentences and examples mention."""
    return set(re.findall(r"^ {2,10}(?:-\w, *)?(--[\w-]+)", flyball(verb, "--help").stdout, re.M))


def wait_until(condition, what):
    """Returns the condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, f"never saw {what}"
        time.sleep(0.01)
    return value


def free_port():
    """A closed connection keeps the kernel from giving the port to another test for a minute. A server may bind it."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return probe.getsockname()[1]


@pytest.fixture
def save(tmp_path):
    """Writes bytes, or anything else as JSON, into a file of the test's own."""

    def write(content, name="trace.json"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    return write


@pytest.fixture
def host(tmp_path):
    from standin_host import Host

    made = Host(tmp_path)
    yield made
    made.close()


# The sanitizers watch only the scan's worker, which is the same for each version.
@pytest.fixture(scope="module", params=["18"] if SANITIZED or os.environ.get("FLYBALL_TEST_GPU") else ["17", "18"])
def server(request):
    """A PostgreSQL server with the extension."""
    from serving import started

    with started(request.param) as running:
        yield running


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    """A folder with what ./dev package makes."""
    if SANITIZED:
        pytest.skip("a build with sanitizers is not packaged")
    # Each of pytest-xdist's workers has a subfolder of the run's. The first to need the packages makes them for all.
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "packages"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            command = [ROOT / "scripts" / "package.sh", BUILD, folder.with_suffix(".draft")]
            subprocess.run([*command, "-D", "CPACK_COMPRESSION_LEVEL=1"], check=True)
            folder.with_suffix(".draft").rename(folder)
    return folder


@pytest.fixture
def live(host):
    """Stand-in GPUs that may be written to, on which time runs ten times as fast."""
    host.allow_writes()
    host.hurry()
    return host
