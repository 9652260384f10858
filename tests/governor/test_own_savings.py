"""What `flyball savings` shows a user who may not read the ledger."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from conftest import FLYBALL, flyball, require, wait_until

pytestmark = pytest.mark.threads


def test_a_user_gets_their_own_finished_jobs_and_nobody_elses(live):
    require(os.geteuid() == 0 and shutil.which("setpriv"), "root and setpriv")
    jobs = {uid: live.start("sleep", "600", user=uid) for uid in (65534, 65533)}
    for gpu, job in enumerate(jobs.values()):
        live.set(f"pids.{gpu}", job.pid)
    with tempfile.TemporaryDirectory() as folder:
        live.state = Path(folder)
        live.state.chmod(0o755)
        live.run("govern", "--apply", "--protect", "throughput", "--for", "20s", "--state-dir", folder)

        def as_user(uid, *flags):
            # The capability only lets this user reach a build in a private folder.
            switch = ["setpriv", f"--reuid={uid}", "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
            place = [] if folder in flags else ["--state-dir", folder]
            return subprocess.run([*switch, FLYBALL, "savings", *place, *flags], capture_output=True, text=True)

        assert "no daemon answers" in as_user(65534).stderr
        for gpu in (0, 1):
            live.set(f"pids.{gpu}", "none")
        daemon = live.daemon()
        wait_until(live.status, "the daemon")
        for uid, other in ((65534, 65533), (65533, 65534)):
            (own,) = json.loads(flyball("savings", folder, "--json", "--job", jobs[uid].pid).stdout)["rows"]
            assert (
                json.loads(as_user(uid, "--json").stdout)["rows"] == [own] and own["estimated_lost_seconds"]["best"] > 0
            )
            assert "the job lost" in as_user(uid).stdout
            for by in ("user", "gpu", "host", "account", "day"):
                total = json.loads(as_user(uid, "--json", "--by", by, "--job", "*").stdout)["total"]
                assert total["measured_joules"] == pytest.approx(own["measured_joules"])
            assert f"/{jobs[other].pid}/" not in as_user(uid, "--format", "html").stdout
            for flags in (["--job", str(jobs[other].pid)], [folder], ["--copy-to", "-"], ["--learn-from", folder]):
                refused = as_user(uid, *flags)
                assert (refused.returncode, refused.stdout) == (1, "")
        assert "no job of yours" in as_user(65532, "--user", "*").stdout
        daemon.terminate()
        daemon.wait()
