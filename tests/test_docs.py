"""The manual's examples run, and its links lead somewhere."""

import json
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from stream_hawkes.cli import main
from stream_hawkes.runtime.webhooks_payload import headers_of

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
ENDS_WITH_NO_SERVER = {"simulate", "forecast", "evaluate", "replay", "train"}


def pages_with(pattern):
    pages = [page for page in PAGES if re.search(pattern, page.read_text("utf-8"), re.MULTILINE)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def commands_in(block):
    """The arguments of each call of ours, also within a pipeline."""
    for line in block.replace("\\\n", " ").splitlines():
        for call in re.findall(r"(?:^|\| )(?:stream-hawkes|\./run) ([^|&>#]+)", line):
            yield shlex.split(call)


def succeed(*arguments):
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert done.exit_code == 0, f"{arguments}: {done.output}"


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """The files that the examples call the reader's own."""
    folder = tmp_path_factory.mktemp("files")
    series = "--posts-per-hour 0 --series 2"
    for name, options in {
        "history.csv": "--duration 4d --posts-per-hour 100",
        "views.csv": f"--duration 120d --bin 1d {series}",
        "mentions.csv": f"--duration 2d --bin 5m {series}",
    }.items():
        succeed("simulate", *options.split(), "--out", str(folder / name))
    blocks = dict(FENCED.findall((ROOT / "README.md").read_text("utf-8")))
    (folder / "forwards.csv").write_text(blocks["csv"])
    days = "".join(f"2025-03-{day:02},{900 - 9 * day}\n" for day in range(1, 31))
    (folder / "clip.csv").write_text(f"Date,Views\n{days}")
    retweet = {
        "retweet": {"id": 7},
        "created_at": "2025-03-01T08:00:00Z",
        "entities": {"hashtags": [{"text": "ferry"}]},
    }
    (folder / "events.jsonl").write_text(json.dumps(retweet))
    return folder


@pages_with(r"^```(sh|python)$")
def test_the_examples_run(page, readers_files, tmp_path, monkeypatch):
    """A command that needs a server or never ends only has its arguments checked."""
    monkeypatch.chdir(tmp_path)
    for file in readers_files.iterdir():
        Path(file.name).write_bytes(file.read_bytes())
    names = {"body": b"{}", "secret": b"key", "headers": headers_of("1", b"{}", b"key", 0)}
    for language, block in FENCED.findall(page.read_text("utf-8")):
        if language == "python" and "subscribe(" not in block:
            exec(block, names)
        for name, *arguments in commands_in(block) if language == "sh" else ():
            if name in ENDS_WITH_NO_SERVER and "--live" not in arguments:
                succeed(name, *arguments)
            else:
                main.get_command(None, name).make_context(name, arguments)


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pages_with(r"\]\(")
def test_relative_links_and_their_anchors_exist(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", FENCED.sub("", page.read_text("utf-8"))):
        path, _, anchor = link.partition("#")
        target = page.parent / (path or page.name)
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
