<?xml version="1.0"?>
<!-- The iCub of icub-models, standing at the origin and facing +x, with a camera in each eye.
     `body` is the official URDF; world_bridges/gazebo/description.py trims it first. -->
<robot name="icub" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="$(arg body)"/>
  <xacro:include filename="camera.xacro"/>

  <link name="world"/>
  <!-- The iCub's root is at its waist, with x backward. -->
  <joint name="stand" type="fixed">
    <parent link="world"/>
    <child link="root_link"/>
    <origin xyz="0 0 0.63" rpy="0 0 ${pi}"/>
  </joint>

  <xacro:camera topic="left_eye" link="l_eye" rpy="0 ${-pi / 2} ${pi / 2}"/>
  <xacro:camera topic="right_eye" link="r_eye" rpy="0 ${-pi / 2} ${pi / 2}"/>
</robot>
