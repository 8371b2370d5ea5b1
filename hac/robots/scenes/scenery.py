"""What a gripper's policy is told of its things, and of what stands around them."""

import mujoco
import numpy as np

from hac.arrays import Array
from hac.mjcf import anatomy
from hac.mjcf.anatomy import HINGE, PLANE, joints_above, label, moved_by, posed, unattached
from hac.mjcf.shapes import UP, Surfaces, body_points, solid_geoms
from hac.robots.description import Description
from hac.robots.scenes.things import Things
from hac.robots.worlds.wiring import button_of
from hac.runtime.things import NONE, Box, Object

NEAR = 6  # objects' widths: what is further from the workspace is in nothing's way


def is_knob(model: mujoco.MjModel, data: mujoco.MjData, joint: int, site: str, unit: float) -> bool:
    """Whether fingers can come down on both sides of a handle. The palm then clears its cabinet."""
    place, way = data.site(site).xpos, data.xaxis[joint]
    if model.jnt_type[joint] == HINGE:
        way = np.cross(way, place - data.xanchor[joint])
    heading = np.exp(1j * np.arctan2(way[1], way[0]))
    sides = np.add.outer([-0.2, 0, 0.2], 1j * np.outer([-1, 1], [0.6, 0.8, 1]).ravel()).ravel()
    spots = place[:2] + unit * np.column_stack([(sides * heading).real, (sides * heading).imag])
    tops = Surfaces(model, moved_by(model, joint), data).heights(spots, place[2] + unit)
    return not (tops > place[2] - 0.3 * unit).any()


class Scenery:
    """Attributes:
    listed: the kind and name of every thing: the goal's, then other handles' joints and switches.
    data: the scene with those joints at 0, and the buttons at rest.
    """

    def __init__(self, task: Description, things: Things, unit: float) -> None:
        self.things, self.unit, self.model = things, unit, things.model
        self.handles, model, qpos = task.handles or {}, things.model, things.data.qpos.copy()
        self.buttons = {each.name: each.button for each in task.switch_tables}
        others = [("joint", name) for name in self.handles] + [("switch", n) for n in self.buttons]
        self.listed = list(dict.fromkeys(things.named + others))
        for name in self.handles:
            qpos[model.joint(name).qposadr] = 0
        for name, button in ((name, button) for name, button in self.buttons.items() if button):
            at, rest, _ = button_of(model, button, f"{task.name}: [[switch]] {name}")
            qpos[at] = rest
        self.data = posed(model, things.key, qpos)
        # For the tree of each container that moves with no handle: an object for it, and its goal.
        self.roving: dict[int, tuple[int, Array]] = {}
        for name, load in things.loads.items():
            if load.inside and self._carrier(body := load.inside.body) == NONE:
                floor, axes = load.inside.frame(self.data.xpos, self.data.xmat)
                goal = self.listed.index(("body", name)), (floor + axes @ load.spot) * (1 - UP)
                if (tree := model.body_treeid[body]) >= 0:
                    self.roving[tree] = goal

    def objects(self, names: list[str], grips: dict[str, float]) -> list[Object]:
        """For a state of these `names`. `grips` has each loose one's: see `Object`."""
        entries, objects = [each[:2] for each in self.things.goals], []
        for kind, name in self.listed:
            goal = entries.index((kind, name)) if (kind, name) in entries else NONE
            objects.append(thing := Object(name, goal, NONE, NONE, [self.unit / 2] * 3))
            if kind == "body":
                self._describe_load(thing, grips[name])
            elif kind == "joint":
                self._describe_joint(thing, names)
            else:
                self._describe_switch(thing, names)
        return objects

    def _describe_load(self, thing: Object, grip: float) -> None:
        load = self.things.loads[thing.name]
        solid, thing.grip = load.solid, grip
        thing.place, thing.orientation, thing.round = solid.pose, solid.pose + 3, solid.round
        thing.half, thing.centre = solid.half.tolist(), solid.centre.tolist()
        thing.yaw = load.entry + 3 if load.turned else NONE
        thing.upright = solid.up.tolist() if load.upright else []
        if container := load.inside:
            floor, axes = container.frame(self.data.xpos, self.data.xmat)
            half = np.append(container.half, container.depth / 2)
            thing.inside = self._box(container.body, floor + half * UP, half, axes)

    def _box(self, body: int, centre: Array, half: Array, axes: Array) -> Box:
        follows, origin = self.roving.get(self.model.body_treeid[body], (NONE, 0))
        shape = (centre - origin).tolist(), half.tolist(), axes.tolist()
        return Box(label(self.model, "body", body), *shape, self._carrier(body), follows)

    def _describe_joint(self, thing: Object, names: list[str]) -> None:
        joint, data = self.model.joint(thing.name), self.things.data
        thing.orientation = names.index(f"site.{self.handles[thing.name]}.quat.w")
        thing.place, thing.value = thing.orientation - 3, int(joint.qposadr[0])
        thing.axis = data.xaxis[joint.id].tolist()
        thing.anchor = data.xanchor[joint.id].tolist() if joint.type == HINGE else []
        thing.limits = joint.range.tolist() if joint.limited else []
        thing.knob = is_knob(self.model, data, joint.id, self.handles[thing.name], self.unit)

    def _describe_switch(self, thing: Object, names: list[str]) -> None:
        thing.switch, thing.value = True, names.index(f"switch.{thing.name}")
        if button := self.buttons[thing.name]:
            joint, travel = self.model.joint(button), button_of(self.model, button, "")[2]
            cloud = body_points(self.model, self.data, moved_by(self.model, joint.id))
            axis, half = np.sign(travel) * self.data.xaxis[joint.id], np.ptp(cloud, axis=0) / 2
            middle = cloud.min(axis=0) + half
            top = middle + axis * ((cloud - middle) @ axis).min()
            thing.pose, thing.half = [*top.tolist(), 1.0, 0.0, 0.0, 0.0], half.tolist()
            thing.axis, thing.limits = axis.tolist(), [0.0, abs(travel)]

    def _carrier(self, body: int) -> int:
        """The number of the last thing whose joint moves a body."""
        joints = [("joint", self.model.joint(each).name) for each in joints_above(self.model, body)]
        return next((self.listed.index(each) for each in joints[::-1] if each in self.listed), NONE)

    def boxes(self) -> list[Box]:
        """One around each geom that is near, but for planes, the robot's and loose objects'."""
        model, boxes = self.model, []
        loose = unattached(model) & ~np.isin(model.body_treeid, list(self.roving))
        action = self.things.action
        reach = np.transpose(action.workspace or [(-np.inf, np.inf)] * 3)
        if action.base:
            reach[:, :2] = [[-np.inf], [np.inf]]
        for geom in solid_geoms(model, ~anatomy.robot_bodies(model) & ~loose):
            axes, body = self.data.geom_xmat[geom].reshape(3, 3), int(model.geom_bodyid[geom])
            offset, half = model.geom_aabb[geom].reshape(2, 3)
            centre = self.data.geom_xpos[geom] + axes @ offset
            gap = np.abs(centre.clip(*reach) - centre) - np.abs(axes) @ half
            box = self._box(body, centre, half, axes)
            moves = max(box.carrier, box.follows) >= 0
            if model.geom_type[geom] != PLANE and (moves or gap.max() < NEAR * self.unit):
                boxes.append(box)
        return boxes
