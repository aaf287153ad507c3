<?xml version="1.0"?>
<package format="3">
  <name>mml_attention</name>
  <version>0.1.0</version>
  <description>Learns from task reward which perception module gets the camera and the CPU.</description>
  <maintainer email="maintainers@example.org">The mml_attention developers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>rclpy</exec_depend>
  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
