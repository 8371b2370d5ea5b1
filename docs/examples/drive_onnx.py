"""Drives a robot in plain MuJoCo from an exported graph alone, with neither hac nor torch.

    python drive_onnx.py POLICY.onnx MODEL.xml GOAL...

It builds the state from the names in the policy's description, and stops at any that it cannot
work out. For a hand, a planner or a task's own Python, export a bundle: that does all of it.
"""

import json
import sys

import mujoco
import numpy as np
import onnxruntime

BUNDLE = "`hac export RUN --out FOLDER` gives a whole controller, and the scene as scene.xml."
MOTIONS = ("forward", "sideways", "climbing")


def of_a_frame(model, data, kind, name, quantity):
    """A body's or a site's place, attitude or motion."""
    part = getattr(data, kind)(int(name[1:]) if name.startswith("#") else name)
    axes, motion = part.xmat.reshape(3, 3), np.zeros(6)
    frame = mujoco.mjtObj.mjOBJ_XBODY if kind == "body" else mujoco.mjtObj.mjOBJ_SITE
    mujoco.mj_objectVelocity(model, data, frame, part.id, motion, 0)
    yaw = np.arctan2(axes[1, 0], axes[0, 0])
    level = (motion[3] + 1j * motion[4]) * np.exp(-1j * yaw)
    known = {"yaw": yaw, "tilt": np.arccos(axes[2, 2].clip(-1, 1)), "turning": motion[2]}
    known |= zip(MOTIONS, (level.real, level.imag, motion[5]), strict=True)
    for prefix, vector in (("", part.xpos), ("gravity.", -axes[2]), ("gyro.", motion[:3] @ axes)):
        known |= zip((prefix + axis for axis in "xyz"), vector, strict=True)
    return known[quantity]


def measure(name, model, data, about, past):
    """One entry of the state, by its name. `past` holds the actions so far."""
    kind, _, rest = name.removeprefix("waypoint.").partition(".")
    part, _, quantity = rest.rpartition(".")
    if kind == "feet":  # only training reads these
        return 0.0
    if kind == "clock":
        return {"sin": np.sin, "cos": np.cos}[rest](about["clock"] * len(past))
    if kind == "target":
        return data.ctrl[about["controls"].index(rest)]
    if kind == "act":
        return data.act[[each for each in about["state"] if each.startswith("act.")].index(name)]
    if kind == "delayed":
        age, _, action = rest.partition(".")
        return past[-int(age)][action] if int(age) <= len(past) else 0.0
    if kind == "sensor":
        return data.sensor(part).data[int(quantity)]
    if kind in ("body", "site"):
        if part.endswith((".gravity", ".gyro")):
            part, _, vector = part.rpartition(".")
            quantity = f"{vector}.{quantity}"
        return of_a_frame(model, data, kind, part, quantity)
    if kind != "joint":
        raise KeyError(name)
    index = 0
    if quantity.isdecimal():  # a free joint or a ball has several numbers
        index, (part, _, quantity) = int(quantity), part.rpartition(".")
    joint = data.joint(int(part[1:]) if part.startswith("#") else part)
    return (joint.qpos if quantity == "pos" else joint.qvel)[index]


def read(names, model, *sources):
    values = []
    for name in names:
        try:
            values.append(float(measure(name, model, *sources)))
        except (KeyError, IndexError, ValueError):
            sys.exit(f"This script cannot work out {name} from this model. {BUNDLE}")
    return values


def require_fit(model, about):
    """`hac new` may have turned motors into servos, and their ranges show it."""
    if about["action_mode"] == "hand":
        sys.exit(f"This policy moves a hand, which takes inverse kinematics. {BUNDLE}")
    direct = np.transpose([about["action_low"], about["action_high"]])
    ranges, limited = np.array(about.get("control_ranges", direct)), model.actuator_ctrllimited > 0
    if len(ranges) != model.nu or not np.allclose(
        ranges[limited], model.actuator_ctrlrange[limited], atol=1e-3
    ):
        sys.exit(f"This model's actuators are not those that the policy was trained with. {BUNDLE}")


def drive(policy_file, model_file, goal, seconds=8.0):
    """Returns what is achieved at the end."""
    policy = onnxruntime.InferenceSession(policy_file)
    about = json.loads(policy.get_modelmeta().custom_metadata_map["description"])
    model = mujoco.MjModel.from_xml_path(model_file)
    data = mujoco.MjData(model)
    require_fit(model, about)
    if len(goal) != len(about["goal"]):
        sys.exit(f"The goal is {len(about['goal'])} numbers: {', '.join(about['goal'])}.")
    if model.nkey:  # the one that it was trained from
        offsets = np.linalg.norm(model.key_ctrl - about["starting_controls"], axis=1)
        mujoco.mj_resetDataKeyframe(model, data, int(offsets.argmin()))
    data.ctrl[:] = about["starting_controls"]
    filtered = np.isin(model.actuator_dyntype, [2, 3])  # these start where they are told to be
    data.act[model.actuator_actadr[filtered]] = data.ctrl[filtered]
    memory, past = np.zeros(policy.get_inputs()[2].shape, np.float32), []
    while data.time < seconds:
        mujoco.mj_forward(model, data)
        state = read(about["state"], model, data, about, past)
        inputs = {"state": np.float32(state), "goal": np.float32(goal), "memory": memory}
        action, memory = policy.run(["action", "next_memory"], inputs)
        past.append(dict(zip(about["action"], action, strict=True)))
        if about["action_mode"] == "direct":
            data.ctrl[:] = action
        else:
            moving = [f"target.{name}" in about["state"] for name in about["controls"]]
            origin = np.where(moving, data.ctrl, about["starting_controls"])
            low, high = np.transpose(about["control_ranges"])
            data.ctrl[:] = (origin + about["action_scale"] * action).clip(low, high)
        mujoco.mj_step(model, data, round(about["control_period"] / model.opt.timestep))
    return read(about["goal"], model, data, about, past)


if __name__ == "__main__":
    print("reached", np.round(drive(*sys.argv[1:3], [float(word) for word in sys.argv[3:]]), 3))
