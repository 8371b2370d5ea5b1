<mujoco model="pendulum">
  <option timestep="0.002">
    <flag contact="disable"/>
  </option>
  <worldbody>
    <light pos="0 -2 2" dir="0 1 -1" directional="true"/>
    <!-- Angle 0 is upright. -->
    <body name="pole" pos="0 0 0.6">
      <joint name="hinge" axis="0 1 0" damping="0.1"/>
      <geom name="pole" type="capsule" fromto="0 0 0 0 0 0.5" size="0.015" mass="0" rgba="0.6 0.6 0.65 1"/>
      <geom name="bob" type="sphere" pos="0 0 0.5" size="0.05" mass="1" rgba="0.3 0.3 0.35 1"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="torque" joint="hinge" ctrlrange="-2 2"/>
  </actuator>
</mujoco>
