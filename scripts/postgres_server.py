"""A throwaway PostgreSQL server with the extension. `./dev psql`, the tests and the benchmark use it.

As a program, it runs psql with its own arguments. FLYBALL_POSTGRES_VERSION chooses the server, and is 18 by default.
"""

import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("FLYBALL_BUILD", ROOT / "build"))


def place(source: Path, target: Path) -> None:
    """By a hard link where it can, so that it is quick, and does not lead back through a private folder."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source.resolve(), target)
    except OSError:
        shutil.copy(source, target)


class Server:
    """It keeps its data and its copy of the extension in a temporary folder, and listens only on a socket there.

    PostgreSQL refuses to run as root, so root's server runs as the user nobody.
    """

    def __init__(
        self,
        version: str = "18",
        settings: Mapping[str, object] | None = None,
        env: Mapping[str, str] | None = None,
        parent: Path | None = None,
    ) -> None:
        self.programs = Path((BUILD / "postgres" / version / "pg_config.txt").read_text().strip()).parent
        self.version, self.settings, self.env = version, dict(settings or {}), dict(env or {})
        self.folder = Path(tempfile.mkdtemp(prefix="flyball-postgres-", dir=parent))
        self.data, self.log = self.folder / "data", self.folder / "log"
        self.user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        try:
            self.install()
            options = [
                "-U",
                "postgres",
                "-A",
                "trust",
                "-E",
                "UTF8",
                "--locale=C.UTF-8",
                "--data-checksums",
                "--no-sync",
            ]
            subprocess.run([self.programs / "initdb", "-D", self.data, *options], check=True, **self.as_server())
            self.start()
        except BaseException:
            print(self.log.read_text() if self.log.exists() else "", file=sys.stderr)
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)

    def install(self) -> None:
        mask = os.umask(0o022)
        (self.folder / "lib").mkdir()
        shutil.copyfile(BUILD / "postgres" / self.version / "flyball.so", self.folder / "lib" / "flyball.so")
        # PostgreSQL 17 looks for these in only one place, which other servers share.
        extensions = (
            Path(subprocess.check_output([self.programs / "pg_config", "--sharedir"], text=True).strip()) / "extension"
        )
        for name in ("flyball.control", "flyball--1.0.sql"):
            shutil.copyfile(ROOT / "postgres" / name, draft := extensions / f".{self.folder.name}")
            draft.replace(extensions / name)
        # The checkout and the toolchain may be in a home folder that the server's user cannot enter.
        self.worker = self.folder / "scan" / "bin" / "flyball-scan-worker"
        place(BUILD / "bin" / self.worker.name, self.worker)
        needed = subprocess.run(["ldd", BUILD / "bin" / self.worker.name], capture_output=True, text=True, check=True)
        for name, path in re.findall(r"(\S+) => (?!/lib|/usr/lib)(/.*) \(", needed.stdout):
            place(Path(path), self.folder / "scan" / "lib" / "flyball" / "scan" / name)
        os.umask(mask)
        if self.user:
            os.chown(self.folder, self.user.pw_uid, self.user.pw_gid)

    def as_server(self) -> dict[str, Any]:
        """Options for subprocess."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        env |= {"PATH": f"{self.worker.parent}:{os.defpath}", "LC_ALL": "C.UTF-8"}
        if self.user:
            env |= {"HOME": str(self.folder), "XDG_CACHE_HOME": str(self.folder / "cache")}
        user = {"user": self.user.pw_uid, "group": self.user.pw_gid, "extra_groups": []} if self.user else {}
        streams = {"stdin": subprocess.DEVNULL, "stdout": self.log.open("ab"), "stderr": subprocess.STDOUT}
        return {"env": env | self.env, "cwd": self.folder, "start_new_session": True, **streams, **user}

    def start(self) -> None:
        settings = {"listen_addresses": "", "unix_socket_directories": self.folder, "fsync": "off"}
        settings |= {"session_preload_libraries": "flyball", "dynamic_library_path": f"{self.folder}/lib:$libdir"}
        settings |= self.settings
        options = [f"--{name}={value}" for name, value in settings.items()]
        self.process = subprocess.Popen([self.programs / "postgres", "-D", self.data, *options], **self.as_server())
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        while subprocess.run([self.programs / "pg_isready", "-q"], env=self.client_env()).returncode != 0:
            if self.process is None or self.process.poll() is not None:
                raise RuntimeError(f"PostgreSQL did not start:\n{self.log.read_text()}")
            time.sleep(0.02)

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        """By default it writes its buffers out first."""
        if self.process:
            self.process.send_signal(how)
            self.process.wait()

    def client_env(self) -> dict[str, str]:
        address = {"PGHOST": str(self.folder), "PGPORT": "5432", "PGUSER": "postgres", "PGDATABASE": "postgres"}
        return {name: value for name, value in os.environ.items() if name not in ("PGHOSTADDR", "PGSERVICE")} | address

    def sql(self, text: str) -> str:
        """Runs statements in a new session, and returns the rows that they give, with | between the cells."""
        command = [str(self.programs / "psql"), "-XqAt", "-v", "ON_ERROR_STOP=1"]
        done = subprocess.run(command, input=text, capture_output=True, text=True, env=self.client_env())
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return done.stdout.removesuffix("\n")


def main() -> int:
    # psql takes Ctrl-C for itself. The others end it, and then the server.
    signal.signal(signal.SIGINT, lambda *_: None)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    version = os.environ.get("FLYBALL_POSTGRES_VERSION", "18")
    if not (BUILD / "postgres" / version).is_dir():
        sys.exit(f"./dev psql: the extension is not built for PostgreSQL {version}. Choose 17 or 18.")
    with Server(version) as server:
        return subprocess.run([server.programs / "psql", *sys.argv[1:]], env=server.client_env()).returncode


if __name__ == "__main__":
    sys.exit(main())
