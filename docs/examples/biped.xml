<mujoco model="biped">
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <default>
    <joint axis="0 1 0" damping="0.2" armature="0.02"/>
    <geom type="capsule" size="0.03" conaffinity="0" rgba="0.8 0.5 0.2 1"/>
    <position kp="40" kv="1.5" forcerange="-30 30" inheritrange="1"/>
  </default>
  <worldbody>
    <light pos="0 0 3" directional="true"/>
    <geom name="floor" type="plane" size="0 0 1" conaffinity="1" rgba="0.8 0.8 0.8 1"/>
    <body name="torso" pos="0 0 0.562">
      <freejoint/>
      <geom type="box" size="0.06 0.11 0.14" pos="0 0 0.09" mass="6"/>
      <body name="left_thigh" pos="0 0.075 -0.08">
        <joint name="left_hip_yaw" axis="0 0 1" range="-0.6 0.6"/>
        <joint name="left_hip_roll" axis="1 0 0" range="-0.5 0.5"/>
        <joint name="left_hip_pitch" range="-1.6 0.8"/>
        <geom fromto="0 0 0 0 0 -0.22" mass="1.2"/>
        <body name="left_shin" pos="0 0 -0.22">
          <joint name="left_knee" range="0 2.2"/>
          <geom fromto="0 0 0 0 0 -0.2" mass="0.7"/>
          <body name="left_foot" pos="0 0 -0.22">
            <joint name="left_ankle_pitch" range="-1.1 0.6"/>
            <joint name="left_ankle_roll" axis="1 0 0" range="-0.5 0.5"/>
            <geom type="box" size="0.08 0.035 0.012" pos="0.015 0 -0.03" mass="0.3"/>
          </body>
        </body>
      </body>
      <body name="left_arm" pos="0 0.15 0.2">
        <joint name="left_shoulder" range="-1.5 1.5"/>
        <geom fromto="0 0 0 0.03 0 -0.24" size="0.022" mass="0.5"/>
      </body>
      <body name="right_thigh" pos="0 -0.075 -0.08">
        <joint name="right_hip_yaw" axis="0 0 1" range="-0.6 0.6"/>
        <joint name="right_hip_roll" axis="1 0 0" range="-0.5 0.5"/>
        <joint name="right_hip_pitch" range="-1.6 0.8"/>
        <geom fromto="0 0 0 0 0 -0.22" mass="1.2"/>
        <body name="right_shin" pos="0 0 -0.22">
          <joint name="right_knee" range="0 2.2"/>
          <geom fromto="0 0 0 0 0 -0.2" mass="0.7"/>
          <body name="right_foot" pos="0 0 -0.22">
            <joint name="right_ankle_pitch" range="-1.1 0.6"/>
            <joint name="right_ankle_roll" axis="1 0 0" range="-0.5 0.5"/>
            <geom type="box" size="0.08 0.035 0.012" pos="0.015 0 -0.03" mass="0.3"/>
          </body>
        </body>
      </body>
      <body name="right_arm" pos="0 -0.15 0.2">
        <joint name="right_shoulder" range="-1.5 1.5"/>
        <geom fromto="0 0 0 0.03 0 -0.24" size="0.022" mass="0.5"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="left_hip_yaw" joint="left_hip_yaw"/>
    <position name="left_hip_roll" joint="left_hip_roll"/>
    <position name="left_hip_pitch" joint="left_hip_pitch"/>
    <position name="left_knee" joint="left_knee"/>
    <position name="left_ankle_pitch" joint="left_ankle_pitch"/>
    <position name="left_ankle_roll" joint="left_ankle_roll"/>
    <position name="left_shoulder" joint="left_shoulder"/>
    <position name="right_hip_yaw" joint="right_hip_yaw"/>
    <position name="right_hip_roll" joint="right_hip_roll"/>
    <position name="right_hip_pitch" joint="right_hip_pitch"/>
    <position name="right_knee" joint="right_knee"/>
    <position name="right_ankle_pitch" joint="right_ankle_pitch"/>
    <position name="right_ankle_roll" joint="right_ankle_roll"/>
    <position name="right_shoulder" joint="right_shoulder"/>
  </actuator>
  <keyframe>
    <key name="home" qpos="0 0 0.536 1 0 0 0  0 0 -0.35 0.7 -0.35 0 0  0 0 -0.35 0.7 -0.35 0 0"
         ctrl="0 0 -0.35 0.7 -0.35 0 0  0 0 -0.35 0.7 -0.35 0 0"/>
  </keyframe>
</mujoco>
