"""Test episodes as a GIF or an MP4, with a legend. It needs no screen."""

from contextlib import closing
from pathlib import Path
from typing import Any, Self

import imageio.v2 as imageio
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hac import storage
from hac.display.chart import chart_of
from hac.display.markers import aims
from hac.errors import InputError, import_extra
from hac.store.outputs import mark
from hac.task.stage import Aim, Camera
from hac.task.task import Task
from hac.task.worlds import Step, Worlds

SIZES = {".gif": (480, 360), ".mp4": (640, 480)}
FRAMES_PER_SECOND = 20
MAX_GIF_FRAMES = 2000  # a GIF is held in memory until it is written
MOVES_SHOWN = 8  # of a plan
PAUSE_FRAMES = 8  # at the end of each episode


class Video:
    """A Watcher. It plays in real time, or at one frame a step where steps are longer than that."""

    def __init__(self, task: Task, path: Path) -> None:
        self.suffix = path.suffix.lower()
        if self.suffix not in SIZES:
            raise InputError(f"{path}: a video's name must end in .gif or .mp4.")
        if self.suffix == ".mp4":
            import_extra("imageio_ffmpeg", "video")
        self.task, self.path, self.size = task, path, SIZES[self.suffix]
        self.partial = path.with_name(f".{path.stem}.partial{self.suffix}")
        with closing(task.worlds(1, seed=0)) as worlds:
            simulated = worlds.scene() is not None
        if not simulated and task.spec.observations != "pixels":
            raise InputError(
                f"--video draws MuJoCo scenes and pixel games; {task.name} is neither."
            )
        self.camera = Camera(task, self.size) if simulated else None
        self.font = ImageFont.load_default(self.size[1] // 26)
        self.frames: list[Image.Image] = []
        self.writer: Any = None
        self.owed = 1.0  # frames
        self.episode, self.counted = 1, 0

    def __enter__(self) -> Self:
        if self.suffix == ".mp4":
            tag = ["-metadata", f"comment={mark('video')}"]
            self.writer = imageio.get_writer(self.partial, fps=FRAMES_PER_SECOND, output_params=tag)
        return self

    def might_be_too_long(self, episodes: int) -> bool:
        """Refuses at once if it is sure to be."""
        if self.suffix != ".gif":
            return False
        self._require_room(episodes * PAUSE_FRAMES)
        return episodes * ((self.task.spec.max_steps or np.inf) + PAUSE_FRAMES) > MAX_GIF_FRAMES

    def rehearse(self, worlds: Worlds, policy: Any, step: Step) -> None:
        """A Watcher that only counts the frames."""
        self.counted += self._frames_for(worlds, step)
        self._require_room(self.counted)

    def rewind(self) -> None:
        self.owed = 1.0

    def _frames_for(self, worlds: Worlds, step: Step) -> int:
        seconds = self.camera.stage.follow(worlds) if self.camera else 1.0
        self.owed = min(self.owed, 1) + max(seconds, 0) * FRAMES_PER_SECOND
        if self.owed < 1 and not step.ended[0]:
            return 0
        self.owed -= 1
        return PAUSE_FRAMES if step.ended[0] else 1

    def _require_room(self, frames: int) -> None:
        if frames > MAX_GIF_FRAMES:
            raise InputError(
                f"{self.path}: would pass {MAX_GIF_FRAMES} frames. Use an .mp4 or fewer --episodes."
            )

    def __call__(self, worlds: Worlds, policy: Any, step: Step) -> None:
        if not (frames := self._frames_for(worlds, step)):
            return
        targets, state = aims(self.task, policy, step), step.next_state[0]
        if self.camera:
            picture = Image.fromarray(self.camera.shoot(targets, state, chart_of(policy)))
        else:
            pixels = state[-1] if self.task.spec.stacked_frames else state.squeeze()
            picture = (
                Image.fromarray(pixels).convert("RGB").resize(self.size, Image.Resampling.NEAREST)
            )
        top = getattr(policy, "top", None)
        verdict = "reached" if step.success[0] else "stuck" if top and top.is_stuck(0) else ""
        self._caption(picture, targets, verdict, top.plan(0) if top else [])
        for _ in range(frames):
            self._append(picture)
        self.episode += int(step.ended[0])

    def _caption(
        self, picture: Image.Image, targets: list[Aim], verdict: str, plan: list[str]
    ) -> None:
        pen, line = ImageDraw.Draw(picture), self.size[1] // 19
        style: Any = {"font": self.font, "fill": "white", "stroke_width": 2, "stroke_fill": "black"}
        for row, aim in enumerate(targets):
            top, colour = 8 + row * line, tuple(round(255 * part) for part in aim.colour)
            pen.ellipse((8, top + 2, 4 + line * 0.8, top - 2 + line * 0.8), colour, "black")
            pen.text((8 + line, top), aim.label, **style)
        for row, move in enumerate(plan[:MOVES_SHOWN] + ["…"] * (len(plan) > MOVES_SHOWN)):
            pen.text((self.size[0] - 8, 8 + row * line), move, anchor="ra", **style)
        pen.text((8, self.size[1] - line - 4), f"episode {self.episode}  {verdict}", **style)

    def _append(self, picture: Image.Image) -> None:
        if self.writer:
            self.writer.append_data(np.asarray(picture))
        else:
            self._require_room(len(self.frames) + 1)
            self.frames.append(picture.quantize(128, Image.Quantize.FASTOCTREE))

    def __exit__(self, error: type | None, *details: object) -> None:
        if self.camera:
            self.camera.close()
        if self.writer:
            self.writer.close()
        if error is None and self.frames:
            first, *rest = self.frames
            options = {"duration": 1000 // FRAMES_PER_SECOND, "loop": 0, "comment": mark("video")}
            first.save(self.partial, "GIF", save_all=True, append_images=rest, **options)
        if error is None:
            storage.replace(self.partial, self.path)
        self.partial.unlink(missing_ok=True)
