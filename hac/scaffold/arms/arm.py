"""An arm, as `hac new` finds it: its hand, its servos, and the poses that it can take."""

import copy
from collections import Counter

import mujoco
import numpy as np

from hac.arrays import Array
from hac.errors import InputError
from hac.mjcf import anatomy
from hac.mjcf.activations import Activations
from hac.mjcf.actuators import Controls, actuators_of, driven_joint
from hac.mjcf.anatomy import HINGE, SLIDE, hand_sites, joints_above, label, names, posed, subtree
from hac.robots.checks.limits import spell
from hac.robots.worlds.contacts import describe_geom
from hac.scaffold.draft import Draft
from hac.scaffold.importing import limbs, mending

GRIPPER_WORDS = ("grip", "finger", "jaw", "claw", "knuckle", "thumb")
FINGER_JOINTS = 5  # at most
RESPONSE = 25  # radians a second: the natural frequency of the servos that an arm is given
SAG = 0.03  # radians, or tenths of a metre: the most that they give way to gravity
MARKER = 0.03  # metres: a link that is no larger only marks a place
SENSOR_WORDS = ("cam", "optical", "imu", "sensor", "lidar")


def wrists(draft: Draft) -> list[int]:
    """The last body of each arm, before its fingers."""
    model, data = draft.model, posed(draft.model)

    def is_finger(body: int, before: float) -> bool:
        name = f"{model.body(body).name} {model.joint(model.body_jntadr[body]).name}".lower()
        alone = len(limbs.branches(model, model.body_weldid[model.body_parentid[body]])) == 1
        if alone:  # one moving jaw is known only by its name
            named = any(word in name for word in GRIPPER_WORDS)
            return named and not limbs.branches(model, body) and "tip" not in name
        deepest = max(len(joints_above(model, end)) for end in limbs.ends(model, body))
        short = deepest - len(joints_above(model, model.body_parentid[body])) <= FINGER_JOINTS
        return short and anatomy.span(model, data, subtree(model, body)) < 0.6 * before

    def descend(body: int) -> list[int]:
        length = limbs.chain_length(data, joints_above(model, body), data.xpos[body])
        slides = [j for j in joints_above(model, body) if model.jnt_type[j] == SLIDE]
        length += np.ptp(limbs.sweep(model, slides), axis=0).sum()
        below = [each for each in limbs.branches(model, body) if not is_finger(each, length)]
        return [wrist for each in below for wrist in descend(each)] if below else [body]

    robot = draft.robot
    return [end for first in limbs.branches(model, 0) if robot[first] for end in descend(first)]


def find_hand(draft: Draft, asked: str | None) -> tuple[int, str]:
    """The site that stands for the hand, which is added if need be, and why it is that one."""
    model, robot = draft.model, draft.robot
    if asked is not None:
        is_body = asked in names(model, "body") and asked not in names(model, "site")
        found = anatomy.find(model, "body" if is_body else "site", asked, f"{draft.name}: --site")
        if not robot[found if is_body else model.site_bodyid[found]]:
            raise InputError(f"{draft.name}: --site {asked} is not on a part that the robot moves.")
        return _add_site(draft, found) if is_body else (found, "as --site asked")
    ends = wrists(draft)
    if len(ends) > 1:
        sites = [site for wrist in ends for site in hand_sites(model, subtree(model, wrist))]
        choices = [model.site(site).name for site in sites]
        choices = choices or [label(model, "body", wrist) for wrist in ends]
        raise InputError(
            f"{draft.name} has {len(ends)} limbs that might be the arm. Name its hand with "
            f"--site, as a site or a body: {', '.join(choices)}."
        )
    if not (sites := hand_sites(model, model.body_weldid == ends[0])):
        return _add_site(draft, _tool_frame(model, ends[0]))
    data = posed(model)
    distances = np.linalg.norm(data.site_xpos[sites] - data.xpos[ends[0]], axis=1)
    return sites[distances.argmax()], "the site at the end of the arm"


def _is_frame(model: mujoco.MjModel, data: mujoco.MjData, body: int) -> bool:
    """Whether it is a fixed link with no size, of the kind that marks a tool in a URDF."""
    fixed = not model.body_jntnum[body]
    return fixed and anatomy.span(model, data, subtree(model, body)) < MARKER


def _tool_frame(model: mujoco.MjModel, wrist: int) -> int:
    """The frame fixed to the wrist that marks the tool, by its name or its place, or the wrist."""
    data = posed(model)
    links = subtree(model, wrist)
    frames = [body for body in np.flatnonzero(links).tolist() if _is_frame(model, data, body)]
    links[frames] = False
    frames = [
        body
        for body in frames
        if model.body_weldid[body] == wrist
        and not any(word in model.body(body).name.lower() for word in SENSOR_WORDS)
    ]
    anchor = data.xanchor[model.body_jntadr[wrist]]
    distances = np.linalg.norm(data.xpos - anchor, axis=1)
    length = np.linalg.norm(anatomy.outline(model, data, links) - anchor, axis=1).max()
    # A flange may be named as a tool and still have a gripper beyond it.
    named = anatomy.most_like_a_hand(
        model, "body", [f for f in frames if distances[f] > length / 2]
    )
    choices = named or [frame for frame in frames if distances[frame] > 0.9 * length]
    return max(reversed(choices), key=lambda frame: distances[frame], default=wrist)


def _add_site(draft: Draft, body: int) -> tuple[int, str]:
    model, name, link = draft.model, draft.unused("site", "hand"), label(draft.model, "body", body)
    data, where = posed(model), f"at the far end of {link}"
    place = data.xmat[body].reshape(3, 3).T @ (limbs.far_end(model, data, body) - data.xpos[body])
    if _is_frame(model, data, body):
        place, where = np.zeros(3), f"at {link}"
    elif not subtree(model, body)[model.geom_bodyid].any():
        where = f"in {link}, whose shape is unknown, so check its place"
    spec = draft.edit(f"the site {name}, {where}")
    spec.bodies[body].add_site(name=name, pos=place.round(4), size=[0.005] * 3, group=4)
    return draft.recompile().site(name).id, f"added {where}"


def give_servos(draft: Draft, site: int, throughout: bool) -> None:
    """With `throughout`, speed-controlled joints of the arm get them too."""
    model = draft.model
    chain = joints_above(model, model.site_bodyid[site])
    if joints := mending.needing_servos(draft, chain if throughout else []):
        inertia, weight = mending.loads(model, joints)
        unit = np.where(model.jnt_type[joints] == HINGE, 1, 0.1)
        # Any quicker, and the joints would need armature that the robot does not have.
        response = min(RESPONSE, 0.15 / min(model.opt.timestep, mending.LONGEST_TIMESTEP))
        stiffness = np.maximum(inertia * response**2, weight / (SAG * unit))
        stiffness = np.maximum(stiffness, 10 * model.jnt_stiffness[joints])  # to overcome a spring
        # A wrist carries little, but should not fold when the hand meets something.
        stiffness = np.maximum(stiffness, 0.1 * (stiffness * unit**2).max() / unit**2)
        mending.fit_servos(draft, joints, stiffness, inertia, lag=2 / RESPONSE)


class Kinematics:
    """Poses of the joints that move a site.

    Attributes:
        plain: whether each of those joints has its own actuator, so that any pose can be held.
        reach: how far the hand can get from the first joint, in metres.
    """

    def __init__(self, draft: Draft, site: int) -> None:
        self.model = model = draft.model
        self.site, self.body, self.robot = site, int(model.site_bodyid[site]), draft.robot
        chain, self.data = joints_above(model, self.body), mujoco.MjData(model)
        self.name, self.plain = draft.name, all(actuators_of(model, joint) for joint in chain)
        self.joints = [joint for joint in chain if model.jnt_type[joint] in (HINGE, SLIDE)]
        self.positions, self.dofs = model.jnt_qposadr[self.joints], model.jnt_dofadr[self.joints]
        self.low, self.high = limbs.sweep(model, self.joints)
        self.hard = limbs.limits(model, self.joints)
        self._keep_within_travel()
        self.efforts = np.array([mending.effort(model, joint) for joint in self.joints])
        self.base = limbs.within_limits(model, model.qpos0)
        self.base[self.positions] = self.base[self.positions].clip(*self.hard)
        self.poses = limbs.random_poses(model, self.joints, self.base, 600, (self.low, self.high))
        self.places = np.array([self.place(pose) for pose in self.poses])
        self.place(self.base)
        self.shoulder = self.data.xanchor[chain[0]].copy()
        if model.jnt_type[chain[0]] == SLIDE:
            self.shoulder = self.places.mean(axis=0)
        self.reach = float(np.linalg.norm(self.places - self.shoulder, axis=1).max())
        # One that is mounted at about z = 0 stands on a table, whether or not the model has it.
        standing = 0 <= self.shoulder[2] < 0.3 * self.reach < 0.6 * self.places[:, 2].max()
        self.table = 0.0 if standing else -np.inf
        self.axes = np.flatnonzero(np.ptp(self.places, axis=0) > 0.05 * self.reach + 1e-6)

    def _keep_within_travel(self) -> None:
        """Narrow the joints' ranges to where their servos can hold them."""
        model = self.model
        controls = Controls(model, -1, self.name) if model.nu else None
        for index, joint in enumerate(self.joints):
            if not (controls and (travel := controls.travel(model, joint))):
                continue
            (control, ends), whole = travel, (self.low[index], self.high[index])
            if not model.actuator_ctrllimited[control]:
                continue
            low, high = max(ends[0], whole[0]), min(ends[1], whole[1])
            gear = model.actuator_gear[controls.output[control], 0]
            if high - low < (0.25 * np.ptp(whole) if abs(gear) > 1 else 1e-6):
                per_unit, zero = controls.slope[control] * gear, controls.intercept[control]
                first, last = sorted(per_unit * end + zero for end in whole)
                raise InputError(
                    f"{self.name}: servo {controls.names[control]} can move joint "
                    f"{label(model, 'joint', joint)} only within {spell(ends)}, of its "
                    f"{spell(whole)}. A control is the joint's position times the gear, {gear:g}: "
                    f'give it ctrlrange="{first:.4g} {last:.4g}".'
                )
            self.low[index], self.high[index] = low, high
            self.hard[0][index] = max(ends[0], self.hard[0][index])
            self.hard[1][index] = min(ends[1], self.hard[1][index])

    def place(self, pose: Array) -> Array:
        """Where the hand is (3,). It leaves `data` in this pose."""
        self.data.qpos = pose
        mujoco.mj_fwdKinematics(self.model, self.data)
        return np.array(self.data.site_xpos[self.site])

    def jacobians(self) -> Array:
        """(2, 3, J) in the present pose: of the hand's place, and of its orientation."""
        both = np.zeros((2, 3, self.model.nv))
        mujoco.mj_jacSite(self.model, self.data, both[0], both[1], self.site)
        return both[..., self.dofs]

    def is_sound(self, pose: Array) -> bool:
        """Whether the arm touches nothing fixed, nor itself, and can bear its own weight."""
        touching, weight = self._strains(pose)
        if len(touching) or self.data.site_xpos[self.site, 2] < self.table - 0.01 * self.reach:
            return False
        return bool((weight <= 0.9 * self.efforts).all())

    def is_clear(self, pose: Array) -> bool:
        """Whether it is sound, and no loose object is in its way, as a start must be."""
        if not self.is_sound(pose):
            return False
        bodies = self.model.geom_bodyid[self.data.contact.geom[self.data.contact.dist < -1e-3]]
        return not (self.robot[bodies].sum(axis=1) == 1).any()

    def _strains(self, pose: Array) -> tuple[Array, Array]:
        """The pairs of geoms (n, 2) that should not touch and do, and each joint's load (J,)."""
        model, data = self.model, self.data
        data.qpos = pose
        mujoco.mj_fwdPosition(model, data)
        mujoco.mj_fwdVelocity(model, data)
        pairs = data.contact.geom[data.contact.dist < -1e-4]
        bodies = model.geom_bodyid[pairs]
        loose = (~self.robot & (model.body_treeid >= 0))[bodies].any(axis=1)
        fingers = subtree(model, model.body_weldid[self.body])[bodies].all(axis=1)
        weight = np.abs(data.qfrc_bias - data.qfrc_gravcomp - data.qfrc_spring)[self.dofs]
        return pairs[self.robot[bodies].any(axis=1) & ~loose & ~fingers], weight

    def unsound(self) -> InputError:
        """Why none of its poses is sound."""
        model, strains = self.model, [self._strains(pose) for pose in self.poses]
        if clear := [weight for pairs, weight in strains if not len(pairs)]:
            shares = np.array(clear) / np.maximum(self.efforts, 1e-12)
            lightest = shares.max(axis=1).argmin()
            if shares[lightest].max() <= 0.9:
                return InputError(f"{self.name}: its hand is always below z = 0. Raise its base.")
            index = shares[lightest].argmax()
            joint, unit = self.joints[index], mending.force_unit(model, self.joints[index])
            return InputError(
                f"{self.name}: joint {label(model, 'joint', joint)} needs about "
                f"{clear[lightest][index]:.3g} {unit} to bear the arm's weight, and has "
                f"{self.efforts[index]:.3g} {unit}. Raise its effort or its actuator's force "
                "limit well above that, or check the links' masses, which are in kg."
            )
        counts = Counter(pair for pairs, _ in strains for pair in set(map(tuple, pairs.tolist())))
        ((pair, count),) = counts.most_common(1)
        first, second = (describe_geom(model, geom) for geom in pair)
        return InputError(
            f"{self.name}: the arm touches something in every pose that was tried: {first} meets "
            f"{second} in {count / len(strains):.0%} of them. Move or shrink either."
        )

    def solve(
        self, pose: Array, target: Array, aim: tuple[Array, Array] | None = None
    ) -> Array | None:
        """A pose near `pose` with the hand at `target`, if one is found.

        `aim` is a direction in the site's frame, and one in the world's that it should follow.
        """
        pose = pose.copy()
        for attempt in range(60):
            error = (target - self.place(pose))[self.axes] / self.reach
            move, turn = self.jacobians()
            rows = move[self.axes] / self.reach
            if aim and attempt < 40:  # after that the place alone counts, if both cannot be had
                facing = self.data.site_xmat[self.site].reshape(3, 3) @ aim[0]
                error = np.append(error, 0.3 * (aim[1] - facing))
                rows = np.vstack([rows, 0.3 * np.cross(turn.T, facing).T])
            if np.linalg.norm(error) < 1e-3:
                return pose
            step = rows.T @ np.linalg.solve(rows @ rows.T + 1e-3 * np.eye(len(rows)), error)
            step *= 0.3 / max(np.abs(step).max(), 0.3)
            pose[self.positions] = np.clip(pose[self.positions] + step, *self.hard)
        return None

    def ease(self, pose: Array) -> float:
        """How freely the hand can move from a pose: far from singularities and from limits."""
        self.place(pose)
        angles, rows = pose[self.positions], self.jacobians()[0][self.axes] / self.reach
        room = np.minimum(angles - self.hard[0], self.hard[1] - angles) / (self.high - self.low)
        weakest = np.linalg.svd(rows, compute_uv=False)[-1] if rows.size else 1.0
        return float(weakest * min(room.min(), 0.2))

    def easy_poses(self, count: int, clear: bool = False) -> list[Array]:
        """Sound or `clear` poses, the easiest first. A hand above the base, at +x, is preferred."""
        offsets = (self.places - self.shoulder) / (self.reach or 1)
        favour = 2 + offsets[:, 0] - np.abs(offsets[:, 1]) - np.abs(offsets[:, 2] - 0.2)
        upright = 1 - 0.3 * np.abs(self.poses[:, self.positions]).mean(axis=1) / np.pi
        scores = favour * upright * [self.ease(pose) for pose in self.poses]
        sound = filter(self.is_clear if clear else self.is_sound, self.poses[np.argsort(-scores)])
        return [pose for _, pose in zip(range(count), sound, strict=False)]


def closed_fingers(arm: Kinematics, pose: Array) -> tuple[Array, Array]:
    """The fingers' entries of qpos, and their values when shut. A linkage must be simulated."""
    model, palm = copy.copy(arm.model), arm.model.body_weldid[arm.body]
    below = subtree(model, palm) & (model.body_weldid != palm)
    entries = model.jnt_qposadr[limbs.simple_joints(model, below)]
    if not len(entries):
        return entries, pose[entries]
    model.opt.gravity[:] = 0
    controls, tips, trials = Controls(model, -1, ""), limbs.ends(model, palm), []
    driven = [driven_joint(model, actuator) for actuator in controls.actuator]
    for end in (controls.low, controls.high):
        data = posed(model, qpos=pose)
        data.ctrl = np.where(
            np.isin(driven, arm.joints), controls.holding(data.actuator_length), end
        )
        Activations(model).begin(data)
        mujoco.mj_step(model, data, round(1 / model.opt.timestep))
        places = np.array([limbs.far_end(model, data, tip) for tip in tips])
        # One jaw closes on the hand's site, and several on each other.
        middle = places.mean(axis=0) if len(tips) > 1 else data.site_xpos[arm.site]
        trials.append((np.linalg.norm(places - middle), data.qpos[entries].round(3)))
    return entries, min(trials, key=lambda trial: trial[0])[1]
