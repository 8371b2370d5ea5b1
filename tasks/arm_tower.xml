<mujoco model="arm">
  <!-- docs/examples/arm.xml with a firmer grip, but without the stiffer tie that `hac new` adds. -->
  <compiler angle="radian" />
  <option timestep="0.004" impratio="10" integrator="implicitfast" cone="elliptic" />
  <default>
    <joint range="-2.6 2.6" armature="0.05" axis="0 1 0" />
    <geom type="capsule" rgba="0.85 0.86 0.88 1" />
    <general forcerange="-40 40" inheritrange="1" input="pos" biastype="affine" gainprm="600" biasprm="0 -600 1" />
    <default class="wrist">
      <general forcerange="-10 10" gainprm="100" biasprm="0 -100" />
    </default>
    <default class="finger">
      <joint type="slide" range="0 0.035" />
      <geom size="0.01 0.005 0.03" pos="0 0 0.03" type="box" rgba="0.2 0.45 0.7 1" />
      <general forcerange="-20 20" gainprm="400" biasprm="0 -400" />
    </default>
  </default>
  <worldbody>
    <geom name="floor" size="0 0 0.05" type="plane" rgba="0.2 0.23 0.28 1" />
    <light pos="0 0 2" type="directional" />
    <body name="base">
      <geom size="0.07 0.03" pos="0 0 0.03" type="cylinder" rgba="0.2 0.45 0.7 1" />
      <body name="turret" pos="0 0 0.11">
        <joint name="pan" axis="0 0 1" />
        <geom size="0.04 0.025" pos="0 0 0.025" quat="6.123233995736766e-17 1 0 0" />
        <body name="upper_arm" pos="0 0 0.06">
          <joint name="shoulder" range="-1.8 1.8" />
          <geom size="0.03 0.15" pos="0 0 0.15" quat="6.123233995736766e-17 1 0 0" />
          <body name="forearm" pos="0 0 0.3">
            <joint name="elbow" />
            <geom size="0.025 0.075" pos="0 0 0.075" quat="6.123233995736766e-17 1 0 0" />
            <body name="sleeve" pos="0 0 0.18">
              <joint name="roll" axis="0 0 1" />
              <geom size="0.022 0.04" pos="0 0 0.04" quat="6.123233995736766e-17 1 0 0" />
              <body name="wrist" pos="0 0 0.1">
                <joint name="pitch" range="-2 2" />
                <geom size="0.02 0.015" pos="0 0 0.015" quat="6.123233995736766e-17 1 0 0" />
                <body name="palm" pos="0 0 0.06">
                  <joint name="twist" axis="0 0 1" />
                  <geom size="0.015 0.045 0.008" type="box" priority="1" solref="0.01" solimp="0.98 0.999" />
                  <site name="pinch" size="0.003 0.003 0.003" pos="0 -0 0.0572" group="4" />
                  <body name="left_finger" childclass="finger" pos="0 0.006 0.008">
                    <joint name="left_finger" />
                    <geom priority="1" solref="0.01" solimp="0.98 0.999" />
                  </body>
                  <body name="right_finger" childclass="finger" pos="0 -0.006 0.008">
                    <joint name="right_finger" axis="0 -1 0" />
                    <geom priority="1" solref="0.01" solimp="0.98 0.999" />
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
    <joint name="fingers" joint1="right_finger" joint2="left_finger" />
  </equality>
  <actuator>
    <general name="pan" joint="pan" />
    <general name="shoulder" joint="shoulder" />
    <general name="elbow" joint="elbow" />
    <general name="roll" class="wrist" joint="roll" />
    <general name="pitch" class="wrist" joint="pitch" />
    <general name="twist" class="wrist" joint="twist" />
    <general name="grip" class="finger" joint="left_finger" gainprm="4000" biasprm="0 -4000 -99.59919678390986" />
  </actuator>
  <keyframe>
    <key name="home" qpos="0 0.3 1.5 0 1.34 0 0 0" ctrl="0 0.3 1.5 0 1.34 0 0" />
    <key name="ready" qpos="0 0.48608 1.75539 1e-05 0.89991 -2e-05 0.035 0.035" ctrl="0 0.48608 1.75539 1e-05 0.89991 -2e-05 0.035" />
  </keyframe>
</mujoco>
