# A mobile base for `mml run navigation --world base --robot FILE`. See docs/robots.md.
# The values are the defaults, except the mounting and the bumper: those are the stand-in's.

image: /camera/image_raw # Image or CompressedImage, at 10 Hz or more
camera_info: /camera/camera_info
rectified: false # true if `image` is already undistorted
odometry: /odom
cmd_vel: /cmd_vel # Twist or TwistStamped, whichever the base subscribes to
bumper: /bumper # std_msgs/Bool, true on contact. Leave it out if there is none

# Required. Metres ahead, left and up from the point of the floor that the odometry follows.
camera_position: [0.0, 0.0, 0.6]
camera_tilt_degrees: 35 # required; downwards
camera_pan_degrees: 0 # to the left

max_speed: 0.2 # m/s
max_turn_rate: 0.8 # rad/s
max_distance: 3.0 # m from where the epoch started

step_seconds: 1.0 # a simulation's step is 0.5; the strides stay as long
seconds_to_connect: 60
image_width: 320 # wider frames are scaled down
judge: senses # or operator: only /mml/success is a success
colours: {} # from `mml calibrate`
