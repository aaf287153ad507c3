<?xml version="1.0"?>
<!-- A differential-drive rover with a camera on a mast. base_link is on the floor, under the
     middle of the axle. It is grey, so that no module takes it for a ball. -->
<robot name="rover" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="camera.xacro"/>
  <xacro:arg name="wheel_radius" default="0.06"/>
  <xacro:arg name="wheel_track" default="0.26"/>
  <xacro:arg name="camera_height" default="0.6"/>
  <xacro:arg name="camera_tilt" default="0.6"/> <!-- downwards -->
  <xacro:arg name="scanner" default="0"/>
  <xacro:property name="radius" value="$(arg wheel_radius)"/>
  <xacro:property name="track" value="$(arg wheel_track)"/>
  <xacro:property name="mast" value="$(arg camera_height)"/>

  <material name="light"><color rgba="0.8 0.8 0.8 1"/></material>
  <material name="dark"><color rgba="0.08 0.08 0.08 1"/></material>

  <xacro:macro name="inertial" params="mass inertia xyz:='0 0 0'">
    <inertial>
      <origin xyz="${xyz}"/>
      <mass value="${mass}"/>
      <inertia ixx="${inertia}" iyy="${inertia}" izz="${inertia}" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </xacro:macro>

  <xacro:macro name="friction" params="link mu">
    <gazebo reference="${link}"><mu1>${mu}</mu1><mu2>${mu}</mu2></gazebo>
  </xacro:macro>

  <link name="base_link">
    <!-- Low and behind the axle, so that it does not tip when it brakes. -->
    <xacro:inertial mass="4" inertia="0.02" xyz="-0.05 0 0.03"/>
    <visual>
      <origin xyz="-0.06 0 ${radius}"/>
      <geometry><box size="0.28 ${track - 0.04} 0.07"/></geometry>
      <material name="light"/>
    </visual>
    <visual>
      <origin xyz="0 0 ${(mast + radius) / 2}"/>
      <geometry><box size="0.02 0.02 ${mast - radius}"/></geometry>
      <material name="dark"/>
    </visual>
    <!-- A caster that slides. -->
    <collision>
      <origin xyz="-0.18 0 0.02"/>
      <geometry><sphere radius="0.02"/></geometry>
    </collision>
  </link>
  <xacro:friction link="base_link" mu="0"/>

  <xacro:macro name="wheel" params="side y">
    <link name="${side}_wheel">
      <xacro:inertial mass="0.3" inertia="0.0005"/>
      <visual>
        <origin rpy="${pi / 2} 0 0"/>
        <geometry><cylinder radius="${radius}" length="0.03"/></geometry>
        <material name="dark"/>
      </visual>
      <!-- A ball touches the floor in one point, so the track is exact. -->
      <collision><geometry><sphere radius="${radius}"/></geometry></collision>
    </link>
    <joint name="${side}_wheel_joint" type="continuous">
      <parent link="base_link"/>
      <child link="${side}_wheel"/>
      <origin xyz="0 ${y} ${radius}"/>
      <axis xyz="0 1 0"/>
    </joint>
    <xacro:friction link="${side}_wheel" mu="1"/>
  </xacro:macro>
  <xacro:wheel side="left" y="${track / 2}"/>
  <xacro:wheel side="right" y="${-track / 2}"/>

  <link name="camera_link">
    <xacro:inertial mass="0.02" inertia="0.00001"/>
    <visual>
      <geometry><box size="0.05 0.08 0.04"/></geometry>
      <material name="light"/>
    </visual>
  </link>
  <joint name="camera_joint" type="fixed">
    <parent link="base_link"/>
    <child link="camera_link"/>
    <origin xyz="0 0 ${mast}" rpy="0 $(arg camera_tilt) 0"/>
  </joint>
  <xacro:camera topic="camera" link="camera_link"/>

  <!-- The stand-in base's. It is above the balls, and turned to the left as a TurtleBot 4's is. -->
  <xacro:if value="$(arg scanner)">
    <gazebo reference="base_link">
      <sensor name="scan" type="gpu_lidar">
        <pose>0.04 0 0.25 0 0 ${pi / 2}</pose>
        <topic>scan</topic>
        <update_rate>$(arg rate)</update_rate>
        <lidar>
          <scan><horizontal>
            <samples>360</samples>
            <min_angle>${-pi}</min_angle>
            <max_angle>${pi - pi / 180}</max_angle>
          </horizontal></scan>
          <range><min>0.1</min><max>8</max></range>
        </lidar>
      </sensor>
    </gazebo>
  </xacro:if>
</robot>
