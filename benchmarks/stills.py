"""Takes the docs' still pictures, from the first test episodes of the runs that learning.py left.

python benchmarks/stills.py RUNS
"""

import sys
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

import hac
from hac.display.chart import chart_of
from hac.display.markers import aims
from hac.display.video import Camera
from hac.runs.cores import steady_libraries
from hac.runs.evaluate import play
from hac.runs.testing import task_for
from hac.store.checkpoints import find_checkpoint

DOCS, SIZE = Path(__file__).resolve().parent.parent / "docs", (400, 300)


def stills(run: str | Path, shares: list[float], zoom: float = 1.0) -> list[Image.Image]:
    """At these shares of the way through an episode. It is played once first, to be timed."""
    task, agent = task_for(find_checkpoint(run), None), hac.load(run).agent
    camera, frames = Camera(task, SIZE), []
    camera.view.distance /= zoom
    with steady_libraries(), closing(task.worlds(1, 0, test=True)) as worlds:
        length = sum(1 for _ in play(agent.policy(1), worlds, 1, seed=0))
        policy, moments = agent.policy(1), [round(share * (length - 1)) for share in shares]
        for index, (step, _) in enumerate(play(policy, worlds, 1, seed=0)):
            if index in moments:
                camera.stage.follow(worlds)
                if zoom > 1 and task.spec.roles and (base := task.spec.roles.base):
                    camera.view.lookat[:] = step.next_state[0, base.first : base.first + 3]
                shot = camera.shoot(aims(task, policy, step), step.next_state[0], chart_of(policy))
                frames.append(Image.fromarray(shot))
    camera.close()
    return frames


def save(name: str, frames: list[Image.Image]) -> None:
    strip = Image.fromarray(np.hstack([np.asarray(frame) for frame in frames]))
    strip.quantize(256).save(DOCS / name, optimize=True)


if __name__ == "__main__":
    runs = Path(sys.argv[1])
    save("tower.png", stills("arm-tower", [0.15, 0.5, 1]))
    save("walker.png", stills(runs / "go1-maze-frozen-s0", [0.1, 0.5, 0.9]))
    chosen = {"panda-stack": (1, 1), "go1-maze-frozen": (0.5, 1)}
    shots: dict[str, tuple[float, float]] = {**chosen, "biped-undisturbed": (0.5, 3), "x2-fly": (0.3, 3)}
    save(
        "gallery.png",
        [stills(runs / f"{name}-s0", [share], zoom)[0] for name, (share, zoom) in shots.items()],
    )
