import re
import shutil
import tomllib
from pathlib import Path

import pytest
import typer
from helpers import ROOT

from tidecast.cli import app
from tidecast.workflows import reference
from tidecast.workflows.catalogue import defaults, meaning
from tidecast.workflows.config_file import load_config
from tidecast.workflows.model_choice import ENTRY_POINTS

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")])
}
RUN_ELSEWHERE = {"docs/experiments.md"}  # by test_compare.py, after the page's commands
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
CLI = typer.main.get_command(app)
every_page = pytest.mark.parametrize("page", PAGES)


def blocks(page, language):
    return [text for kind, text in FENCE.findall(PAGES[page]) if kind == language]


def prose(page):
    return FENCE.sub("", PAGES[page])


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def test_the_page_of_settings_is_current():
    assert PAGES["docs/settings.md"] == reference.page(), "Run `make docs`."


def test_every_setting_has_a_meaning():
    kinds = [*reference.PLAIN.values(), *(kind for named in reference.NAMED.values() for kind in named.values())]
    assert [(kind.__name__, key) for kind in kinds for key in defaults(kind) if not meaning(kind, key)] == []


def test_a_shared_setting_stands_once_with_its_differing_defaults():
    (row,) = [line for line in reference.page().splitlines() if line.startswith("| `model.order`")]
    assert "| fcm, hfcm, bpnn-hfcm | `2`; `1` for fcm | 1 to 20; 1 for fcm |" in row


@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python") and page not in RUN_ELSEWHERE])
def test_the_python_examples_run(page):
    names = {}
    for example in blocks(page, "python"):
        exec(example, names)
        assert "result" not in names or len(names["result"].fills) > 0


@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")])
def test_the_toml_examples_are_valid(page):
    for sections in map(tomllib.loads, blocks(page, "toml")):
        if "project" in sections:  # a plug-in's pyproject.toml
            assert list(sections["project"]["entry-points"]) == [ENTRY_POINTS]
        else:
            _, without_effect = load_config(sections | {"data": {"bars": "sample:nasdaq"} | sections.get("data", {})})
            assert without_effect == []


def command_lines(page):
    """What follows each `tidecast` in a block or a code span, up to a comment or the shell's next command."""
    code = [line for kind, text in FENCE.findall(PAGES[page]) if kind != "python" for line in text.splitlines()]
    code += re.findall(r"`([^`]+)`", prose(page))
    return [line for text in code for line in re.findall(r"(?:^|[\s/])tidecast\s+([a-z-][^#&|;>]*)", text)]


def faults_in(line):
    words, command = re.split(r"[\s\[\]=]+", line.strip()), CLI
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        if words[0] not in command.commands:
            return [words[0]]
        command = command.commands[words.pop(0)]
    options = {"--help", *(option for each in command.params for option in [*each.opts, *each.secondary_opts])}
    keys = re.findall(r"""--(?:set|over) ["']?(\w+\.\w+)=""", line)
    unknown_keys = [key for key in keys if f"`{key}`" not in PAGES["docs/settings.md"] and not key.endswith(".key")]
    return [word for word in words if word.startswith("--") and word not in options] + unknown_keys


def test_a_wrong_command_line_is_noticed():
    lines = ["paper stop", "backtest [--output DIR]", "backtest --set data.bar=a.csv", "data check a.csv --json"]
    assert list(map(faults_in, lines)) == [["stop"], ["--output"], ["data.bar"], []]


@every_page
def test_command_lines_name_real_commands_options_and_settings(page):
    assert {line: faults_in(line) for line in command_lines(page) if faults_in(line)} == {}


def test_every_command_is_listed():
    names = [f"{name} {part}" for name, group in CLI.commands.items() for part in getattr(group, "commands", [""])]
    assert [name for name in names if f"| `tidecast {name}" not in PAGES["docs/configuration.md"]] == []


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = (ROOT / page).parent / (name or Path(page).name)
    return target.exists() and (
        not anchor or anchor in anchors(target.resolve().relative_to(ROOT.resolve()).as_posix())
    )


@every_page
def test_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(page, link)] == []
