"""Build a tower of three blocks with a six-joint arm and its gripper, and let go."""

import hac

BLOCKS = ["block1", "block2", "block3"]
TABLE = {"x": [0.271, 0.449], "y": [-0.153, 0.153]}

task = hac.MujocoTask(
    version=2,
    model="arm_tower.xml",
    keyframe="ready",
    substeps=20,
    max_steps=280,
    action={
        "mode": "hand",
        "site": "pinch",
        "gripper": "grip",
        "scale": 0.022,
        "turn": 0.2,
        "workspace": [[0.226, 0.494], [-0.198, 0.198], [0.016, 0.198]],
    },
    boxes=[
        {"name": name, "size": [0.018] * 3, "pos": [0.3, 0.1 * index - 0.1, 0.018], "mass": 0.023}
        for index, name in enumerate(BLOCKS)
    ],
    start={
        f"body.{name}.{part}": ends
        for name in BLOCKS
        for part, ends in (TABLE | {"yaw": [-3.14, 3.14]}).items()
    },
    goal={"body.block1.x": TABLE["x"], "body.block1.y": TABLE["y"], "radius": 0.018},
    on={"block2": "block1", "block3": "block2"},
    released=True,
    hold=10,
    settings={"hac": {"steps": 100_000}},
)
