"""An arm with a gripper: where its fingers meet, poses for them, and fixes for a weak grip."""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf.actuators import actuator_name, driven_joint, servo_gains
from hac.mjcf.anatomy import label, posed, solid_geoms, subtree
from hac.mjcf.chassis import forces
from hac.mjcf.fingers import Fingers
from hac.mjcf.shapes import body_points
from hac.runtime.hand import twist_between
from hac.scaffold.arms.arm import Kinematics, find_hand, give_servos, wrists
from hac.scaffold.draft import Draft, rounded
from hac.scaffold.importing import limbs, mending

PERIOD = 0.08  # seconds for each action
STRIDE, TURN = 0.6, 0.2  # the most that an action does, in objects' widths and in radians
JOINT_SPEED = 3  # rad/s
DEPTH = 0.3  # of the pinch behind the fingertips, in objects' widths


class Gripping:
    """Attributes:
    site: the name of the pinch, a new site between the fingers.
    width: of the things to be gripped, in metres.
    opening: the part of the actuator's range to use, if the rest would swing a jaw aside.
    """

    def __init__(self, draft: Draft, asked: str | None) -> None:
        self.draft, self.palm = draft, _palm(draft, asked)
        self.site, data = draft.unused("site", "pinch"), posed(draft.model)
        end = limbs.far_end(draft.model, data, self.palm) - data.xpos[self.palm]
        spec = draft.edit(f"the site {self.site}, between the fingers")
        place = end @ data.xmat[self.palm].reshape(3, 3)
        spec.bodies[self.palm].add_site(name=self.site, pos=place, size=[0.003] * 3, group=4)
        give_servos(draft, draft.recompile().site(self.site).id, throughout=True)
        mending.free_jammed_links(draft)
        self.actuator = self._one_actuator()
        self.fingers = Fingers(
            draft.model, self.palm, draft.model.actuator(self.actuator).id, draft.name
        )
        self.look_again()
        if not (self.arm.plain and all(mending.has_servo(draft.model, j) for j in self.arm.joints)):
            raise InputError(
                f"{draft.name}: a hand is moved by position servos, and not every joint above "
                f"{label(draft.model, 'body', self.palm)} has an actuator of its own."
            )
        self.width = rounded(min(0.5 * self.fingers.span, 0.055 * self.arm.reach))
        self.opening: Any = None

    def look_again(self) -> None:
        """After a change to the model."""
        self.arm = Kinematics(self.draft, self.draft.model.site(self.site).id)

    def _one_actuator(self) -> str:
        """Two fingers with a servo each are tied together, as a gripper's own drive would do."""
        draft, model = self.draft, self.draft.model
        below = subtree(model, self.palm) & (model.body_weldid != self.palm)
        pulls = np.abs(forces(model, posed(model)))[:, model.actuator_outadr] > 1e-9
        own = below[model.dof_bodyid]
        found = np.flatnonzero(pulls[own].any(axis=0) & ~pulls[~own].any(axis=0)).tolist()
        joints = [driven_joint(model, each) for each in found]
        pair = len(found) == 2 and min(joints) >= 0 and model.jnt_limited[joints].all()
        if not (len(found) == 1 or (pair and len(limbs.branches(model, self.palm)) == 2)):
            names = ", ".join(actuator_name(model, each) for each in found)
            raise InputError(
                f"{draft.name}: a gripper needs one actuator that opens and shuts it, and below "
                f"{label(model, 'body', self.palm)} it has {names or 'none'}. "
                "Give the arm one, name another hand with --site, or use --kind push."
            )
        if pair:
            self._tie(found[1], *joints)
        if not draft.model.actuator(found[0]).name:
            spec = draft.edit("names for the parts that the task speaks of")
            spec.actuators[found[0]].name = draft.unused("actuator", "gripper")
        return str(draft.recompile().actuator(found[0]).name)

    def _tie(self, spare: int, leader: int, follower: int) -> None:
        draft, model, data = self.draft, self.draft.model, posed(self.draft.model)
        ways = []
        for joint in (leader, follower):
            body, jacobian = model.jnt_bodyid[joint], np.zeros((3, model.nv))
            mujoco.mj_jac(model, data, jacobian, None, limbs.far_end(model, data, body), body)
            ways.append(jacobian[:, model.jnt_dofadr[joint]])
        ends = (
            model.jnt_range[[leader, follower]]
            - model.qpos0[model.jnt_qposadr[[leader, follower]], None]
        )
        line = np.polyfit(ends[0], ends[1][:: -1 if ways[0] @ ways[1] > 0 else 1], 1)
        names = draft.named("joint", follower), draft.named("joint", leader)
        spec = draft.edit(f"the finger {names[0]} tied to {names[1]}, in place of its own actuator")
        tie = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=names[0], name2=names[1])
        tie.data[:5], tie.solref = [line[1], line[0], 0, 0, 0], [0.005, 1]
        spec.delete(spec.actuators[spare])
        for key in spec.keys:
            key.ctrl, key.act = [], []
        draft.recompile()

    def fit(self, width: float, widest: float) -> None:
        """Put the pinch where the fingers meet something so wide, and open them well past any."""
        fingers, self.width = self.fingers, width
        gap = min(max(2 * width, 1.4 * widest), fingers.gaps[-1])
        middle = fingers.at_gap(min(1.2 * width, gap))[1]
        self.move_pinch(middle - min(DEPTH * width, 0.3 * fingers.length) * fingers.approach)
        self.opened = fingers.gaps[-1]
        if fingers.gaps[-1] > 1.25 * gap:
            self.opened = gap
            self.opening = sorted(
                round(float(c), 4) for c in (fingers.controls[0], fingers.at_gap(gap)[0])
            )

    def move_pinch(self, place: Array) -> None:
        """To a place (3,) in the palm's frame."""
        self.pinch = place.round(4)
        self.draft.edit(f"the site {self.site}, between the fingers").site(
            self.site
        ).pos = self.pinch
        self.draft.recompile()
        self.look_again()

    @property
    def tips(self) -> float:
        """How far the fingers ever reach beyond the pinch."""
        return float(((self.fingers.middles - self.pinch) @ self.fingers.approach).max())

    def open_in(self, pose: Array) -> Array:
        """The pose, with the fingers open."""
        model, pose = self.draft.model, pose.copy()
        below = subtree(model, self.palm) & (model.body_weldid != self.palm)
        for entry in model.jnt_qposadr[limbs.simple_joints(model, below)]:
            pose[entry] = np.interp(self.opened, self.fingers.gaps, self.fingers.poses[:, entry])
        return pose

    def seeds(self) -> list[Array]:
        """Poses to search from: the maker's own first."""
        model, arm = self.draft.model, self.arm
        keys = [
            limbs.within_limits(model, model.key_qpos[key]) for key in self.draft.keyframes()[:1]
        ]
        seeds = [*keys]
        for pose in arm.easy_poses(3):
            seeds.append((keys or [arm.base])[0].copy())
            seeds[-1][arm.positions] = pose[arm.positions]
        if not seeds:
            raise arm.unsound()
        return [self.open_in(seed) for seed in seeds]

    def solve(
        self, pose: Array, place: Array, approach: Array, closing: Array, turned: bool = True
    ) -> Array | None:
        """A sound pose near `pose`, with the pinch at `place` and the fingers pointing so (3,).

        Unless `turned`, they need only point right, and may close in any direction.
        """
        arm, fingers, pose = self.arm, self.fingers, pose.copy()
        ours, theirs = (
            np.array([first, second, np.cross(first, second)])
            for first, second in ((fingers.approach, fingers.closing), (approach, closing))
        )
        weights = np.eye(3) - (0 if turned else 0.99) * np.outer(approach, approach)
        for _ in range(60):
            shift, present = (place - arm.place(pose)) / arm.reach, arm.data.xmat[self.palm]
            twist = weights @ twist_between(present, (theirs.T @ ours).ravel())[0]
            aligned = (theirs * (ours @ present.reshape(3, 3).T)).sum(axis=1)[: 1 + turned].min()
            if np.linalg.norm(shift) < 1e-3 and aligned > 0.998:
                arm.table = -np.inf
                return pose if arm.is_sound(pose) else None
            move, turn = arm.jacobians()
            rows, error = (
                np.vstack([move / arm.reach, 0.3 * weights @ turn]),
                np.append(shift, 0.3 * twist),
            )
            step = rows.T @ np.linalg.solve(rows @ rows.T + 3e-4 * np.eye(6), error)
            step *= 0.4 / max(np.abs(step).max(), 0.4)
            pose[arm.positions] = np.clip(pose[arm.positions] + step, *arm.hard)
        return None

    def action(self, workspace: Array, turns: bool) -> dict[str, Any]:
        """The table [action], for a `workspace` (2, 3)."""
        table: dict[str, Any] = {"mode": "hand", "site": self.site, "gripper": self.actuator}
        table |= {"opening": self.opening} if self.opening else {}
        table |= {"scale": rounded(STRIDE * self.width)} | ({"turn": TURN} if turns else {})
        table["joint_speed"] = JOINT_SPEED
        return table | {"workspace": workspace.T.round(3).tolist()}

    def fixes(self) -> Iterator[None]:
        """Each turn of it makes one more change that helps a gripper to hold on."""
        draft = self.draft
        yield
        options = draft.edit(
            "elliptic friction cones with impratio 10, so that a grip does not creep"
        ).option
        options.cone, options.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, max(options.impratio, 10)
        draft.recompile()
        yield
        spec = draft.edit("firmer contacts at its fingers, which sank into what they held")
        for geom in solid_geoms(draft.model, subtree(draft.model, self.palm)).tolist():
            described = next(each for each in spec.geoms if each.id == geom)
            described.solref = [max(0.005, 2.5 * draft.model.opt.timestep), 1]
            described.solimp[:3], described.priority = [0.98, 0.999, 0.001], described.priority + 1
            described.friction[0], described.condim = (
                max(described.friction[0], 1),
                max(described.condim, 3),
            )
        draft.recompile()
        yield
        if servo_gains(draft.model, draft.model.actuator(self.actuator).id):
            spec = draft.edit(f"ten times the gain for {self.actuator}, within its force limit")
            spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
            servo, compiled = spec.actuator(self.actuator), draft.model.actuator(self.actuator)
            servo.gainprm[0], servo.biasprm[:3] = (
                10 * compiled.gainprm[0],
                10 * compiled.biasprm[:3],
            )
            draft.recompile()
            yield
        self._add_pads()
        yield

    def _add_pads(self) -> None:
        """A mesh collides as its hull, whose sloping sides squeeze an object out."""
        draft, fingers, width = self.draft, self.fingers, self.width
        pose = [np.interp(width, fingers.gaps, column) for column in fingers.poses.T]
        model = draft.model
        data = posed(model, qpos=np.array(pose))
        axes = np.column_stack(
            [fingers.closing, np.cross(fingers.approach, fingers.closing), fingers.approach]
        )
        palm, half = data.xmat[self.palm].reshape(3, 3), np.array([0.05, 0.25, 0.3]) * width
        spec = draft.edit("flat pads on its fingertips, which collided as convex hulls")
        for side, body in zip((1, -1), fingers.tip_bodies, strict=True):
            centre = fingers.at_gap(width)[1] + axes @ [
                side * (width / 2 - half[0] / 2),
                0,
                -half[2],
            ]
            frame, turn = data.xmat[body].reshape(3, 3), np.zeros(4)
            mujoco.mju_mat2Quat(turn, (frame.T @ palm @ axes).ravel())
            place = (data.xpos[self.palm] + palm @ centre - data.xpos[body]) @ frame
            like = model.geom(int(solid_geoms(model, model.body_weldid == body)[0]))
            masks = {"contype": int(like.contype[0]), "conaffinity": int(like.conaffinity[0])}
            shape = {"type": mujoco.mjtGeom.mjGEOM_BOX, "pos": place, "quat": turn, "size": half}
            spec.bodies[body].add_geom(
                **shape, **masks, mass=0, condim=4, friction=[1.5, 0.02, 0], group=0
            )
        draft.recompile()


def write_action(draft: Draft, action: dict[str, Any]) -> None:
    reasons = {
        "mode": "actions move the hand",
        "opening": "the part of the gripper's range that is of use",
        "scale": f"metres, so {action['scale'] / PERIOD:.2g} m/s at most",
        "turn": "radians about the vertical",
        "joint_speed": "rad/s: the most that is asked of a joint",
        "workspace": "x, y and z: where the hand gets to, clear of all that is fixed",
    }
    draft.section("[action]")
    for key, value in action.items():
        draft.write(key, value, reasons.get(key, ""))


def _palm(draft: Draft, asked: str | None) -> int:
    """The arm's last jointed body. One jaw on its own looks like one more joint of the arm."""
    found = wrists(draft)
    if asked is not None or len(found) > 1:
        site = find_hand(draft, asked)[0]
        return int(draft.model.body_weldid[draft.model.site_bodyid[site]])
    model, wrist = draft.model, found[0]
    above = int(model.body_weldid[model.body_parentid[wrist]])
    if limbs.branches(model, wrist) or not above:
        return wrist
    data = posed(model)
    ends = [body_points(model, data, model.body_weldid == body) for body in (wrist, above)]
    if not all(map(len, ends)):
        return wrist
    jaw, palm = (np.linalg.norm(cloud - data.xpos[above], axis=1).max() for cloud in ends)
    return above if palm > 0.85 * jaw else wrist
