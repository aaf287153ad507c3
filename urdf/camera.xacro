<?xml version="1.0"?>
<!-- A Gazebo camera that looks along its own x axis. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="width" default="160"/>
  <xacro:arg name="height" default="120"/>
  <xacro:arg name="view" default="1.0"/> <!-- horizontal, in radians -->
  <xacro:arg name="rate" default="2"/> <!-- frames in a simulated second -->

  <xacro:macro name="camera" params="topic link rpy:='0 0 0'">
    <gazebo reference="${link}">
      <sensor name="${topic}" type="camera">
        <pose>0 0 0 ${rpy}</pose>
        <topic>${topic}</topic>
        <update_rate>$(arg rate)</update_rate>
        <camera>
          <horizontal_fov>$(arg view)</horizontal_fov>
          <image>
            <width>$(arg width)</width>
            <height>$(arg height)</height>
            <format>R8G8B8</format>
            <anti_aliasing>0</anti_aliasing>
          </image>
          <clip><near>0.1</near><far>30</far></clip>
        </camera>
      </sensor>
    </gazebo>
  </xacro:macro>
</robot>
