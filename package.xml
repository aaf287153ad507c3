<?xml version="1.0"?>
<package format="3">
  <name>mml_attention</name>
  <version>0.4.0</version>
  <description>Learns from task reward which perception module gets the camera and the CPU.</description>
  <maintainer email="maintainers@example.org">The mml_attention developers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>action_msgs</exec_depend>
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend version_gte="7.1.4">rclpy</exec_depend>
  <exec_depend>rmw_fastrtps_cpp</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>ros2run</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <!-- Those that rosdep has no key for, or only too old a version of, are in requirements/jazzy.txt. -->
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-psutil</exec_depend>
  <exec_depend>python3-rich</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>python3-venv</exec_depend>

  <!-- For the scenarios, replays and reports. The arbiter alone needs none of these. -->
  <exec_depend condition="$MML_ARBITER_ONLY != 1">python3-jinja2</exec_depend>
  <exec_depend condition="$MML_ARBITER_ONLY != 1">python3-matplotlib</exec_depend>
  <exec_depend condition="$MML_ARBITER_ONLY != 1">python3-scipy</exec_depend>
  <exec_depend condition="$MML_ARBITER_ONLY != 1">robot_state_publisher</exec_depend>
  <exec_depend condition="$MML_ARBITER_ONLY != 1">rviz2</exec_depend>
  <exec_depend condition="$MML_ARBITER_ONLY != 1">util-linux</exec_depend>
  <exec_depend condition="$MML_ARBITER_ONLY != 1">xacro</exec_depend>
  <!-- rosdep has no key for opencv-data, which has the cascades. This package recommends it. -->
  <exec_depend condition="$MML_ARBITER_ONLY != 1">libopencv-dev</exec_depend>

  <test_depend>python3-hypothesis</test_depend>
  <test_depend>python3-pytest</test_depend>
  <test_depend>test_msgs</test_depend>
  <test_depend>trajectory_msgs</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
