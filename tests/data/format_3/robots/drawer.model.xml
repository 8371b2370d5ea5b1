<mujoco model="MuJoCo Model">
  <compiler angle="radian" />
  <option timestep="0.01" impratio="10" integrator="implicitfast" cone="elliptic" />
  <worldbody>
    <geom name="floor" size="0 0 1" type="plane" />
    <body name="x" pos="0 0 0.22">
      <inertial pos="0 0 0" mass="0.3" diaginertia="0.01 0.01 0.01" />
      <joint name="x" type="slide" range="-0.45 0.45" axis="1 0 0" />
      <body name="y">
        <inertial pos="0 0 0" mass="0.3" diaginertia="0.01 0.01 0.01" />
        <joint name="y" type="slide" range="-0.45 0.45" axis="0 1 0" />
        <body name="z">
          <inertial pos="0 0 0" mass="0.3" diaginertia="0.01 0.01 0.01" />
          <joint name="z" type="slide" range="-0.3 0.3" />
          <body name="palm" gravcomp="1">
            <joint name="w" range="-3 3" armature="0.01" />
            <geom size="0.015 0.05 0.01" type="box" mass="0.5" />
            <site name="grasp" pos="0 0 -0.058" />
            <site name="pinch" size="0.003 0.003 0.003" pos="0 -0 -0.0589" group="4" />
            <body name="f0" pos="0 0.005 -0.01">
              <joint name="f0" type="slide" range="0 0.04" armature="0.2" axis="0 1 0" />
              <geom size="0.012 0.005 0.03" pos="0 0 -0.03" type="box" priority="1" solimp="0.98 0.999" mass="0.05" />
            </body>
            <body name="f1" pos="0 -0.005 -0.01">
              <joint name="f1" type="slide" range="0 0.04" armature="0.2" axis="0 -1 0" />
              <geom size="0.012 0.005 0.03" pos="0 0 -0.03" type="box" priority="1" solimp="0.98 0.999" mass="0.05" />
            </body>
          </body>
        </body>
      </body>
    </body>
    <body name="tray" pos="0.25 0 0.1">
      <joint name="tray" type="slide" range="0 0.15" damping="2" axis="-1 0 0" />
      <geom size="0.03 0.05 0.01" pos="0.09 0 -0.04" type="box" mass="0.3" />
      <geom size="0.01 0.01 0.02" type="box" mass="0.02" />
      <site name="handle" group="4" />
    </body>
  </worldbody>
  <equality>
    <joint joint1="f1" joint2="f0" />
  </equality>
  <actuator>
    <general name="x" joint="x" inheritrange="1" input="pos" biastype="affine" gainprm="3000" biasprm="0 -3000 -150" />
    <general name="y" joint="y" inheritrange="1" input="pos" biastype="affine" gainprm="3000" biasprm="0 -3000 -150" />
    <general name="z" joint="z" inheritrange="1" input="pos" biastype="affine" gainprm="3000" biasprm="0 -3000 -150" />
    <general name="w" joint="w" inheritrange="1" input="pos" biastype="affine" gainprm="20" biasprm="0 -20 -1" />
    <general name="g0" joint="f0" inheritrange="1" input="pos" biastype="affine" gainprm="400" biasprm="0 -400 -20" />
  </actuator>
  <keyframe>
    <key name="ready" qpos="0.25 0 0.0314 1.56825 0.04 0.04 0" ctrl="0.25 0 0.0314 1.56825 0.04" />
  </keyframe>
</mujoco>
