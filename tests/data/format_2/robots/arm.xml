<mujoco model="arm">
  <!-- Six joints and a parallel gripper, about 0.7 m long. -->
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="implicitfast"/>

  <default>
    <joint axis="0 1 0" range="-2.6 2.6" armature="0.05"/>
    <geom type="capsule" rgba="0.85 0.86 0.88 1"/>
    <position kp="600" dampratio="1" inheritrange="1" forcerange="-40 40"/>
    <default class="wrist">
      <position kp="100" forcerange="-10 10"/>
    </default>
    <default class="finger">
      <joint type="slide" range="0 0.035"/>
      <geom type="box" size="0.01 0.005 0.03" pos="0 0 0.03" rgba="0.2 0.45 0.7 1"/>
      <position kp="400" forcerange="-20 20"/>
    </default>
  </default>

  <worldbody>
    <light pos="0 0 2" directional="true"/>
    <geom name="floor" type="plane" size="0 0 0.05" rgba="0.2 0.23 0.28 1"/>
    <body name="base">
      <geom type="cylinder" size="0.07 0.03" pos="0 0 0.03" rgba="0.2 0.45 0.7 1"/>
      <body name="turret" pos="0 0 0.11">
        <joint name="pan" axis="0 0 1"/>
        <geom size="0.04" fromto="0 0 0 0 0 0.05"/>
        <body name="upper_arm" pos="0 0 0.06">
          <joint name="shoulder" range="-1.8 1.8"/>
          <geom size="0.03" fromto="0 0 0 0 0 0.3"/>
          <body name="forearm" pos="0 0 0.3">
            <joint name="elbow"/>
            <geom size="0.025" fromto="0 0 0 0 0 0.15"/>
            <body name="sleeve" pos="0 0 0.18">
              <joint name="roll" axis="0 0 1"/>
              <geom size="0.022" fromto="0 0 0 0 0 0.08"/>
              <body name="wrist" pos="0 0 0.1">
                <joint name="pitch" range="-2 2"/>
                <geom size="0.02" fromto="0 0 0 0 0 0.03"/>
                <body name="palm" pos="0 0 0.06">
                  <joint name="twist" axis="0 0 1"/>
                  <geom type="box" size="0.015 0.045 0.008"/>
                  <site name="pinch" pos="0 0 0.055" size="0.004"/>
                  <body name="left_finger" pos="0 0.006 0.008" childclass="finger">
                    <joint name="left_finger"/>
                    <geom/>
                  </body>
                  <body name="right_finger" pos="0 -0.006 0.008" childclass="finger">
                    <joint name="right_finger" axis="0 -1 0"/>
                    <geom/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <equality>
    <joint name="fingers" joint1="right_finger" joint2="left_finger"/>
  </equality>

  <actuator>
    <position name="pan" joint="pan"/>
    <position name="shoulder" joint="shoulder"/>
    <position name="elbow" joint="elbow"/>
    <position name="roll" joint="roll" class="wrist"/>
    <position name="pitch" joint="pitch" class="wrist"/>
    <position name="twist" joint="twist" class="wrist"/>
    <position name="grip" joint="left_finger" class="finger"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 0.3 1.5 0 1.34 0 0 0" ctrl="0 0.3 1.5 0 1.34 0 0"/>
  </keyframe>
</mujoco>
