"""The manual's commands and snippets run, and its links and settings page are current."""

import re
import runpy
import shlex
import shutil
import tomllib

import pytest

from penchant.schemas.settings import resolve
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, *languages):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in fenced if language in languages]


def named(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def demo(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert "Promoted" in cli("demo").out
    return folder


@named([page for page in PAGES if blocks(page, "sh", "python", "toml")])
def test_the_examples_run(cli, demo, page, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / "demo", symlinks=True))
    names = {}
    for language, text in blocks(page, "sh", "python", "toml"):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "toml":
            assert resolve(None, tomllib.loads(text))
        else:
            for program, *arguments in (
                shlex.split(line, comments=True) for line in text.splitlines()
            ):
                done = cli(*arguments)
                assert (program, done.code) == ("penchant", 0), done.err
                assert done.out


@named(PAGES)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_settings_page_is_the_schema_s():
    generated = runpy.run_path(ROOT / "docs/make_settings.py")["page"]()
    assert (ROOT / "docs/settings.md").read_text() == generated
