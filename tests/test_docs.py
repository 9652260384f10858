"""The docs name only what exists, and their examples run. test_tutorials.py runs those that show their output."""

import functools
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from conftest import DATA, FLYBALL, ROOT, flags_of, flyball, verbs

README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").glob("*.md"))
REFERENCE = ROOT / "docs" / "command-reference.md"
PAGES = [
    README,
    ROOT / "CONTRIBUTING.md",
    ROOT / "postgres" / "README.md",
    *DOCS,
    *sorted((ROOT / "src").glob("*/README.md")),
]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", page.read_text(), re.M | re.S)


def code_spans(page):
    return re.findall(r"`([^`]+)`", re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S))


def calls_in(line):
    """The words after `flyball`, for each command of a shell line that runs it."""
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    commands = [[]]
    for word in words:
        if set(word) <= set(words.punctuation_chars):
            commands.append([])
        elif commands[-1] or not re.fullmatch(r"sudo|\w+=.*", word):
            commands[-1].append(word)
    return [command[1:] for command in commands if command[1:] and command[0].split("/")[-1] == "flyball"]


def examples(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    lines += re.findall(r"^\$ (.*)", "".join(blocks(page, "console")), re.M)
    return [call for line in lines for call in calls_in(line)]


def mentions(page):
    """The commands in a page's sentences and tables, where `flyball scan -o` may be written `scan -o`."""
    for words in map(str.split, code_spans(page)):
        words = words[words[:1] == ["sudo"] :]
        if words[:1] == ["flyball"] and words[1:] and words[1].isalpha() and words[1] not in ("help", "COMMAND"):
            yield words[1:]
        elif words[1:] and words[0] in all_flags():
            yield words


def flags_in(words):
    """The flags among a command's own words, each whole and without its value."""
    own = words[: words.index("--") if "--" in words else None]
    return {word.partition("=")[0] for word in own if re.match("--?[a-z]", word)}


@functools.cache
def all_flags():
    """Each verb's flags, long and short."""
    short = {verb: re.findall(r"^  (-\w),", flyball(verb, "--help").stdout, re.M) for verb in verbs()}
    return {verb: flags_of(verb) | set(short[verb]) for verb in short}


def unknown_in(call):
    verb, *words = call
    return flags_in(words) - all_flags()[verb] if verb in all_flags() else {verb}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize(
    ("line", "unknown"),
    [
        ("flyball savings --format csv", set()),
        ("flyball savings --for 1h", {"--for"}),  # It begins --format.
        ("flyball govern --format csv", {"--format"}),  # It begins with --for.
        ("flyball pause --json", {"--json"}),  # Other verbs have it.
        ("flyball attach 1 --api", {"--api"}),
        ("X=1 sudo build/bin/flyball top --every=1s # --sort", {"--every"}),
        ("cat trace | flyball report - -o page > out", {"-o"}),
        ("flyball run -o out -- python --version", set()),
        ("flyball govrn", {"govrn"}),
    ],
)
def test_the_check_of_examples_takes_flags_whole(line, unknown):
    assert [unknown_in(call) for call in calls_in(line)] == [unknown]


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{target}#{anchor}"


def test_the_readme_links_to_every_page():
    assert set(DOCS) - {target for target, _ in links(README)} == set()


def test_only_contributors_are_sent_to_the_data_outside_the_repository():
    assert [page.name for page in [README, *DOCS] if "../shared" in page.read_text()] == []


@each_page
def test_commands_use_only_their_own_flags(page):
    assert [call for call in [*examples(page), *mentions(page)] if unknown_in(call)] == []


@each_page
def test_a_flag_named_by_itself_exists(page):
    tools = "".join(path.read_text() for folder in ("bench", "scripts") for path in (ROOT / folder).rglob("*.py"))
    known = set(re.findall(r'"(--[\w-]+)"', tools)).union(*all_flags().values())
    named = {flag for span in code_spans(page) if span.startswith("--") for flag in flags_in(span.split())}
    assert named - known == set()


@each_page
def test_policies_are_valid(page, tmp_path):
    for policy in blocks(page, "toml"):
        (tmp_path / "policy.toml").write_text(policy)
        flyball("config", "check", tmp_path / "policy.toml")


def test_the_command_reference_is_current(tmp_path):
    script = ROOT / "scripts" / "command_reference.py"
    subprocess.run([sys.executable, script, "--flyball", FLYBALL, "--output", tmp_path / "page.md"], check=True)
    assert REFERENCE.read_text() == (tmp_path / "page.md").read_text(), "run: python scripts/command_reference.py"


def test_the_command_reference_has_every_flag_under_its_own_command():
    sections = dict(re.findall(r"^## flyball (\w+)\n(.*?)(?=^## |\Z)", REFERENCE.read_text(), re.M | re.S))
    listed = {verb: set(re.findall(r"^\| `(?:-\w, )?(--[\w-]+)", text, re.M)) for verb, text in sections.items()}
    assert {"govern", "savings", "report"} < set(listed)
    assert listed == {verb: flags_of(verb) - {"--help"} for verb in verbs()}


def test_the_ledgers_examples_run(tmp_path):
    for words in sorted(examples(ROOT / "docs" / "ledger.md"), key=lambda words: words[0] != "govern"):
        shortened = ["5m" if word == "1h" else word for word in words]
        folder = [] if "--state-dir" in words else ["--state-dir", "simulated"]
        assert flyball(*shortened, *folder, cwd=tmp_path).stdout


def test_the_reports_examples_run(tmp_path):
    shutil.copy(DATA / "findings" / "sync_stall.slow.fly", tmp_path / "job.fly")
    for words in examples(ROOT / "docs" / "report.md"):
        if words[:2] == ["report", "job.fly"]:
            assert "1. sync-stall:" in flyball(*words, cwd=tmp_path).stdout
    assert (tmp_path / "job.html").exists() and (tmp_path / "job.json").exists()
