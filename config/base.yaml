# A mobile base for `mml run navigation --world base --robot FILE`. See docs/robots.md.
# The values are the defaults, except the mountings, the footprint and the bumper: those are
# the stand-in's.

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

scan: /scan # LaserScan, at 5 Hz or more. The base stops for whatever it shows in its path
floor_is_clear: false # true lets a base with no scanner drive. It then sees no wall and no person
# Required with a scan. A radius, or corners as [ahead, left], around all of the base.
footprint: [[0.08, 0.15], [-0.2, 0.15], [-0.2, -0.15], [0.08, -0.15]]
scan_position: [0.04, 0.0] # ahead and left; required unless scans are in the odometry's child frame
scan_pan_degrees: 90 # of the scanner's x axis, to the left
scan_upside_down: false
scan_ignores: [] # where it sees the base itself, as [from, to] degrees to the left of ahead
scan_invalid_is_clear: false # true if the driver sends 0 or NaN for a beam that meets nothing
may_turn_unseen: false # true lets it swing its corners where the scanner does not see
clearance: 0.08 # m that it keeps from everything
deceleration: 0.5 # m/s², the least that the base brakes with

max_speed: 0.2 # m/s
max_turn_rate: 0.8 # rad/s
max_distance: 3.0 # m from where the epoch started

step_seconds: 1.0 # a simulation's step is 0.5; the strides stay as long
seconds_to_connect: 60
image_width: 320 # wider frames are scaled down
judge: senses # or operator: only /mml/success is a success
colours: {} # from `mml calibrate`
