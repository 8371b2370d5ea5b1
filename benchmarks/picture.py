"""Films the README's picture: the shipped ant, frozen, maps the large maze from nothing.

python benchmarks/picture.py docs/maze.gif
"""

import sys
from contextlib import closing

from PIL import Image

import hac
from hac.catalog import load_task
from hac.display.chart import chart_of
from hac.display.markers import aims
from hac.display.video import Camera
from hac.runs.cores import steady_libraries
from hac.store.checkpoints import find_checkpoint

TASK, FRAMES, STEPS_A_FRAME = "ogbench-antmaze-large", 150, 12

if __name__ == "__main__":
    task, agent = load_task(TASK), hac.make_agent(TASK, frozen=[0])
    find_checkpoint(TASK).load_into(agent, [0])
    camera, frames = Camera(task, (480, 360)), []
    with steady_libraries(), closing(task.worlds(agent.settings.worlds, seed=0)) as worlds:
        for turn in range(FRAMES * STEPS_A_FRAME):
            step = worlds.step(agent.act(worlds.state, worlds.goal))
            ended = step.ended | agent.observe(step)
            if turn % STEPS_A_FRAME == 0:
                camera.stage.follow(worlds)
                pixels = camera.shoot(aims(task, agent, step), step.next_state[0], chart_of(agent))
                frames.append(Image.fromarray(pixels))
            if ended.any():
                worlds.reset(ended)
                agent.reset(ended)
    camera.close()
    palette = frames[-1].quantize(96)  # one for all, so that a frame stores only what changed
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(sys.argv[1], save_all=True, append_images=rest, duration=80, loop=0)
