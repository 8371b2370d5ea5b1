<mujoco model="cabinet">
  <!-- A drawer and a door to add to a scene. They face the origin, from about 0.65 m. -->
  <compiler angle="radian"/>
  <worldbody>
    <body name="cabinet" pos="0.82 0 0">
      <geom type="box" size="0.14 0.3 0.08" pos="0 0 0.08" rgba="0.55 0.45 0.35 1"/>
      <geom type="box" size="0.14 0.3 0.01" pos="0 0 0.41" rgba="0.55 0.45 0.35 1"/>
      <geom type="box" size="0.01 0.3 0.12" pos="0.13 0 0.28" rgba="0.55 0.45 0.35 1"/>
      <geom type="box" size="0.14 0.01 0.12" pos="0 0.29 0.28" rgba="0.55 0.45 0.35 1"/>
      <geom type="box" size="0.14 0.01 0.12" pos="0 0 0.28" rgba="0.55 0.45 0.35 1"/>
      <geom type="box" size="0.14 0.01 0.12" pos="0 -0.29 0.28" rgba="0.55 0.45 0.35 1"/>
      <body name="drawer" pos="0 0.145 0.28">
        <joint name="drawer" type="slide" axis="-1 0 0" range="0 0.18" damping="5" frictionloss="1"/>
        <geom type="box" size="0.115 0.125 0.11" pos="-0.025 0 0" mass="0.6" rgba="0.8 0.7 0.55 1"/>
        <geom type="capsule" size="0.006" fromto="-0.14 -0.05 0 -0.2 -0.05 0" mass="0.01"/>
        <geom type="capsule" size="0.006" fromto="-0.14 0.05 0 -0.2 0.05 0" mass="0.01"/>
        <geom type="capsule" size="0.01" fromto="-0.2 -0.06 0 -0.2 0.06 0" mass="0.02"/>
        <site name="drawer_handle" pos="-0.2 0 0" size="0.004"/>
      </body>
      <body name="door" pos="-0.155 -0.28 0.28">
        <joint name="door" axis="0 0 1" range="0 1.5" damping="0.2" frictionloss="0.05"/>
        <geom type="box" size="0.008 0.13 0.115" pos="0 0.135 0" mass="0.5" rgba="0.8 0.7 0.55 1"/>
        <geom type="capsule" size="0.006" fromto="0 0.22 -0.05 -0.06 0.22 -0.05" mass="0.01"/>
        <geom type="capsule" size="0.006" fromto="0 0.22 0.05 -0.06 0.22 0.05" mass="0.01"/>
        <geom type="capsule" size="0.01" fromto="-0.06 0.22 -0.06 -0.06 0.22 0.06" mass="0.02"/>
        <site name="door_handle" pos="-0.06 0.22 0" size="0.004"/>
      </body>
    </body>
  </worldbody>
</mujoco>
