"""Videos, the viewer, traces, plots, reports and exported policies."""

import csv
import json
import os
import shutil
import subprocess
from html.parser import HTMLParser
from itertools import pairwise
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
import pytest
from toys import PROGRAM, QUICK, SLIDER, flags, metrics

import hac
from hac.display.curves import bootstrap, interquartile_mean, read_runs, spread
from hac.display.markers import LAYER_COLOURS
from hac.display.plots import learning_curves
from hac.store.folder import RunFolder
from hac.task.opengl import find_backend
from hac.task.stage import END_GOAL_COLOUR, Stage


@pytest.fixture
def opengl():
    if find_backend() is None:
        pytest.skip("needs EGL or OSMesa")


def pixels_of_hue(frame, colour):
    """How many pixels away from the legend have this colour, however brightly lit."""
    pixels = frame[frame.shape[0] // 5 :, :, :3].reshape(-1, 3) / 255
    lengths = np.linalg.norm(pixels, axis=1)
    likeness = pixels @ colour / np.linalg.norm(colour) / np.maximum(lengths, 1e-6)
    return int(((likeness > 0.985) & (lengths > 0.4)).sum())


@pytest.mark.parametrize(
    ("task", "layers", "name"), [("ur5-reacher", 3, "a b.gif"), (SLIDER, 2, "puck.mp4")]
)
def test_video_shows_every_goal_in_its_colour(opengl, monkeypatch, task, layers, name):
    hac.train(task, layers=layers, max_steps=6, steps=0, out="run", **QUICK)
    checkpoint = hac.load("run").checkpoint
    arrays, facts = hac.storage.load(checkpoint, "checkpoint")
    for layer in range(1, layers):  # an untrained layer asks for where the robot already is
        arrays[f"layers.{layer}.learner.actor.2.bias"][0] = 3 * (-1) ** layer
    hac.storage.save(checkpoint, "checkpoint", arrays, facts)
    draw = Stage.draw

    def film(hidden=None):
        def draw_the_rest(stage, scene, aims, state):
            aims = [aim._replace(colour=(0, 0, 0)) if aim.colour == hidden else aim for aim in aims]
            draw(stage, scene, aims, state)

        monkeypatch.setattr(Stage, "draw", draw_the_rest)
        hac.test("run", video=name, episodes=1)
        return list(imageio.get_reader(name).iter_data())

    frames = film()
    assert len(frames) >= 3
    # Markers that overlap make other hues, so each is held against a film in which it is black.
    for colour in (END_GOAL_COLOUR, *LAYER_COLOURS[: layers - 1]):
        shown, stray = (
            max(pixels_of_hue(frame, colour) for frame in each) for each in (frames, film(colour))
        )
        assert shown > 10 + 4 * stray, colour


def test_without_opengl_or_a_display_the_way_out_is_named(refused, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert "--video" in refused("test", "pendulum", "--show")
    assert ".gif or .mp4" in refused("test", "pendulum", "--video", "film.avi")
    monkeypatch.setenv("MUJOCO_GL", "glfw")  # which cannot work without a display
    monkeypatch.setattr("hac.task.opengl.find_backend", find_backend.__wrapped__)
    assert "libosmesa6" in refused("test", "pendulum", "--video", "film.gif")
    assert not list(Path().iterdir())


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs Xvfb")
def test_the_viewer_opens_plays_and_closes():
    command = [
        "xvfb-run",
        "-a",
        *PROGRAM,
        "test",
        "pendulum",
        "--show",
        "--episodes",
        "1",
        "--json",
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["success_rate"] == 1


def test_trace_has_a_row_for_each_attempt():
    score = hac.test("ur5-reacher", episodes=2, trace="trace.jsonl")
    rows = [json.loads(line) for line in Path("trace.jsonl").read_text().splitlines()]
    assert sum(row["layer"] == 0 for row in rows) == 2 * score["mean_steps"]
    assert (rows[-1]["episode"], rows[-1]["layer"], rows[-1]["outcome"]) == (1, 2, "goal reached")
    last_steps = {row["episode"]: row["step"] for row in rows}
    for below, row in pairwise(rows):
        if row["layer"]:
            assert below["goal"] == row["proposal"] and below["layer"] == row["layer"] - 1
            near = np.abs(np.subtract(row["proposal"], row["reached"])).max() <= np.radians(10)
            ended = row["step"] == last_steps[row["episode"]]
            expected = "episode ended" if ended else f"subgoal {'reached' if near else 'missed'}"
            assert row["outcome"] in ("goal reached", expected)
    assert {"subgoal reached", "goal reached"} <= {row["outcome"] for row in rows}


def run_with_curve(name, seed, successes, task="point-maze", **settings):
    """A real run, whose curve is then replaced by a known one."""
    hac.train(task, out=name, seed=seed, steps=0, max_steps=10, **QUICK | settings)
    folder = RunFolder(name)
    (row,) = folder.read_metrics(0)
    curve = [{"steps": 100 * (n + 1), "success_rate": rate} for n, rate in enumerate(successes)]
    folder.write_metrics(0, [row | point for point in curve])


def test_seeds_are_pooled_and_one_that_stopped_keeps_its_last_value():
    run_with_curve("sweep/_a$x$-s0", 0, [0.2, 1.0])
    run_with_curve("sweep/_a$x$-s1", 1, [0.0, 0.4, 0.6])
    figure = learning_curves(read_runs(["sweep"]), "steps")
    (line,) = figure.axes[0].lines
    np.testing.assert_allclose(line.get_xydata(), [[100, 0.1], [200, 0.7], [300, 0.8]])
    assert figure.legends[0].get_texts()[0].get_text().strip() == "_a$x$ (2 seeds)"


def test_a_plot_draws_any_metric_and_each_seed(cli, refused):
    for seed, curve in enumerate([[0.2, 1.0], [0.0, 0.4, 0.6]]):
        run_with_curve(f"runs/s{seed}", seed, curve, SLIDER)
    figure = learning_curves(read_runs(["runs"]), "steps", ["success_rate", "steps"], seeds=True)
    success, steps = figure.axes
    assert [list(line.get_ydata()) for line in success.lines[1:]] == [[0.2, 1.0], [0, 0.4, 0.6]]
    assert list(steps.lines[0].get_ydata()) == [100, 200, 250]
    assert cli("plot", "runs", "--y", "layers/0/rows", "mean_steps", "--seeds")[0] == 0
    assert "Did you mean mean_return" in refused("plot", "runs", "--y", "mean_retrun")


def test_a_report_draws_the_paths_in_a_maze_that_is_named_by_its_id(cli):
    run_with_curve("run", 0, [0.5], "PointMaze_UMaze-v3")
    assert cli("report", "run")[0] == 0 and "Paths from above" in Path("report.html").read_text()


def test_runs_of_other_lengths_stay_apart_and_unfinished_seeds_are_not_carried_on(cli):
    for seed, curve, steps in ((0, [0.2], 300), (1, [0.4, 0.6, 0.8], 300), (2, [0.9], 100)):
        run_with_curve(f"runs/s{seed}", seed, curve, SLIDER)
        path = Path(f"runs/s{seed}/config.json")
        path.write_text(path.read_text().replace('"steps": 0', f'"steps": {steps}'))
    pair, lone = learning_curves(read_runs(["runs"]), "steps").axes[0].lines
    np.testing.assert_allclose(pair.get_ydata(), [0.3, 0.6, 0.8])
    assert list(lone.get_ydata()) == [0.9]
    assert cli("report", "runs")[0] == 0
    page = Path("report.html").read_text()
    assert "30% at step 100, unfinished" in page and "none; the seeds have 20%, 40%" in page


def test_one_layer_has_no_empty_panel_and_any_name_can_be_drawn_and_tabled(cli):
    name = os.fsdecode(b"=caf\xe9")
    assert cli("train", SLIDER, "--out", name, *flags(**QUICK, layers=1, steps=480))[0] == 0
    for words in (["test", "--episodes", 1], ["plot"], ["plot", "--out", "all.csv"], ["report"]):
        assert cli(words[0], name, *words[1:])[0] == 0
    page = Path("report.html").read_text()
    assert "goals reached" in page and "subgoals missed" not in page
    (line,), (row,) = csv.DictReader(Path("all.csv").read_text().splitlines()), metrics(name)
    assert (line["run"], line["seed"], line["steps"]) == ("'=caf\ufffd", "0", "480")
    assert float(line["layers/0/goals_reached"]) == row["layers"][0]["goals_reached"]


def test_a_gif_that_would_be_too_long_is_refused_before_any_drawing(opengl, refused, monkeypatch):
    monkeypatch.delattr("hac.display.video.Camera.shoot")
    film = "test", "pendulum", "--video", "a.gif", "--episodes"
    assert "2000 frames" in refused(*film, 1000)
    monkeypatch.setattr("hac.display.video.MAX_GIF_FRAMES", 100)
    assert "100 frames" in refused(*film, 10)  # which only a rehearsal can tell


def test_statistics():
    assert interquartile_mean(np.array([100.0, 1, 2, 3, 4, 5, 6, -100])) == 3.5
    low, high = bootstrap(np.random.default_rng(0).normal(size=400), lambda v: v.mean(axis=0))
    assert high - low == pytest.approx(2 * 1.96 / 20, rel=0.12)
    values = np.tile(np.arange(8.0)[:, None], 2)
    values[3:, 1] = np.nan  # three seeds have got so far
    (low, least), (high, most) = spread(values)
    assert 1 < low < 3.5 < high < 6 and (least, most) == (0, 2)


def test_report_is_self_contained_and_names_stay_text(cli):
    hostile = "<img src=x onerror=alert(1)> $\\frac$"
    run_with_curve(hostile, 0, [0.2, 0.95])
    run_with_curve("other", 7, [0.0, 0.5], test_rate=0.9)
    assert cli("report", hostile, "other", "--out", "pages/report.html")[0] == 0
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(Path("pages/report.html").read_text())
    images = [attributes for tag, attributes in tags if tag == "img"]
    assert all(image["src"].startswith("data:image/png") for image in images)
    assert [image["alt"] for image in images].count("Paths from above") == 2
    assert not {"script", "link"} & {tag for tag, _ in tags}
    assert {hostile, "0: 200", "7: never", "test_rate", "0.9"} <= set(texts)
    assert "horizon" not in texts  # it does not differ
