# An iCub for `mml run reaching --world yarp --robot FILE`. See docs/robots.md.
# The values are the defaults, except `robot` and the table's height: those are the stand-in's.

robot: /icubSim # a real one is /icub
arm: left
# These follow from `robot` and `arm` unless they are set.
# camera: /icub/camcalib/left/out # the left eye, undistorted
# encoders: /icub/head/state:o
# arm_controller: /icub/cartesianController/left_arm
gaze_controller: /iKinGazeCtrl
carrier: tcp # of the frames; or fast_tcp, udp, mcast, mjpeg

# Required. Metres from the iCub's root frame up to the table's top; negative if it is lower.
table_above_waist: 0.05

# The palm's box, in metres. It moves in one level plane, and rests at the near, outer corner.
hand_above_table: 0.07
hand_ahead: [0.22, 0.36] # of the waist
hand_outward: [-0.12, 0.26] # from the middle, towards the arm's own side
max_hand_speed: 0.06 # m/s, averaged over a step

seat: [0.75, 0.0, 0.24] # where to look for a face first: ahead, left, and above the table

step_seconds: 1.0 # long enough for a gaze shift
seconds_to_connect: 60
image_width: 320 # wider frames are scaled down
judge: senses # or operator: only /mml/success is a success
colours: {} # from `mml calibrate`
