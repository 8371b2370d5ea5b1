"""Drives a robot in plain MuJoCo from an exported policy alone, with neither hac nor torch.

    python drive_onnx.py POLICY.onnx MODEL.xml GOAL...

It knows joints, the places of bodies and sites, and every action mode but `hand`.
"""

import json
import sys

import mujoco
import numpy as np
import onnxruntime


def measure(name, data, past):
    """One entry of the state, by the name that the policy's description gives it."""
    kind, _, rest = name.partition(".")
    if kind == "target":
        return data.actuator(rest).ctrl[0]
    if kind == "delayed":
        age, _, action = rest.partition(".")
        return past[-int(age)][action] if int(age) <= len(past) else 0.0
    if kind == "waypoint":
        return measure(rest, data, past)
    part, _, quantity = rest.rpartition(".")
    if kind in ("body", "site"):
        return getattr(data, kind)(part).xpos["xyz".index(quantity)]
    index = 0
    if quantity.isdecimal():  # a free joint or a ball has several numbers
        index, (part, _, quantity) = int(quantity), part.rpartition(".")
    joint = data.joint(int(part[1:]) if part.startswith("#") else part)
    return (joint.qpos if quantity == "pos" else joint.qvel)[index]


def drive(policy_file, model_file, goal, seconds=8.0):
    """Returns what is achieved at the end."""
    policy = onnxruntime.InferenceSession(policy_file)
    about = json.loads(policy.get_modelmeta().custom_metadata_map["description"])
    model = mujoco.MjModel.from_xml_path(model_file)
    data = mujoco.MjData(model)
    if model.nkey:  # the one that it was trained from
        offsets = np.linalg.norm(model.key_ctrl - about["starting_controls"], axis=1)
        mujoco.mj_resetDataKeyframe(model, data, int(offsets.argmin()))
    data.ctrl[:] = about["starting_controls"]
    memory = np.zeros(policy.get_inputs()[2].shape, np.float32)
    past = []  # its actions so far
    while data.time < seconds:
        mujoco.mj_forward(model, data)
        state = [measure(name, data, past) for name in about["state"]]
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
    return [float(measure(name, data, past)) for name in about["goal"]]


if __name__ == "__main__":
    print("reached", np.round(drive(*sys.argv[1:3], [float(word) for word in sys.argv[3:]]), 3))
