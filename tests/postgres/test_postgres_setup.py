"""The ways to get the extension: the tutorial's ./dev psql, and the build through pg_config."""

import os
import re
import shutil
import subprocess

import scanning  # noqa: F401  # isort: skip

import pytest
from conftest import BUILD, ROOT, require

pytestmark = pytest.mark.skipif(BUILD != ROOT / "build", reason="these use the checkout's own release build")


@pytest.fixture(autouse=True)
def toolchain():
    require(os.environ.get("FLYBALL_TOOLCHAIN") == "conda", "the toolchain that ./dev installs")


def dev_psql(*args, script, folder=ROOT):
    command = [ROOT / "dev", "psql", "-Xq", "-v", "ON_ERROR_STOP=1", *args]
    return subprocess.run(command, input=script, capture_output=True, text=True, cwd=folder)


def test_dev_psql_passes_on_its_arguments_input_and_status_and_leaves_nothing(tmp_path):
    (tmp_path / "mine.sql").write_text("SHOW data_directory;")
    done = dev_psql("-At", "-f", "mine.sql", "-f", "-", script="SHOW flyball.scan; SELECT 1 / 0;", folder=tmp_path)
    data, mode = done.stdout.splitlines()
    assert (done.returncode, mode) == (3, "auto") and not os.path.exists(data)


def test_the_tutorial_prints_what_it_shows():
    def lines(text):
        """Where the pages come from depends on what the server has happened to keep."""
        return [re.sub(r"(Path|Pages from \w+):.*", r"\1", line).strip() for line in text.splitlines() if line.strip()]

    page, folder = (ROOT / "docs" / "tutorial-postgres.md").read_text(), f"/tmp/flyball-tutorial-{os.getpid()}"
    script, shown = ("".join(re.findall(rf"^```{kind}\n(.*?)^```", page, re.M | re.S)) for kind in ("sql", "text"))
    done = dev_psql(script=script.replace("/tmp/flyball-tutorial", folder))
    shutil.rmtree(folder, ignore_errors=True)
    assert lines(done.stdout) == lines(shown), done.stderr


def test_it_builds_and_installs_through_pg_config(tmp_path):
    shutil.copytree(ROOT / "postgres", tmp_path / "postgres")
    (tmp_path / "src").symlink_to(ROOT / "src")
    pg_config = (BUILD / "postgres" / "18" / "pg_config.txt").read_text().strip()
    tools = [f"PG_CONFIG={pg_config}", f"CC={os.environ['CC']}", f"CXX={os.environ['CXX']}", "COPT=-O0"]
    subprocess.run(
        ["make", "-s", "-C", tmp_path / "postgres", "install", f"DESTDIR={tmp_path}/out", *tools], check=True
    )
    installed = {path.name: path for path in (tmp_path / "out").rglob("*.*") if path.is_file()}
    assert set(installed) == {"flyball.so", "flyball.control", "flyball--1.0.sql"}
    assert "_ZNSt" not in subprocess.check_output(["nm", "-Du", installed["flyball.so"]], text=True)
