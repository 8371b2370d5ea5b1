"""An arm with a gripper: where its fingers meet, poses for them, and fixes for a weak grip."""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf.actuators import ON_BODY, actuator_name, driven_joint, forces, servo_gains
from hac.mjcf.anatomy import label, posed, simple_joints, subtree
from hac.mjcf.fingers import Fingers
from hac.mjcf.shapes import BOX, Geom, solid_geoms
from hac.robots.task import MujocoTask
from hac.scaffold.arms.arm import SCALE_REASON, Kinematics, ready_arm
from hac.scaffold.arms.hands import find_palm, finger_actuators
from hac.scaffold.arms.script import Script
from hac.scaffold.draft import Draft, rounded
from hac.scaffold.importing import limbs, mending

PERIOD = 0.08  # seconds for each action
STRIDE, TURN = 0.6, 0.2  # the most that an action does, in objects' widths and in radians
JOINT_SPEED = 3  # rad/s
DEPTH = 0.3  # of the pinch behind the fingertips, in objects' widths
PINCH = "between the fingers"


class Gripping:
    """Attributes:
    site: the name of the pinch, a new site between the fingers.
    width: of the things to be gripped, in metres.
    linked: whether its fingers are linkages, which swing in and may fling what they hit.
    opening: the part of the actuator's range to use, if the rest would swing a jaw aside.
    """

    def __init__(self, draft: Draft, asked: str | None) -> None:
        self.draft, self.palm = draft, find_palm(draft, asked)
        self.site = draft.add_site("pinch", self.palm, limbs.own_end(draft.model, self.palm), PINCH)
        own = simple_joints(draft.model, limbs.beyond(draft.model, self.palm))
        self.linked = len(own) > 4
        if not any(map(draft.may_drive, own)):  # a gripper often has a driver of its own
            draft.commanded |= {draft.model.joint(joint).name for joint in own}
        self.arm = ready_arm(draft, self.site, steered=True)
        actuator = self._one_actuator()
        self.actuator = draft.named("actuator", actuator)
        self.fingers = Fingers(draft.model, self.palm, actuator, draft.name)
        self.width = rounded(min(0.5 * self.fingers.span, 0.055 * self.arm.reach))
        self.opening: Any = None

    def _one_actuator(self) -> int:
        """Two fingers with a servo each are tied together, as a gripper's own drive would do."""
        draft, model = self.draft, self.draft.model
        found = finger_actuators(model, self.palm)
        joints = [driven_joint(model, each) for each in found]
        pair = len(found) == 2 and min(joints) >= 0 and model.jnt_limited[joints].all()
        if not (len(found) == 1 or (pair and len(limbs.branches(model, self.palm)) == 2)):
            for cup in np.flatnonzero(model.actuator_trntype == ON_BODY).tolist():
                raise InputError(
                    f"{draft.name}: {actuator_name(model, cup)} holds things by adhesion, as a "
                    "suction cup or a magnet does, and hac grips only with two fingers. Give the "
                    "arm such a gripper, or use --kind push."
                )
            names = ", ".join(actuator_name(model, each) for each in found)
            raise InputError(
                f"{draft.name}: a gripper needs one actuator that opens and shuts it, and below "
                f"{label(model, 'body', self.palm)} it has {names or 'none'}. "
                "Give the arm one, name another hand with --site, or use --kind push."
            )
        if pair:
            self._tie(found[1], joints)
        return found[0]

    def _tie(self, spare: int, joints: list[int]) -> None:
        draft, model, data = self.draft, self.draft.model, posed(self.draft.model)
        ways = []
        for joint in joints:
            body, jacobian = model.jnt_bodyid[joint], np.zeros((3, model.nv))
            mujoco.mj_jac(model, data, jacobian, None, limbs.far_end(model, data, body), body)
            ways.append(jacobian[:, model.jnt_dofadr[joint]])
        ends = model.jnt_range[joints] - model.qpos0[model.jnt_qposadr[joints], None]
        slope, offset = np.polyfit(ends[0], ends[1][:: -1 if ways[0] @ ways[1] > 0 else 1], 1)
        leader, follower = (draft.named("joint", joint) for joint in joints)
        change = f"the finger {follower} tied to {leader}, in place of its own actuator"
        with draft.editing(change) as spec:
            tie = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=follower, name2=leader)
            tie.data[:5], tie.solref = [offset, slope, 0, 0, 0], [0.005, 1]
            mending.delete_actuators(spec, [spare])

    def fit(self, widths: list[float]) -> None:
        """Put the pinch where the fingers meet things so wide, and open them well past any."""
        fingers, self.width = self.fingers, float(np.mean(widths))
        wanted = (1.65 if self.linked else 2) * self.width
        gap = min(max(wanted, 1.4 * max(widths)), fingers.gaps[-1])
        middle = fingers.at_gap(min(1.2 * self.width, gap))[1]
        depth = min(DEPTH * self.width, 0.3 * fingers.length)
        pinch = (middle - depth * fingers.approach).round(4)
        with self.draft.editing(f"the site {self.site}, {PINCH}") as spec:
            spec.site(self.site).pos = pinch
        self.tips = float(((fingers.middles - pinch) @ fingers.approach).max())  # beyond the pinch
        self.opened, self.widest = fingers.gaps[-1], max(widths)
        if fingers.gaps[-1] > (1.1 if self.linked else 1.25) * gap:
            ends = np.round([fingers.controls[0], fingers.at_gap(gap)[0]], 4)
            self.opened, self.opening = gap, sorted(ends.tolist())

    def seeds(self) -> Array:
        """Poses (n, nq) with open fingers to search from, in the scene as it now is."""
        self.arm = arm = Kinematics(self.draft)
        seeds, arm.table = arm.starts(self.draft.key, 3), -np.inf
        moved = limbs.entries(arm.model, limbs.beyond(arm.model, self.palm))
        seeds[:, moved] = self.fingers.pose_at(self.opened)[moved]
        return seeds

    def solve(
        self, pose: Array, place: Array, approach: Array, closing: Array | None = None
    ) -> Array | None:
        """A sound pose near `pose`, with the pinch at `place` and the fingers pointing so (3,).

        With no `closing`, they may close in any direction.
        """
        aims = [(self.fingers.approach, approach)]
        aims += [] if closing is None else [(self.fingers.closing, closing)]
        found = self.arm.solve(pose, place, aims)
        return found if found is not None and self.arm.is_sound(found) else None

    def point(self, seeds: Array, place: Array, approach: Array) -> Array | None:
        """As `solve`, from the first seed that leads there."""
        found = (self.solve(seed, place, approach) for seed in seeds)
        return next((pose for pose in found if pose is not None), None)

    def closing(self, pose: Array) -> Array:
        """The direction (3,) in which the fingers close, in a pose (nq,)."""
        self.arm.place(pose)
        return np.asarray(self.arm.frame @ self.fingers.closing)

    def action(self, workspace: Array, turns: bool) -> dict[str, Any]:
        """The table [action], for a `workspace` (2, 3)."""
        table: dict[str, Any] = {"mode": "hand", "site": self.site, "gripper": self.actuator}
        table |= {"opening": self.opening} if self.opening else {}
        table |= {"scale": rounded(STRIDE * self.width)} | ({"turn": TURN} if turns else {})
        table["joint_speed"] = min(JOINT_SPEED, self.arm.top_speed)
        return table | {"workspace": workspace.T.round(3).tolist()}

    def write_action(self, pose: Array, why: str, seconds: float, action: dict[str, Any]) -> None:
        """With the pose in which an episode starts, and how long it lasts."""
        draft = self.draft
        draft.write_pace(mending.add_keyframe(draft, pose, "ready"), why, PERIOD, seconds)
        reasons = {
            "mode": "actions move the hand",
            "opening": "the part of the gripper's range that is of use",
            "scale": SCALE_REASON,
            "turn": "and radians about the vertical",
            "joint_speed": "rad/s: the arm slows where a joint would have to average more",
            "workspace": "x, y and z: where its target is kept",
            "base": "actions drive this too, and the workspace goes with it",
            "drive": "its top speeds, in m/s and rad/s",
        }
        draft.section("action")
        for key, value in action.items():
            draft.write(key, value, reasons.get(key, ""))

    def script(self, count: int, pose: Array, goal: dict[str, Any], **tables: Any) -> Script:
        """Worlds of the model as it now is, which start in a pose (nq,) and never end."""
        draft, spec = self.draft, self.draft.spec.copy()
        tables["keyframe"] = spec.add_key(name=draft.unused("key", "trial"), qpos=pose).name
        tables |= {"substeps": draft.substeps(PERIOD), "max_steps": 1000, "version": 2}
        task = MujocoTask(name=draft.name, model=spec, goal=goal | {"radius": 1e-6}, **tables)
        return Script(task.laid_out(), count)

    def fixes(self) -> Iterator[None]:
        """Each turn of it makes one more change that helps a gripper to hold on."""
        draft, model = self.draft, self.draft.model
        firm = [max(0.005, 2.5 * model.opt.timestep), 1]
        yield
        change = "elliptic friction cones with impratio 10, so that a grip does not creep"
        with draft.editing(change) as spec:
            spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
            spec.option.impratio = max(spec.option.impratio, 10)
        yield
        with draft.editing("firmer contacts at its fingers, so that they sink in less") as spec:
            ours = solid_geoms(model, subtree(model, self.palm))
            for geom in (each for each in spec.geoms if each.id in ours):
                geom.solref = firm
                geom.solimp[:3], geom.priority = [0.98, 0.999, 0.001], geom.priority + 1
                geom.friction[0], geom.condim = max(geom.friction[0], 1), max(geom.condim, 3)
        yield
        self._stiffen("ten", damping=10)
        self._stiffen_ties(firm)  # at once, or its fingers chatter and fling what they let go of
        yield
        with draft.editing("impratio 100 in place of that, since its grip still crept") as spec:
            spec.option.impratio = max(spec.option.impratio, 100)
        yield
        with draft.editing("friction against twisting at its fingers, as soft pads have") as spec:
            for geom in (each for each in spec.geoms if each.id in ours):
                geom.friction[1], geom.condim = max(geom.friction[1], 0.02), max(geom.condim, 4)
        yield
        if Geom.mjGEOM_MESH in map(Geom, model.geom_type[ours]):
            change = "flat pads on its fingertips, since a mesh collides as its hull"
            with draft.editing(change) as spec:
                self._add_pads(spec)
            yield
        if model.actuator(self.actuator).forcelimited:  # at which more damping would chatter
            self._stiffen("another ten", damping=1)
            yield

    def _stiffen_ties(self, solref: list[float]) -> None:
        """MuJoCo's default tie gives way to a grip, and the more so the lighter the fingers."""
        model, actuator = self.draft.model, self.draft.model.actuator(self.actuator).id
        joints = simple_joints(model, limbs.beyond(model, self.palm))
        ties = [tie for joint, tie in limbs.followers(model).items() if joint in joints]
        if (model.eq_solimp[ties, 0] >= 0.95).all() and (model.eq_solref[ties, 0] <= 0.01).all():
            return
        gear = np.abs(forces(model, posed(model))[:, model.actuator_outadr[actuator]]).max()
        kp = -model.actuator_biasprm[actuator, 1] * gear**2
        with self.draft.editing("a stiffer tie between its fingers, so that both press") as spec:
            for tie in (spec.equalities[index] for index in ties):
                tie.solref, tie.solimp[:3] = solref, [0.999, 0.9999, 0.001]
            for joint in joints:
                added = mending.rotor(model, joint, kp / 4, model.opt.timestep)
                spec.joints[joint].armature += added

    def _stiffen(self, times: str, damping: float) -> None:
        model = self.draft.model
        if servo_gains(model, (own := model.actuator(self.actuator)).id):
            change = f"{times} times the gain for {self.actuator}, within its force limit"
            with self.draft.editing(change) as spec:
                spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
                servo = spec.actuator(self.actuator)
                servo.gainprm[0] = 10 * own.gainprm[0]
                servo.biasprm[:3] = own.biasprm[:3] * [10, 10, damping]

    def _add_pads(self, spec: mujoco.MjSpec) -> None:
        """A mesh collides as its hull, whose sloping sides squeeze an object out."""
        model, fingers, width = self.draft.model, self.fingers, self.width
        data = posed(model, qpos=fingers.pose_at(width))
        across = np.cross(fingers.approach, fingers.closing)
        axes = np.column_stack([fingers.closing, across, fingers.approach])
        palm, half = data.xmat[self.palm].reshape(3, 3), np.array([0.05, 0.25, 0.3]) * width
        proud = np.clip((0.92 * fingers.span - self.widest) / 3, 0, 1.5 * half[0])  # of each face
        for side, body in zip((1, -1), fingers.tip_bodies, strict=True):
            offset = [side * (width / 2 + half[0] - proud), 0, -half[2]]
            centre, frame = fingers.at_gap(width)[1] + axes @ offset, data.xmat[body].reshape(3, 3)
            like = solid_geoms(model, model.body_weldid == body)[0]
            pad = spec.bodies[body].add_geom(type=BOX, size=half, mass=0)
            pad.pos = (data.xpos[self.palm] + palm @ centre - data.xpos[body]) @ frame
            mujoco.mju_mat2Quat(pad.quat, (frame.T @ palm @ axes).ravel())
            pad.contype, pad.conaffinity = model.geom_contype[like], model.geom_conaffinity[like]
            pad.condim, pad.friction, pad.group = 4, [1.5, 0.02, 0], 0
