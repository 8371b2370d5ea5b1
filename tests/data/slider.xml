<mujoco model="slider">
  <option timestep="0.02" gravity="0 0 0" integrator="implicitfast"/>
  <worldbody>
    <light pos="0 0 3"/>
    <body name="puck">
      <joint name="across" type="slide" axis="1 0 0" range="-1 1"/>
      <joint name="along" type="slide" axis="0 1 0" range="-1 1"/>
      <geom size="0.05" mass="0.1"/>
      <site name="top" pos="0 0 0.05"/>
    </body>
  </worldbody>
  <actuator>
    <velocity name="across" joint="across" kv="5" ctrlrange="-1 1"/>
    <velocity name="along" joint="along" kv="5" ctrlrange="-1 1"/>
  </actuator>
  <sensor>
    <framepos name="where" objtype="site" objname="top"/>
  </sensor>
</mujoco>
