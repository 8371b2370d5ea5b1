"""A bundle's "What to send": a driver that is built from its figures moves as MuJoCo does."""

import re

import mujoco
import numpy as np
import pytest

from hac.deploy.sending import meanings

MODEL = """<mujoco><option timestep="0.0002" gravity="0 0 0"/><worldbody>
<body><joint name="hinge"/><geom size="0.3"/>
  <body pos="1 0 0"><joint name="other"/><geom size="0.3"/></body></body>
<body pos="3 0 0"><joint name="slide" type="slide"/><geom size="0.1"/></body>
<body pos="5 0 0"><joint name="ball" type="ball"/><geom size="0.3"/></body>
<body pos="7 0 0"><freejoint/><geom size="0.2"/><site name="rotor" pos="0.1 0 0"/></body>
</worldbody><tendon><fixed name="pair"><joint joint="hinge" coef="1"/>
<joint joint="other" coef="-0.5"/></fixed></tendon><actuator>{}</actuator></mujoco>"""
NUMBER = r"[-+]?[\d.]+(?:e[-+]\d+)?"


def asked(unit, control):
    scale, offset = re.match(rf"(?:× ({NUMBER}) )?(?:({NUMBER}) )?", unit).groups()
    return float(scale or 1) * control + float(offset or 0)


class Driver:
    """What a reader of the README would write for one joint or tendon."""

    def __init__(self, rows, controls):
        self.rows, self.controls, self.target, self.integral = rows, controls, 0.0, 0.0

    def effort(self, position, speed, step):
        gains, details = self.rows[0].gains or {"kp": 0, "kv": 0}, self.rows[0].details
        effort = -gains["kv"] * speed
        for row, control in zip(self.rows, self.controls, strict=True):
            value = asked(row.unit, control)
            if "added up" in row.unit:
                self.target += value * step
            elif "position" in row.unit:
                change = (value - self.target) * step / details.get("lag", step)
                most = details.get("slew", np.inf) * step
                self.target += np.clip(change, -most, most)
            else:
                effort += value * (gains["kv"] if "speed" in row.unit else 1)
        most, error = details.get("most_integral", np.inf), self.target - position
        self.integral = np.clip(self.integral + error * step, -most, most)
        effort += gains["kp"] * error + details.get("ki", 0) * self.integral
        return np.clip(effort, details.get("least", -np.inf), details.get("most", np.inf))


@pytest.mark.parametrize(
    ("actuator", "unit"),
    [
        ('motor joint="hinge" gear="-3"', "× -3 N m"),
        ('motor joint="slide" gear="-2" forcerange="-1 0.5"', "× -2 N"),
        ('position joint="hinge" gear="4" kp="30" kv="2"', "× 0.25 rad, a position target"),
        ('position joint="slide" gear="-2" kp="30" timeconst="0.1"', "× -0.5 m, a position"),
        ('velocity joint="hinge" gear="-2" kv="9"', "× -0.5 rad/s, a speed target"),
        ('intvelocity joint="hinge" gear="2" kp="90" actrange="-9 9"', "× 0.5 rad/s, added up"),
        ('position tendon="pair" gear="2" kp="300" kv="9"', "× 0.5 rad, a position target"),
        ('motor tendon="pair" gear="-2"', "× -2 N m"),
        (
            'general joint="hinge" gainprm="8" biastype="affine" biasprm="4 -40 -3"',
            "× 0.2 +0.1 rad",
        ),
        ('general joint="slide" gear="2" biastype="affine" biasprm="3"', "× 2 +6 N"),
        ('pid joint="hinge" gear="2" kp="50" kv="3" input="pos vel ff"', "× 0.5 rad, a position"),
        (
            'pid joint="hinge" gear="-2" kp="50" kv="3" ki="900" imax="0.02" slewmax="5"',
            "× -0.5 rad",
        ),
        (
            'dcmotor joint="hinge" gear="2" motorconst="0.5" resistance="3" input="pos vel" '
            'controller="20 900 7 5 0.02"',
            "× 0.5 rad, a position target",
        ),
    ],
)
def test_a_driver_made_from_the_figures_moves_as_the_actuator_does(actuator, unit):
    model = mujoco.MjModel.from_xml_string(MODEL.format(f"<{actuator}/>"))
    bare, rows = mujoco.MjModel.from_xml_string(MODEL.format("")), meanings(model)
    theirs, ours = mujoco.MjData(model), mujoco.MjData(bare)
    theirs.ctrl = [0.7, -0.4, 3][: model.nu]
    arms = np.zeros(model.nv)
    arms[:3] = {"joint.hinge": [1, 0, 0], "joint.slide": [0, 0, 1], "tendon.pair": [1, -0.5, 0]}[
        rows[0].part
    ]
    driver = Driver(rows, theirs.ctrl)
    for _ in range(1500):
        effort = driver.effort(arms[:3] @ ours.qpos[:3], arms @ ours.qvel, model.opt.timestep)
        ours.qfrc_applied = arms * effort
        mujoco.mj_step(model, theirs), mujoco.mj_step(bare, ours)
    assert rows[0].unit.startswith(unit) and np.abs(theirs.qpos[:3]).max() > 5e-4
    np.testing.assert_allclose(ours.qpos, theirs.qpos, rtol=0.01, atol=1e-6)


@pytest.mark.parametrize(
    ("actuator", "unit", "forces"),
    [
        ('joint="ball" gear="0 -2 0"', "× 2 N m about (0, -1, 0) of its own frame", {4: -2}),
        (
            'site="rotor" gear="0 0 2 0 0 -0.1"',
            "× 2 N along (0, 0, 1) of its own frame, and × (0, 0, -0.1) N m",
            {8: 2, 10: -0.2, 11: -0.1},
        ),
    ],
)
def test_a_motor_on_a_ball_or_a_site_has_a_direction(actuator, unit, forces):
    model = mujoco.MjModel.from_xml_string(MODEL.format(f"<motor {actuator}/>"))
    data = mujoco.MjData(model)
    data.ctrl = 1
    mujoco.mj_forward(model, data)
    assert [each.unit for each in meanings(model)] == [unit]
    assert data.qfrc_actuator == pytest.approx([forces.get(n, 0) for n in range(model.nv)])
