"""The topics that scenarios share. Names are relative to the run's namespace."""

from mml_core.graph import Carries, Topic
from mml_core.graph import ros_name as ros_name

TICK = Topic("tick", Carries.TICK)
FRAME = Topic("camera/image_raw", Carries.FRAME)
CAMERA = Topic("camera", Carries.CAMERA)
RIGHT_FRAME = Topic("right_camera/image_raw", Carries.FRAME)
RIGHT_CAMERA = Topic("right_camera", Carries.CAMERA)
JOINTS = Topic("joint_states", Carries.JOINTS)
HAND = Topic("hand", Carries.POINT)
ODOMETRY = Topic("odom", Carries.ODOMETRY)
TRUTH = Topic("ground_truth", Carries.OBSERVATIONS)

GAZE = Topic("look_at", Carries.POINT)
HAND_TARGET = Topic("hand_target", Carries.POINT)
DRIVE = Topic("cmd_vel", Carries.DRIVE)

MEMORY = Topic("proto_objects", Carries.MEMORY)
GRANT = Topic("grant", Carries.TEXT)
REWARD = Topic("reward", Carries.NUMBER)
OUTCOME = Topic("outcome", Carries.TEXT)
EPOCHS_DONE = Topic("epochs_done", Carries.NUMBER)
RECORDED = Topic("recorder/step_done", Carries.NUMBER)


def request_of(module: str) -> Topic:
    return Topic(module, Carries.REQUEST)


def observations_of(module: str) -> Topic:
    return Topic(f"{module}/observations", Carries.OBSERVATIONS)


def hint_for(module: str) -> Topic:
    return Topic(f"{module}/hint", Carries.NUMBER)
