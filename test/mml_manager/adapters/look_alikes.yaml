# Look-alikes of detectors' message packages, with the fields that the adapters rely on and a few
# that they must leave alone. A semicolon stands for a new line.
vision_msgs:
  Point2D: float64 x; float64 y
  Pose2D: Point2D position; float64 theta
  BoundingBox2D: Pose2D center; float64 size_x; float64 size_y
  BoundingBox3D: geometry_msgs/Pose center; geometry_msgs/Vector3 size
  ObjectHypothesis: string class_id; float64 score
  ObjectHypothesisWithPose: ObjectHypothesis hypothesis
  Detection2D: std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox2D bbox; string id
  Detection3D: std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox3D bbox; string id
  Detection2DArray: std_msgs/Header header; Detection2D[] detections
  Detection3DArray: std_msgs/Header header; Detection3D[] detections
  BoundingBox2DArray: std_msgs/Header header; BoundingBox2D[] boxes
  BoundingBox3DArray: std_msgs/Header header; BoundingBox3D[] boxes
  Classification: std_msgs/Header header; ObjectHypothesis[] results
yolo_msgs:
  Point2D: float64 x; float64 y
  Pose2D: Point2D position; float64 theta
  BoundingBox2D: Pose2D center; Point2D size
  BoundingBox3D: geometry_msgs/Pose center
  Mask: Point2D[] data
  KeyPoint2D: int32 id; Point2D point
  KeyPoint2DArray: KeyPoint2D[] data
  Detection: string class_name; float64 score; BoundingBox2D bbox; BoundingBox3D bbox3d; Mask mask; KeyPoint2DArray keypoints
  DetectionArray: std_msgs/Header header; Detection[] detections
darknet_ros_msgs:
  BoundingBox: float64 probability; int64 xmin; int64 ymin; int64 xmax; int64 ymax; string class_id
  BoundingBoxes: std_msgs/Header header; std_msgs/Header image_header; BoundingBox[] bounding_boxes
apriltag_msgs:
  Point: float64 x; float64 y
  AprilTagDetection: string family; int32 id; Point centre; Point[4] corners; float64[9] homography
  AprilTagDetectionArray: std_msgs/Header header; AprilTagDetection[] detections
my_robot_msgs:
  Thing: string name; float32 confidence; float32[4] xyxy; uint16 u; uint16 v
  Things: std_msgs/Header header; Thing[] things; Thing[2] pair; string model
  Ids: std_msgs/Header header; string[] ids
# And of the actions that real heads take.
control_msgs:
  PointHead: >-
    geometry_msgs/PointStamped target; geometry_msgs/Vector3 pointing_axis; string pointing_frame;
    builtin_interfaces/Duration min_duration; float64 max_velocity; ---; ---;
    float64 pointing_angle_error
  FollowJointTrajectory: >-
    trajectory_msgs/JointTrajectory trajectory; builtin_interfaces/Duration goal_time_tolerance; ---;
    int32 error_code; int32 SUCCESSFUL = 0; int32 INVALID_GOAL = -1; string error_string; ---;
    std_msgs/Header header; string[] joint_names; trajectory_msgs/JointTrajectoryPoint actual
