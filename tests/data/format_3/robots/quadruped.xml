<mujoco model="quadruped">
  <!-- Four legs of three joints, about 8 kg. Its parts collide with the world, not each other. -->
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>

  <default>
    <default class="robot">
      <joint axis="0 1 0" range="-0.6 2.2" armature="0.01"/>
      <geom type="capsule" size="0.02 0.09" pos="0 0 -0.09" mass="0.4" conaffinity="0"
            rgba="0.85 0.86 0.88 1"/>
      <default class="hip">
        <joint axis="1 0 0" range="-0.7 0.7"/>
        <geom type="sphere" size="0.035" pos="0 0 0"/>
      </default>
      <default class="shin">
        <joint range="-2.6 -0.6"/>
        <geom size="0.015 0.09" mass="0.15"/>
      </default>
    </default>
    <position kp="25" kv="1.3" inheritrange="1" forcerange="-18 18"/>
  </default>

  <worldbody>
    <light pos="0 0 3" directional="true"/>
    <geom name="floor" type="plane" size="0 0 0.05" rgba="0.2 0.23 0.28 1"/>
    <body name="trunk" pos="0 0 0.4" childclass="robot">
      <freejoint name="trunk"/>
      <geom name="trunk" type="box" size="0.2 0.07 0.04" pos="0 0 0" mass="4" rgba="0.2 0.45 0.7 1"/>
      <body name="front_left_hip" pos="0.17 0.11 0">
        <joint name="front_left_hip" class="hip"/>
        <geom class="hip"/>
        <body name="front_left_thigh">
          <joint name="front_left_thigh"/>
          <geom/>
          <body name="front_left_shin" pos="0 0 -0.18" childclass="shin">
            <joint name="front_left_knee"/>
            <geom/>
          </body>
        </body>
      </body>
      <body name="front_right_hip" pos="0.17 -0.11 0">
        <joint name="front_right_hip" class="hip"/>
        <geom class="hip"/>
        <body name="front_right_thigh">
          <joint name="front_right_thigh"/>
          <geom/>
          <body name="front_right_shin" pos="0 0 -0.18" childclass="shin">
            <joint name="front_right_knee"/>
            <geom/>
          </body>
        </body>
      </body>
      <body name="rear_left_hip" pos="-0.17 0.11 0">
        <joint name="rear_left_hip" class="hip"/>
        <geom class="hip"/>
        <body name="rear_left_thigh">
          <joint name="rear_left_thigh"/>
          <geom/>
          <body name="rear_left_shin" pos="0 0 -0.18" childclass="shin">
            <joint name="rear_left_knee"/>
            <geom/>
          </body>
        </body>
      </body>
      <body name="rear_right_hip" pos="-0.17 -0.11 0">
        <joint name="rear_right_hip" class="hip"/>
        <geom class="hip"/>
        <body name="rear_right_thigh">
          <joint name="rear_right_thigh"/>
          <geom/>
          <body name="rear_right_shin" pos="0 0 -0.18" childclass="shin">
            <joint name="rear_right_knee"/>
            <geom/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position name="front_left_hip" joint="front_left_hip"/>
    <position name="front_left_thigh" joint="front_left_thigh"/>
    <position name="front_left_knee" joint="front_left_knee"/>
    <position name="front_right_hip" joint="front_right_hip"/>
    <position name="front_right_thigh" joint="front_right_thigh"/>
    <position name="front_right_knee" joint="front_right_knee"/>
    <position name="rear_left_hip" joint="rear_left_hip"/>
    <position name="rear_left_thigh" joint="rear_left_thigh"/>
    <position name="rear_left_knee" joint="rear_left_knee"/>
    <position name="rear_right_hip" joint="rear_right_hip"/>
    <position name="rear_right_thigh" joint="rear_right_thigh"/>
    <position name="rear_right_knee" joint="rear_right_knee"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 0 0.224 1 0 0 0  0 0.95 -1.9  0 0.95 -1.9  0 0.95 -1.9  0 0.95 -1.9"
         ctrl="0 0.95 -1.9  0 0.95 -1.9  0 0.95 -1.9  0 0.95 -1.9"/>
  </keyframe>
</mujoco>
