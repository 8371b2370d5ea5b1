<mujoco model="porter">
  <!-- Two driven wheels and two casters, under an arm of six joints with a parallel gripper. -->
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="implicitfast" cone="elliptic" impratio="10"/>

  <default>
    <joint axis="0 1 0" armature="0.05"/>
    <geom type="capsule" rgba="0.85 0.86 0.88 1"/>
    <default class="wheel">
      <geom type="cylinder" size="0.07 0.015" zaxis="0 1 0" mass="0.8" rgba="0.1 0.1 0.12 1"/>
      <velocity kv="4" ctrlrange="-14 14" forcerange="-8 8"/>
    </default>
    <default class="caster">
      <geom type="sphere" size="0.025" condim="1" priority="1" rgba="0.1 0.1 0.12 1"/>
    </default>
    <default class="arm">
      <position kp="300" dampratio="1" inheritrange="1" forcerange="-60 60"/>
      <default class="wrist">
        <position kp="50" forcerange="-20 20"/>
      </default>
      <default class="finger">
        <joint type="slide" range="0 0.035"/>
        <geom type="box" size="0.01 0.005 0.03" pos="0 0 0.03" rgba="0.9 0.55 0.1 1"
          condim="4" friction="1 0.02" solref="0.01 1" solimp="0.98 0.999" priority="1"/>
        <position kp="1000" forcerange="-30 30"/>
      </default>
    </default>
  </default>

  <worldbody>
    <light pos="0 0 2" directional="true"/>
    <geom name="floor" type="plane" size="0 0 0.05" rgba="0.2 0.23 0.28 1"/>
    <body name="chassis" pos="0 0 0.07">
      <freejoint name="chassis"/>
      <geom type="cylinder" size="0.19 0.05" pos="0 0 0.02" mass="25" rgba="0.9 0.55 0.1 1"/>
      <geom type="cylinder" size="0.06 0.08" pos="0 0 0.15" mass="1"/>
      <geom class="caster" pos="0.16 0 -0.045"/>
      <geom class="caster" pos="-0.16 0 -0.045"/>
      <body name="left_wheel" pos="0 0.185 0" childclass="wheel">
        <joint name="left_wheel"/>
        <geom/>
      </body>
      <body name="right_wheel" pos="0 -0.185 0" childclass="wheel">
        <joint name="right_wheel"/>
        <geom/>
      </body>
      <body name="turret" pos="0 0 0.27">
        <joint name="pan" axis="0 0 1" range="-2.6 2.6"/>
        <geom size="0.04" fromto="0 0 0 0 0 0.05"/>
        <body name="upper_arm" pos="0 0 0.06">
          <joint name="shoulder" range="-1.8 1.8"/>
          <geom size="0.028" fromto="0 0 0 0 0 0.32"/>
          <body name="forearm" pos="0 0 0.32">
            <joint name="elbow" range="-2.6 2.6"/>
            <geom size="0.023" fromto="0 0 0 0 0 0.17"/>
            <body name="sleeve" pos="0 0 0.2">
              <joint name="roll" axis="0 0 1" range="-2.6 2.6"/>
              <geom size="0.02" fromto="0 0 0 0 0 0.08"/>
              <body name="wrist" pos="0 0 0.1">
                <joint name="pitch" range="-2 2"/>
                <geom size="0.02" fromto="0 0 0 0 0 0.03"/>
                <body name="palm" pos="0 0 0.06">
                  <joint name="twist" axis="0 0 1" range="-2.8 2.8"/>
                  <geom type="box" size="0.015 0.045 0.008"/>
                  <site name="grasp" pos="0 0 0.057" size="0.004" group="4"/>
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
    <velocity name="left_wheel" joint="left_wheel" class="wheel"/>
    <velocity name="right_wheel" joint="right_wheel" class="wheel"/>
    <position name="pan" joint="pan" class="arm"/>
    <position name="shoulder" joint="shoulder" class="arm"/>
    <position name="elbow" joint="elbow" class="arm"/>
    <position name="roll" joint="roll" class="wrist"/>
    <position name="pitch" joint="pitch" class="wrist"/>
    <position name="twist" joint="twist" class="wrist"/>
    <position name="grip" joint="left_finger" class="finger"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 0 0.07 1 0 0 0 0 0 0 -0.04 2.54 0 0.642 0 0.035 0.035"
      ctrl="0 0 0 -0.04 2.54 0 0.642 0 0.035"/>
  </keyframe>
</mujoco>
