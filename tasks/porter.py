"""Fetch a block from one table, and carry it round a wall to another, on two wheels."""

import hac

task = hac.MujocoTask(
    version=2,
    model="porter.xml",
    keyframe="home",
    substeps=20,
    max_steps=600,
    action={
        "mode": "hand",
        "site": "grasp",
        "gripper": "grip",
        "scale": 0.022,
        "turn": 0.2,
        "joint_speed": 3,
        "workspace": [[0.167, 0.588], [-0.126, 0.126], [0.216, 0.398]],
        "base": "chassis",
        "drive": [0.6, 2.0],
    },
    boxes=[
        {"name": "near_table", "size": [0.2, 0.2, 0.1], "pos": [0.9, 0, 0.1]},
        {"name": "far_table", "size": [0.2, 0.2, 0.1], "pos": [0.9, 2, 0.1]},
        {"name": "wall", "size": [0.6, 0.03, 0.2], "pos": [0.8, 1, 0.2]},
        {"name": "block", "size": [0.018] * 3, "pos": [0.8, 0, 0.218], "mass": 0.023},
    ],
    start={
        "body.chassis.x": [-0.1, 0.1],
        "body.chassis.y": [-0.1, 0.1],
        "body.chassis.yaw": [-3.14, 3.14],
        "body.block.x": [0.78, 0.88],
        "body.block.y": [-0.12, 0.12],
        "body.block.yaw": [-3.14, 3.14],
    },
    goal={"body.block.x": [0.78, 0.88], "body.block.y": [1.88, 2.12], "radius": 0.018},
    released=True,
    hold=10,
    settings={"hac": {"steps": 50_000}},
)
