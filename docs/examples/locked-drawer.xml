<mujoco model="locked drawer">
  <include file="../../tasks/arm_tower.xml"/>
  <default>
    <default class="panel"><geom type="box" mass="0.04" rgba="0.6 0.45 0.3 1"/></default>
  </default>
  <worldbody>
    <body name="case" pos="0.38 0.24 0" childclass="panel">
      <geom size="0.072 0.06 0.003" pos="0 0 0.06"/>
      <geom size="0.003 0.06 0.03" pos="0.069 0 0.03"/>
      <geom size="0.003 0.06 0.03" pos="-0.069 0 0.03"/>
      <body name="drawer" pos="0 0 0.005">
        <joint name="drawer" type="slide" axis="0 -1 0" range="0 0.13" damping="3" frictionloss="0.5"/>
        <geom size="0.06 0.058 0.002"/>
        <geom size="0.002 0.058 0.018" pos="0.06 0 0.02"/>
        <geom size="0.002 0.058 0.018" pos="-0.06 0 0.02"/>
        <geom size="0.06 0.002 0.018" pos="0 0.058 0.02"/>
        <geom size="0.06 0.002 0.018" pos="0 -0.058 0.02"/>
        <geom size="0.01 0.03 0.01" pos="0 -0.09 0.03"/>
        <site name="drawer_handle" pos="0 -0.1 0.03" size="0.003"/>
      </body>
    </body>
    <body name="button" pos="0.27 0.06 0.025">
      <joint name="button" type="slide" axis="0 0 -1" range="0 0.015" stiffness="150" damping="4"/>
      <geom type="cylinder" size="0.018 0.005" mass="0.01" rgba="0.8 0.2 0.2 1"/>
    </body>
  </worldbody>
</mujoco>
