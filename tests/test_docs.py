"""The docs name only what exists, and their examples run."""

import contextlib
import re
import shlex
import shutil

import pytest
from conftest import BUILD, DATA, ROOT, flyball, verbs

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(page):
    """The words after `flyball` in each line of a page's shell examples."""
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        words = shlex.split(line.removeprefix("sudo "), comments=True)
        if words[:1] == ["flyball"]:
            yield words[1 : words.index(">") if ">" in words else None]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_use_only_flags_that_exist_and_policies_that_are_valid(page, tmp_path):
    for verb, *words in commands(page):
        if verb == "scan" and not (BUILD / "bin" / "flyball-scan").exists():
            continue
        own = words[: words.index("--") if "--" in words else None]
        known = re.findall(r"(?<!\w)--?[\w-]+", flyball(verb, "--help").stdout)
        assert {word for word in own if re.match("--?[a-z]", word)} <= set(known), [verb, *words]
    for policy in blocks(page, "toml"):
        (tmp_path / "policy.toml").write_text(policy)
        flyball("config", "check", tmp_path / "policy.toml")


def test_every_flag_is_in_the_docs():
    manual = "".join(page.read_text() for page in PAGES)
    assert {"govern", "savings", "report"} < set(verbs())
    for verb in verbs():
        flags = set(re.findall(r"--[a-z-]+", flyball(verb, "--help", status=None).stdout)) - {"--help", "--output"}
        assert [flag for flag in flags if flag not in manual] == [], verb


def test_the_ledgers_examples_run(tmp_path):
    examples = sorted(commands(ROOT / "docs" / "ledger.md"), key=lambda words: words[0] != "govern")
    for words in examples:
        shortened = ["5m" if word == "1h" else word for word in words]
        folder = [] if "--state-dir" in words else ["--state-dir", "simulated"]
        assert flyball(*shortened, *folder, cwd=tmp_path).stdout


def test_the_reports_examples_run(tmp_path):
    shutil.copy(DATA / "findings" / "sync_stall.slow.fly", tmp_path / "job.fly")
    with contextlib.chdir(tmp_path):
        for words in commands(ROOT / "docs" / "report.md"):
            if words[:2] == ["report", "job.fly"]:
                assert "sync-stall" in flyball(*words).stdout
    assert (tmp_path / "job.html").exists()
