"""The manual's examples run, and it covers what there is."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch, on_server, prefect_url, warm_command):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    names, settings = (
        {"__name__": "example"},
        {
            "PREFECT_API_URL": prefect_url,
            "PATH": f"{warm_command.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        },
    )
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            (path := tmp_path / "example.py").write_text(code)
            exec(compile(code, path, "exec"), names)
        else:
            done = subprocess.run(
                ["sh", "-e", "-c", code],
                env=os.environ | settings,
                capture_output=True,
                text=True,
                stdin=subprocess.DEVNULL,
            )
            assert done.returncode == 0 and "Error" not in done.stderr, done.stdout + done.stderr


def test_every_option_method_and_command_is_in_the_manual():
    from sluicegate.app.cli import app
    from sluicegate.core import anomaly, outliers, predict, recommend, selection
    from sluicegate.core.config.pipelines import CONFIGS

    manual = " ".join(page.read_text() for page in PAGES)
    names = [name for config in CONFIGS.values() for name in config.model_fields]
    names += [name for family in (anomaly, outliers, predict, recommend, selection) for name in family.METHODS.names]
    names += [command.callback.__name__ for command in app.registered_commands]
    assert [name for name in names if f"`{name}" not in manual] == []


def test_links_lead_somewhere():
    for page in [*PAGES, *ROOT.glob("*.md")]:
        assert [
            link for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()) if not (page.parent / link).exists()
        ] == []


def test_every_package_is_shipped():
    folders = [
        path.parent.relative_to(ROOT)
        for top in ("app", "core", "data", "flows", "storage", "tasks")
        for path in (ROOT / top).rglob("__init__.py")
    ]
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert sorted(listed) == sorted(".".join(("sluicegate", *folder.parts)) for folder in folders)


def test_no_two_classes_share_a_name():
    sources = [
        path for folder in ("app", "flows", "tasks", "storage", "core") for path in (ROOT / folder).rglob("*.py")
    ]
    names = Counter(name for path in sources for name in re.findall(r"^class (\w+)", path.read_text(), re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []
