"""The manual's links lead somewhere, and the reference's examples run."""

import re
from pathlib import Path

import pytest

from mml_bringup.runs import prepare

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/reference.md").read_text(), re.S)


def test_every_link_leads_to_a_file():
    links = [
        (p, link) for p in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", p.read_text())
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("number", range(len(examples("python"))))
def test_a_python_example_runs(number, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(examples("python")[number], {})


def test_the_scenario_file_example_is_accepted(tmp_path):
    (tmp_path / "mine.yaml").write_text(examples("yaml")[0])
    assert prepare(str(tmp_path / "mine.yaml"), out=tmp_path / "out").epochs == 200
