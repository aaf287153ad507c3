import pytest

from mml_core.errors import MmlError
from mml_manager.drafting.findings import NAMELESS, Channel
from mml_manager.drafting.from_graph import drafted
from mml_manager.gate.loading import load_config

TWIST, IMAGE = "geometry_msgs/msg/Twist", "sensor_msgs/msg/Image"
DETECTIONS, INFO = "vision_msgs/msg/Detection2DArray", "sensor_msgs/msg/CameraInfo"


def channel(name, kind, senders="", receivers=""):
    return Channel(name, kind, *(tuple(f"/{n}" for n in e.split()) for e in (senders, receivers)))


BACKGROUND = [
    channel("/tf", "tf2_msgs/msg/TFMessage", "amcl base tags", "nav"),
    channel("/rosout", "rcl_interfaces/msg/Log", "amcl base yolo", "logger"),
    channel("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray", "base yolo", "aggregator"),
    channel("/bond", "bond/msg/Status", "amcl nav", "amcl nav"),
    channel("/joint_states", "sensor_msgs/msg/JointState", "base arm", "robot_state_publisher"),
    channel("/robot_description", "std_msgs/msg/String", "a b", "base"),
    channel("/plan_path", "nav2_msgs/action/ComputePathToPose", "nav dock", "planner"),
    channel("/e_stop", "std_msgs/msg/Bool", "button remote", "base"),
]


@pytest.fixture
def draft(tmp_path):
    def draft(*channels):
        text = drafted([*BACKGROUND, *channels]).text
        (tmp_path / "arbiter.yaml").write_text(text)
        return text, load_config(tmp_path / "arbiter.yaml").config

    return draft


def test_what_every_node_writes_is_not_shared():
    with pytest.raises(MmlError, match="no two command one topic"):
        drafted(BACKGROUND)


def test_commanders_get_free_topics_and_a_person_never_waits(draft):
    text, config = draft(
        channel("/cmd_vel", TWIST, "a/nav b/nav joy_teleop no safety", "base"),
        channel("/no/cmd_vel", TWIST, "other", "another"),
    )
    (base,) = config.resources.values()
    assert [(name, m.topic, m.override) for name, m in base.modules.items()] == [
        ("safety", "/safety/cmd_vel", True),
        ("joy_teleop", "/joy_teleop/cmd_vel", True),
        ("a_nav", "/a/nav/cmd_vel", False),
        ("b_nav", "/b/nav/cmd_vel", False),
        ("no", "/no/cmd_vel_2", False),
    ]
    assert '("/cmd_vel", "/no/cmd_vel_2"),' in text and "{topic: /e_stop}" in text


def test_a_command_with_no_safe_zero_does_not_run_until_its_stop_is_stated(draft):
    with pytest.raises(MmlError, match=r"commands\.stop: .* position or a velocity"):
        draft(channel("/wheels/commands", "std_msgs/msg/Float64MultiArray", "a b", "wheels"))


def test_remapped_nodes_are_joined_to_their_own_robot_only(draft):
    unheard = [channel(f"/{n}/cmd_vel", TWIST, n) for n in ("r1/a", "r1/b", "r2/a", "r2/b")]
    text, config = draft(channel("/r1/cmd_vel", TWIST, "", "r1/base"), *unheard)
    topics = [each.topic for each in config.resources["cmd_vel"].modules.values()]
    assert topics == ["/r1/a/cmd_vel", "/r1/b/cmd_vel"] and "no remapping" in text


def test_it_takes_the_commanded_robots_reward_and_says_where_it_is_in_doubt(draft):
    text, config = draft(
        *(channel(f"/{node}/cmd_vel", TWIST, node) for node in "ab"),
        *(channel(f"/r{n}/cmd_vel", TWIST, "", f"r{n}/base") for n in "12"),
        *(channel(f"/r{n}/reward", "std_msgs/msg/Float64", f"r{n}/base") for n in "12"),
        channel("/bt/state", "std_msgs/msg/String", "tree"),
    )
    assert (config.reward.topic, config.task.topic) == ("/r1/reward", "/bt/state")
    assert "could also be meant for /r2/cmd_vel" in text


def test_what_a_running_arbiter_controls_is_left_out(draft):
    running = [
        channel("/r1/boss/decisions", "diagnostic_msgs/msg/DiagnosticArray", "r1/boss"),
        *(channel(f"/{node}/cmd_vel", TWIST, node, "r1/boss") for node in "ab"),
        channel("/r1/cmd_vel", TWIST, "r1/boss stray", "r1/base"),
        channel("/faces/image", IMAGE, "r1/boss", "faces"),
        channel("/faces/detections", DETECTIONS, "faces", "r1/boss"),
    ]
    with pytest.raises(MmlError, match="What /r1/boss controls already is left out"):
        draft(*running)
    _, config = draft(*running, channel("/r2/cmd_vel", TWIST, "", "r2/base"))
    assert [each.output for each in config.resources.values()] == ["/r2/cmd_vel"]


def test_an_action_is_remapped_by_its_parts(draft):
    text, config = draft(channel("/head/point", "control_msgs/action/PointHead", "a b", "head"))
    head = config.resources["point"]
    assert (head.action, head.modules["b"].action) == ("/head/point", "/b/point")
    assert text.count('("/head/point/_action/') == 10


def test_detectors_are_gated_with_all_their_images_and_other_readers_are_not(draft):
    text, config = draft(
        channel("/cam/aligned_depth/image_raw", IMAGE, "cam", "slam yolo"),
        channel("/cam/color/image_raw", IMAGE, "cam", "rectify slam tags yolo"),
        channel("/cam/color/camera_info", INFO, "cam", "tags"),
        channel("/cam/color/image_rect", IMAGE, "rectify"),
        channel("/odom", "nav_msgs/msg/Odometry", "slam"),
        channel("/slam/pose", "geometry_msgs/msg/PoseStamped", "slam"),
        channel("/detections", "apriltag_msgs/msg/AprilTagDetectionArray", "tags"),
        channel("/yolo/dbg_image", IMAGE, "yolo"),
        channel("/yolo/boxes", "visualization_msgs/msg/MarkerArray", "yolo"),
        channel("/yolo/output", DETECTIONS, "yolo"),
        channel("/yolo/detections", "my_msgs/msg/Detections", "yolo"),  # has no adapter
    )
    modules = config.resources["cpu"].modules
    assert {name: (m.input, m.output, m.done) for name, m in modules.items()} == {
        "tags": ("/cam/color/image_raw", "/tags/color/image_raw", "/detections"),
        "yolo": ("/cam/color/image_raw", "/yolo/color/image_raw", "/yolo/output"),
    }
    (depth,) = modules["yolo"].together.values()
    assert depth.output == "/yolo/aligned_depth/image_raw"
    assert '("/cam/color/camera_info", "/tags/color/camera_info")' in text
    assert "/slam keeps every frame" in text and "/rectify keeps every frame" in text


def test_a_compressed_image_keeps_its_ending(draft):
    _, config = draft(
        channel("/cam/image/compressed", "sensor_msgs/msg/CompressedImage", "cam", "faces"),
        channel("/faces/detections", DETECTIONS, "faces"),
    )
    assert config.resources["cpu"].modules["faces"].output == "/faces/cam/image/compressed"


def test_a_node_whose_name_is_not_known_is_not_left_out_in_silence():
    shared = Channel("/cmd_vel", TWIST, (NAMELESS, "/dock", "/nav"), ("/base",))
    log = Channel("/rosout", "rcl_interfaces/msg/Log", (NAMELESS,))
    note, resource, *_ = drafted([shared, log]).summary
    assert note.startswith("A node that uses /cmd_vel is left out")
    assert resource == "cmd_vel: dock, nav share /cmd_vel"
