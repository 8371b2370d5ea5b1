<mujoco model="ur5">
  <compiler angle="radian"/>
  <!-- The elliptic cone and the stiff contacts keep a link that rests on the floor from creeping. -->
  <option timestep="0.002" integrator="Euler" cone="elliptic" impratio="5"/>
  <default>
    <joint damping="10"/>
    <geom contype="1" conaffinity="0" condim="4" solref="0.01 1" solimp="0.99 0.99 0.01" rgba="0.72 0.74 0.78 1"/>
    <velocity kv="10" forcerange="-150 150"/>
  </default>
  <worldbody>
    <light pos="0 0 3" dir="0 0 -1" directional="true"/>
    <geom name="floor" type="plane" size="1.2 1.2 0.1" contype="0" conaffinity="1" rgba="0.3 0.33 0.38 1"/>
    <body name="shoulder" pos="0 0 0.089159">
      <inertial pos="0 0 0" mass="3.7" diaginertia="0.0102675 0.0102675 0.00666"/>
      <joint name="pan" axis="0 0 1"/>
      <geom type="cylinder" fromto="0 0 -0.089 0 0 0.06" size="0.06" contype="0"/>
      <geom type="cylinder" fromto="0 0 0 0 0.13585 0" size="0.055" contype="0"/>
      <body name="upper_arm" pos="0 0.13585 0" quat="1 0 1 0">
        <inertial pos="0 0 0.28" mass="8.393" diaginertia="0.226891 0.226891 0.0151074"/>
        <joint name="lift" axis="0 1 0"/>
        <geom type="capsule" fromto="0 0 0 0 0 0.425" size="0.06"/>
        <body name="forearm" pos="0 -0.1197 0.425">
          <inertial pos="0 0 0.25" mass="2.275" diaginertia="0.0494433 0.0494433 0.004095"/>
          <joint name="elbow" axis="0 1 0"/>
          <geom type="sphere" size="0.058"/>
          <geom type="capsule" fromto="0 0 0 0 0 0.39225" size="0.039"/>
          <site name="wrist" pos="0 0 0.39225"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <velocity name="pan" joint="pan" ctrlrange="-3.15 3.15"/>
    <velocity name="lift" joint="lift" ctrlrange="-5 5"/>
    <velocity name="elbow" joint="elbow" ctrlrange="-3.15 3.15"/>
  </actuator>
</mujoco>
