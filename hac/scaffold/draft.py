"""A task file in the making, and the changes that its model needs."""

import json
import re
import textwrap
from typing import Any

import mujoco
import numpy as np

from hac.errors import InputError
from hac.mjcf.anatomy import names, robot_bodies
from hac.mjcf.masses import pin_masses
from hac.mjcf.model import compile_spec, solid
from hac.scaffold.importing.comparison import differences

WIDTH = 100


class Draft:
    """Attributes:
    changes: how the model now differs from the user's, in words.
    original: the user's model, compiled.
    """

    def __init__(self, loaded: mujoco.MjSpec | mujoco.MjModel, name: str) -> None:
        self.name, self.changes = name, list[str]()
        self.spec = loaded if isinstance(loaded, mujoco.MjSpec) else None
        self.model = compile_spec(loaded, name) if self.spec else loaded
        self.original, self.original_parts = self.model, self._parts()
        self.speed_limits: dict[str, float] = {}  # by joint, where a URDF states them
        self.summary = ""
        self.lines: list[str] = []

    def edit(self, change: str) -> mujoco.MjSpec:
        """The model's description, to be changed as `change` says and then `recompile`d."""
        if self.spec is None:
            raise InputError(
                f"{self.name} is compiled, so it cannot be given what the task needs ({change}). "
                "Run this on the MJCF or URDF that it came from."
            )
        if not self.changes:
            pin_masses(self.spec, self.model)
        if change not in self.changes:
            self.changes.append(change)
        return self.spec

    def recompile(self) -> mujoco.MjModel:
        self.model = compile_spec(self.spec, self.name)
        return self.model

    def _parts(self) -> dict[str, list[Any]]:
        """By kind, in the model's order. A spec gives the same object for a part each time."""
        lists = {"body": "bodies", "joint": "joints", "geom": "geoms", "tendon": "tendons"}
        return {
            kind: sorted(getattr(self.spec, name, []), key=lambda part: part.id)
            for kind, name in lists.items()
        }

    def list_side_effects(self) -> None:
        """Add to `changes` every way in which the physics of the user's own parts now differs."""
        pairs = {}
        for kind, parts in self._parts().items():
            before = {id(part): index for index, part in enumerate(self.original_parts[kind])}
            pairs[kind] = [(before[id(part)], part.id) for part in parts if id(part) in before]
        self.changes += differences(self.original, self.model, pairs)

    @property
    def robot(self) -> Any:
        """A mask (nbody,). Without actuators, it is every tree that has a joint to drive."""
        model = self.model
        if model.nu:
            return robot_bodies(model)
        jointed = model.jnt_bodyid[model.jnt_type != int(mujoco.mjtJoint.mjJNT_FREE)]
        return np.isin(model.body_treeid, model.body_treeid[jointed])

    def unused(self, kind: str, name: str) -> str:
        """`name`, with a number after it if the model has one already."""
        taken = [each for part in kind.split() for each in names(self.model, part)]
        choices = [name, *(f"{name}{number}" for number in range(2, len(taken) + 3))]
        return next(choice for choice in choices if choice not in taken)

    def named(self, kind: str, index: int) -> str:
        """The name of a body, a joint or a key, which is given one if it has none."""
        if not getattr(self.model, kind)(index).name:
            spec = self.edit("names for the parts that the task speaks of")
            parts = spec.bodies if kind == "body" else getattr(spec, f"{kind}s")
            parts[index].name = self.unused(kind, f"{kind}{index}")
            self.recompile()
        return str(getattr(self.model, kind)(index).name)

    def add_floor(self, height: float) -> None:
        spec = self.edit(f"a floor at z = {height:.3g}")
        spec.worldbody.add_geom(
            name=self.unused("geom", "floor"),
            type=mujoco.mjtGeom.mjGEOM_PLANE,
            pos=[0, 0, height],
            size=[0, 0, 0.05],
            rgba=[0.2, 0.23, 0.28, 1],
            **solid(self.model),
        )
        if not self.model.nlight:
            spec.worldbody.add_light(pos=[0, 0, 3], type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL)
        self.recompile()

    def keyframes(self) -> list[int]:
        """The model's, with those first whose names suggest a start."""
        words = ("home", "stand", "ready", "start", "init", "default", "neutral", "")
        known = [name.lower() for name in names(self.model, "key")]
        ranks = [next(n for n, word in enumerate(words) if word in name) for name in known]
        return np.argsort(ranks, kind="stable").tolist()

    def substeps(self, period: float) -> int:
        return max(1, round(period / self.model.opt.timestep))

    def write(self, key: str, value: Any, reason: str = "") -> None:
        """A line of the file."""
        self._add(_pair(key, value), reason)

    def section(self, header: str, reason: str = "") -> None:
        self.lines.append("")
        self._add(header, reason)

    def remark(self, text: str) -> None:
        self.lines += comment(text)

    def _add(self, line: str, reason: str) -> None:
        remarks = comment(reason)
        beside = f"{line:34}  {remarks[0]}" if remarks else line
        self.lines += [beside] if len(remarks) < 2 and len(beside) <= WIDTH else [*remarks, line]


def comment(text: str) -> list[str]:
    printable = "".join(mark if mark.isprintable() else " " for mark in text)
    lines = textwrap.wrap(printable, WIDTH - 2, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for line in lines]


def rounded(value: float, digits: int = 2) -> float:
    """To so many significant digits."""
    return float(f"{value:.{digits}g}")


def _pair(key: str, value: Any) -> str:
    return f"{key if re.fullmatch('[A-Za-z0-9_-]+', key) else _spell(key)} = {_spell(value)}"


def _spell(value: Any) -> str:
    if isinstance(value, str):  # JSON escapes what TOML must, but for one character
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, dict):
        return f"{{ {', '.join(_pair(key, item) for key, item in value.items())} }}"
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{', '.join(map(_spell, value))}]"
    # A small scale or mass must not become zero.
    small = 1e-9 < abs(value) < 1e-3
    return f"{rounded(value) if small else round(float(value), 4) + 0.0:.10g}"
