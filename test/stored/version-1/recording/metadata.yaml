rosbag2_bagfile_information:
  version: 8
  storage_identifier: mcap
  duration:
    nanoseconds: 2861652111
  starting_time:
    nanoseconds_since_epoch: 1799087640033988570
  message_count: 139
  topics_with_message_count:
  - topic_metadata:
      name: /recorded/test_677b784c/camera_info
      type: sensor_msgs/msg/CameraInfo
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_b3dfd68ff46c9d56c80fd3bd4ed22c7a4ddce8c8348f2f59c299e73118e7e275
    message_count: 7
  - topic_metadata:
      name: /recorded/test_677b784c/image
      type: sensor_msgs/msg/Image
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
    message_count: 58
  - topic_metadata:
      name: /recorded/test_677b784c/spot/found/run_sent
      type: std_msgs/msg/Header
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_f49fb3ae2cf070f793645ff749683ac6b06203e41c891e17701b1cb597ce6a01
    message_count: 25
  - topic_metadata:
      name: /recorded/test_677b784c/spot/found/run_cost
      type: std_msgs/msg/Float64
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_705ba9c3d1a09df43737eb67095534de36fd426c0587779bda2bc51fe790182a
    message_count: 25
  - topic_metadata:
      name: /recorded/test_677b784c/spot/found
      type: geometry_msgs/msg/PointStamped
      serialization_format: cdr
      offered_qos_profiles: ''
      type_description_hash: RIHS01_4c0296af86e01e562e9e0405d138a01537247580076c58ea38d7923ac1045897
    message_count: 24
  compression_format: ''
  compression_mode: ''
  relative_file_paths:
  - bag_0.mcap
  files:
  - path: bag_0.mcap
    duration:
      nanoseconds: 2861652111
    starting_time:
      nanoseconds_since_epoch: 1799087640033988570
    message_count: 139
  custom_data: {}
  ros_distro: jazzy
