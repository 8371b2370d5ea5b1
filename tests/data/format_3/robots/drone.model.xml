<mujoco model="MuJoCo Model">
  <compiler angle="radian" />
  <option timestep="0.01" integrator="implicitfast" />
  <worldbody>
    <geom name="floor" size="0 0 1" type="plane" />
    <body name="hull" pos="0 0 1">
      <freejoint />
      <geom size="0.12 0.12 0.02" type="box" mass="1" />
      <site name="s0" pos="0.1 0.1 0" />
      <site name="s1" pos="-0.1 0.1 0" />
      <site name="s2" pos="-0.1 -0.1 0" />
      <site name="s3" pos="0.1 -0.1 0" />
    </body>
  </worldbody>
  <actuator>
    <general name="m0" site="s0" ctrlrange="0 6" gear="0 0 1 0 0 0.02" />
    <general name="m1" site="s1" ctrlrange="0 6" gear="0 0 1 0 0 -0.02" />
    <general name="m2" site="s2" ctrlrange="0 6" gear="0 0 1 0 0 0.02" />
    <general name="m3" site="s3" ctrlrange="0 6" gear="0 0 1 0 0 -0.02" />
  </actuator>
  <keyframe>
    <key name="hovering" qpos="0 0 0.675 1 0 0 0" ctrl="2.452495 2.452495 2.452495 2.452495" />
  </keyframe>
</mujoco>
