"""The examples in the README and docs/ run, and the reference pages leave nothing out."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from toys import ROOT

import hac
from hac.agents import AGENTS, find_agent
from hac.catalog import builtin_tasks
from hac.cli.commands import COMMANDS
from hac.runs.settings import RunSettings
from hac.task.opengl import find_backend
from hac.task.task import TaskOptions

PAGES = {path.name: path for path in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]}
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
SHORTER = {  # added to a command, to keep the tests quick
    "train": ["--steps", "64", "--set", "evaluation_episodes=1", "--set", "max_steps=20"],
    "test": ["--episodes", "1"],
    "demos": ["--episodes", "1"],
}


@pytest.mark.parametrize("page", sorted(PAGES))
def test_examples_run_and_links_lead_somewhere(page, cli, monkeypatch):
    text, train = PAGES[page].read_text(), hac.train
    if page == "environments.md":
        pytest.importorskip("ogbench")
    for folder in ("docs", "tasks"):
        Path(folder).symlink_to(ROOT / folder)

    def briefly(task, **settings):
        brief = {"steps": 64, "evaluation_episodes": 1}
        return train(
            task, **settings | brief | ({"pretraining_updates": 2} if "demos" in settings else {})
        )

    monkeypatch.setattr(hac, "train", briefly)
    monkeypatch.setattr("hac.deploy.bundle.MEASURED_EPISODES", 1)
    monkeypatch.setattr("hac.display.video.FRAMES_PER_SECOND", 1)  # drawing is slow with no GPU
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(code, {"__name__": "example"})
        elif language == "toml":
            assert code in [path.read_text() for path in Path("docs/examples").glob("*.toml")]
        for line in code.splitlines() if language == "sh" else ():
            program, *words = shlex.split(line, comments=True)
            if (
                program == "hac"
                and "--show" not in words
                and ("--video" not in words or find_backend())
            ):
                status, _, err = cli(*words, *SHORTER.get(words[0], []))
                assert status == 0, f"{line}\n{err}"
            elif program == "python" and words[0].endswith("controller.py"):
                subprocess.run([sys.executable, *words, "--seconds", "0.5"], check=True)

    for target in re.findall(r"\]\((?!http)([^)]+)\)", BLOCK.sub("", text)):
        name, _, anchor = target.partition("#")
        path = PAGES[page].parent / name if name else PAGES[page]
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert not anchor or anchor in slugs, target


def test_the_example_sweep_is_sound():
    from hac.launch.sweep import expand

    assert len(expand(ROOT / "docs/examples/sweep.toml", Path("models"), retrain=False)) == 6


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("tasks.md", list(builtin_tasks())),
        ("commands.md", list(COMMANDS)),
        ("python.md", hac.__all__),
        ("settings.md", [*RunSettings.__struct_fields__, *TaskOptions.__struct_fields__]),
        *(("settings.md", find_agent(name).Settings.__struct_fields__) for name in AGENTS),
    ],
)
def test_the_reference_is_complete(page, names):
    text = PAGES[page].read_text()
    assert [name for name in names if not re.search(rf"`{name}\b", text)] == []
