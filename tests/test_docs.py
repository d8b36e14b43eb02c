"""Every example in the README and the docs runs on the files of `haarvest demo` alone, and every link works."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import doc_examples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_examples(page, folder):
    offline = {"HAARVEST_CASCADES_URL": "unused://", "HAARVEST_CACHE": str(folder / ".cache")}
    return subprocess.run(
        [sys.executable, doc_examples.__file__, page],
        cwd=folder,
        env=os.environ | offline,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    doc_examples.run_command(["haarvest", "demo", folder := tmp_path_factory.mktemp("demo")])
    return folder


@each_page
def test_the_examples_run(page, tmp_path, demo):
    if page.name != "README.md":  # It starts from nothing.
        shutil.copytree(demo, tmp_path, dirs_exist_ok=True)
    result = run_examples(page, tmp_path)
    assert result.returncode == 0, result.stderr


@each_page
def test_links_lead_to_files(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("block", "message"),
    [("python\nprint(1 / zero)", "line 10"), ("sh\nhaarvest inspect \\\n  gone.hv  # no such file", "load gone.hv")],
)
def test_a_broken_example_fails(tmp_path, block, message):
    page = tmp_path / "page.md"
    page.write_text(f"```python\nzero = 0\n```\n\n```sh\npip install nothing\n```\n\n```{block}\n```\n")
    result = run_examples(page, tmp_path)
    assert result.returncode == 1
    assert message in result.stderr
