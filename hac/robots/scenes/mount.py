"""The base that an arm is mounted on: how it is driven, and where it can go."""

from dataclasses import replace
from typing import Any

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf.actuators import Controls
from hac.mjcf.anatomy import HINGE, corners, find, label, posed, robot_bodies
from hac.mjcf.chassis import Chassis
from hac.mjcf.shapes import UP, describe_geom, furniture, level_ways, points, solid_geoms
from hac.robots.scenes.starts import turn_about_z
from hac.robots.schema.parts import Action
from hac.runtime.driving import Hand
from hac.runtime.floor import PASSING, STANDING, Floor
from hac.runtime.riding import MOVES, Footing, Riding
from hac.runtime.roles.carrier import Carrier, in_frame
from hac.runtime.sensing import yaw_of

MARGIN = 0.25  # of the base's radius


class Mount:
    """Attributes:
    speeds: for each joint that drives it (4,), its speed for those of `Riding.mixing`.
    sideways, turns: what it can do besides going ahead.
    """

    def __init__(self, model: mujoco.MjModel, name: str, where: str) -> None:
        self.model, self.where, body = model, where, find(model, "body", name, where)
        self.chassis = chassis = Chassis(model, body)
        data, self.speeds = chassis.data, dict[int, Array]()
        centre, front = data.xpos[body], level_ways(yaw_of(data.xquat[[body]]))[0]
        if {0, 1} <= {axis for axis, joint in chassis.slides.items() if chassis.driven[joint]}:
            for joint in (each for each in chassis.carriage if chassis.driven[each]):
                (x, y, z), hinge = data.xaxis[joint], model.jnt_type[joint] == HINGE
                self.speeds[joint] = np.round([0, 0, 0, z] if hinge else [x, y, 0, 0], 6)
                centre = data.xanchor[joint] if hinge and abs(z) > 0.9 else centre
        elif len(wheels := list(chassis.wheels)) > 1 and not self._is_steered():
            centre, ahead = data.xanchor[wheels].mean(axis=0), np.cross(data.xaxis[wheels[0]], UP)
            front = ahead / np.linalg.norm(ahead) * (1 if ahead @ front > -0.5 else -1)
            for joint, radius in chassis.wheels.items():
                left = np.cross(UP, front)
                track, sign = (data.xanchor[joint] - centre) @ left, data.xaxis[joint] @ left
                self.speeds[joint] = np.array([0, 0, 1, -track]) * round(sign) / radius
        able = sum(map(np.abs, self.speeds.values()), np.zeros(4))
        self.sideways, self.turns = bool(able[0]), bool(able[3])
        if not (self.sideways or self.turns):
            raise InputError(
                f"{where}: {name} must be on driven x and y slides, or on driven wheels that are "
                "parallel, on both its sides, and not steered."
            )
        axes = data.xmat[body].reshape(3, 3)
        own = (centre - data.xpos[body]) @ axes, front @ axes
        self.footing = Footing(body, int(model.body_rootid[body]), *own)

    def _is_steered(self) -> bool:
        model, chassis, wheels = self.model, self.chassis, list(self.chassis.wheels)
        above = {joint for wheel in wheels for joint in chassis.leg(model.jnt_bodyid[wheel])}
        swivels = [joint for joint in above if model.jnt_type[joint] == HINGE]
        parallel = np.abs(chassis.data.xaxis[wheels] @ chassis.data.xaxis[wheels[0]]) > 0.9
        return bool(not parallel.all() or (np.abs(chassis.data.xaxis[swivels, 2]) > 0.9).any())

    def locate(self, data: mujoco.MjData) -> Array:
        """Its pose (3,)."""
        return self.footing.pose(data.xpos[None], data.xmat[None])[0]

    def put(self, qpos: Array, pose: Array) -> Array:
        """The same qpos, with the base at a pose (3,)."""
        model, free, qpos = self.model, self.chassis.free, qpos.copy()
        for part in ([0, 0, 1], [1, 1, 0]):  # a turn may move it
            x, y, turn = (pose - self.locate(posed(model, qpos=qpos))) * part
            if free is not None:
                own = qpos[model.jnt_qposadr[free] :][:7]
                own[:2], own[3:] = own[:2] + np.array([x, y]), turn_about_z(own[3:], turn)
            for joint in self.chassis.carriage:
                way = [0, 0, turn] if model.jnt_type[joint] == HINGE else [x, y, 0]
                qpos[model.jnt_qposadr[joint]] += self.chassis.data.xaxis[joint] @ way
        return qpos

    def mixing(self, controls: Controls) -> Array:
        """See `Riding`."""
        mixing = np.zeros((4, self.model.nu))
        for joint, speeds in self.speeds.items():
            found = controls.levers.get(joint)
            if speeds.any() and (not found or controls.servo[found[0]]):
                raise InputError(
                    f"{self.where}: joint {label(self.model, 'joint', joint)} needs a speed servo. "
                    "`hac new MODEL --kind carry` gives it one."
                )
            if found:
                mixing[:, found[0]] = speeds * found[1]
        return mixing

    def mode(self, hand: Hand, action: Action) -> Riding:
        """The hand's mode, with the base's actions after the gripper's."""
        assert action.drive
        able = np.array([True, self.sideways, self.turns])
        names = [*hand.names[:4], *np.array(MOVES)[able].tolist(), *hand.names[4:]]
        added = {"low": -1, "high": 1, "idle": 0, "scale": np.repeat(action.drive, [2, 1])[able]}
        own = {n: np.insert(vars(hand)[n], [4] * able.sum(), each) for n, each in added.items()}
        fields: dict[str, Any] = {"names": names, "mixing": self.mixing(hand.controls)}
        fields = vars(hand) | own | fields
        return Riding(**fields, footing=self.footing, moves=np.where(able, 3 + able.cumsum(), -1))

    def carrier(self, data: mujoco.MjData, action: Action, period: float, load: float) -> Carrier:
        """With its arm tucked as in `data`, and a `load` so tall. Its entries are yet to be set."""
        assert action.drive and action.workspace
        model, pose, boxes, names, noses = self.model, self.locate(data), [], [], []
        clouds = [points(model, data, geom) for geom in solid_geoms(model, self.chassis.bodies)]
        radii = np.array([np.linalg.norm(each[:, :2] - pose[:2], axis=1).max() for each in clouds])
        local = [in_frame(pose[None], each[:, :2]) for each in clouds]
        reaches = np.array([(each[:, 0].max(), np.abs(each[:, 1]).max()) for each in local])
        lows, highs = np.transpose([(each[:, 2].min(), each[:, 2].max()) for each in clouds])
        geoms = furniture(model, ~robot_bodies(model))
        for geom, box in zip(geoms, corners(model, data, geoms), strict=True):
            axes, top = data.geom_xmat[geom].reshape(3, 3), box[:, 2].max()
            beside = (lows - load < top) & (highs + load > box[:, 2].min())
            if beside.any() and top > lows.min() + 0.03 * radii.max():  # or else it is the floor
                x, y, _ = axes[:, np.abs(axes[2]).argmin()]
                frame = np.array([[*box[:, :2].mean(axis=0), np.arctan2(y, x)]])
                half = np.abs(in_frame(frame, box[:, :2])).max(axis=0)
                heading = np.cos(frame[0, 2]), np.sin(frame[0, 2])
                boxes.append([*frame[0, :2], *half, *heading, top, radii[beside].max()])
                names.append(describe_geom(model, geom))
                noses.append(reaches[beside].max(axis=0).round(6).tolist())
        tuck = in_frame(pose[None], data.site(action.site).xpos[None])[0]
        margin = MARGIN * radii[lows < lows.min() + 0.5 * radii.max()].max()
        shape = np.transpose(action.workspace[:2]).tolist(), tuck.tolist(), float(margin)
        stride, swing = (speed * period for speed in action.drive)
        kind = self.sideways, self.turns, stride, swing
        return Carrier(0, [], *kind, *shape, np.round(boxes, 6).tolist(), names, noses)


def require_ways(floor: Floor, pose: Array, places: dict[str, Array]) -> None:
    """Refuse places (n, 2), by what they are, that the base cannot get near from a pose (3,)."""
    base = floor.base
    for what, place in ((name, each) for name in places for each in places[name]):
        stands, where = floor.stands(place, pose[2])[0], f"{what} ({place[0]:.2f}, {place[1]:.2f})"
        if not len(stands):
            box = floor.room(place[None])[0].argmin()
            depth = -floor.room(place[None])[0, box] - floor.radii[box]
            nearest = base.noses[box][0] + STANDING * base.margin
            raise InputError(
                f"{where} is out of reach from anywhere that the base can stand. It is {depth:.2f} "
                f"m inside the edge of {base.names[box]}, the base keeps its centre "
                f"{nearest:.2f} m outside, and the arm works up "
                f"to {np.abs(floor.spots).max():.2f} m from that, below a height of "
                f"{base.tuck[2] - floor.unit:.2f} m. Move it nearer to a free edge."
            )
        if floor.ways(pose[:2], ends := floor.berths(stands))[0].min() == np.inf:
            raise InputError(f"{where} is cut off from the base. {_gap(floor, pose, ends)}")


def _gap(floor: Floor, pose: Array, ends: Array) -> str:
    """How much narrower a robot would have to be."""
    base, needed = floor.base, 2 * floor.radii.max() + (1 + PASSING) * floor.base.margin
    for share in np.linspace(0.95, 0.05, 19):
        boxes = np.array(base.obstacles) * np.append(np.ones(7), share)
        narrow = Floor(replace(base, obstacles=boxes.tolist(), margin=share * base.margin), 1)
        if narrow.ways(pose[:2], ends)[0].min() < np.inf:
            return (
                f"The widest gap on the way is about {(share + 0.025) * needed:.2f} m, and the "
                f"robot needs {needed:.2f} m, with room to turn. Widen that gap."
            )
    return f"No way leads there. Make a gap of {needed:.2f} m or more."
