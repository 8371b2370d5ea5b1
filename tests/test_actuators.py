"""Actuators of every kind that MuJoCo has: how they start, and what `hac new` makes of them."""

import mujoco
import numpy as np
import pytest

import hac

PENDULUM = """<mujoco><compiler angle="radian"/>
<option gravity="0 0 0" timestep="0.004" integrator="implicitfast"/><worldbody><body>
<joint name="swing" range="-2 2" damping="0.3" armature="0.02"/><geom size="0.05"/></body>
</worldbody><actuator>{}</actuator><keyframe><key name="home" qpos="1.2" {}/></keyframe></mujoco>"""


def pendulum(actuator, key="", **more):
    return hac.MujocoTask(
        model=mujoco.MjModel.from_xml_string(PENDULUM.format(actuator, key)),
        keyframe="home",
        substeps=5,
        max_steps=50,
        achieve=lambda batch: batch.qpos,
        goal=hac.GoalSpace(low=[-1], high=[0], threshold=[0.05]),
        **more,
    )


@pytest.mark.parametrize(
    "actuator",
    [
        '<position joint="swing" kp="50" delay="0.06" nsample="20"/>',
        '<position joint="swing" kp="50" timeconst="0.1"/>',
        '<pid joint="swing" kp="50" kv="1" ki="2" slewmax="2" delay="0.02" nsample="6"/>',
        '<dcmotor joint="swing" motorconst="1" resistance="1" input="pos vel" '
        'controller="20 0 1 2" cogging="0.001 4 0"/>',
        '<intvelocity joint="swing" kp="50" gear="2" actrange="-4 4" ctrlrange="-1 1"/>',
    ],
)
@pytest.mark.parametrize("mode", ["offset", "delta"])
def test_an_idle_servo_stays_where_each_episode_starts(actuator, mode):
    start = {"joint.swing.pos": [0.5, 1.5]} if mode == "delta" else None
    mode = "offset" if "intvelocity" in actuator else mode
    task = pendulum(actuator, start=start, action={"mode": mode, "scale": 0.1})
    worlds = task.worlds(3, 0)
    for mask in ([True, True, True], [False, True, False]):
        worlds.reset(np.array(mask))
        before = worlds.state[:, 0]
        for _ in range(8):
            after = worlds.step(np.zeros((3, task.spec.action_size))).next_state[:, 0]
            np.testing.assert_allclose(after, before, atol=1e-3)


def test_a_keyframes_own_activation_is_kept():
    task = pendulum('<position joint="swing" timeconst="0.1"/>', 'ctrl="1" act="0.3"')
    assert task.worlds(1, 0).batch.act[0, 0] == 0.3
