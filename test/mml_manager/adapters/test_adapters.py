import math
import re
from array import array

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from rclpy.serialization import deserialize_message, serialize_message
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from mml_core.errors import MmlError
from mml_core.geometry import Lens
from mml_manager.adapters import Camera, Fields, adapter_for
from mml_manager.adapters.template import Writer
from mml_manager.node.messages import message_class, stop_message
from scene_memory.detections import Track

pytestmark = pytest.mark.usefixtures("detector_messages")

CAMERA = Camera("camera", Lens(640, 480, 500.0, 400.0, 320.0, 240.0))
HEADER = {"stamp": {"sec": 5}, "frame_id": "camera"}
NOW = Time(sec=7)
BOX = (80, 40, 120, 60)
CENTRE = {"x": 100, "y": 50}
BOX_2D = {"center": {"position": CENTRE}, "size_x": 40, "size_y": 20}
AHEAD = {"x": 0.4, "y": 0.5, "z": 2.0}  # at the pixel (420, 340)
BOX_3D = {"center": {"position": AHEAD}, "size": {"x": 0.2, "y": 1.0, "z": 1.0}}
RESULTS = [{"hypothesis": {"class_id": c, "score": s}} for c, s in (("dog", 0.1), ("cat", 0.75))]
YOLO = {
    "class_name": "cat",
    "score": 0.75,
    "bbox": {"center": {"position": CENTRE}, "size": {"x": 40, "y": 20}},
    "mask": {"data": [{"x": 90, "y": 45}] * 300},
    "keypoints": {"data": [{"id": 1, "point": {"x": 95, "y": 55}}]},
}
DARKNET = {"class_id": "cat", "probability": 0.75, "xmin": 80, "ymin": 40, "xmax": 120, "ymax": 60}
TAG = {
    "family": "tag36h11",
    "id": 3,
    "centre": CENTRE,
    "corners": [{"x": x, "y": y} for x, y in ((80, 60), (120, 60), (120, 40), (80, 40))],
    "homography": [20, 0, 100, 0, 10, 50, 0, 0, 1],
}
MARKER = {"header": HEADER, "ns": "cat", "pose": {"position": CENTRE}, "scale": {"x": 40, "y": 20}}
THING = {"name": "cat", "confidence": 0.75, "xyxy": list(BOX), "u": 100, "v": 50}
CORNERS = {"left": "xyxy.0", "top": "xyxy.1", "right": "xyxy.2", "bottom": "xyxy.3"}
OWN = Fields(list="things", label="name", score="confidence", **CORNERS)
POINT, SPACE = (100, 50, 100, 50), (395, 320, 445, 360)


def cloud(*points):
    """With x and y in the middle of each point, between bytes that are none of our business."""
    data = b"".join(b"abcd" + np.float32(point).tobytes() + b"efgh" for point in points)
    fields = [{"name": n, "offset": 4 + 4 * i, "datatype": 7} for i, n in enumerate("xyz")]
    return {"height": 1, "width": len(points), "point_step": 20, "fields": fields, "data": data}


CAT, UNNAMED = ("cat", 0.75), ("", 1.0)
ONE_THING = {
    "vision_msgs/Detection2DArray": (
        {"detections": [{"bbox": BOX_2D, "results": RESULTS}]},
        BOX,
        CAT,
    ),
    "vision_msgs/Detection2D": ({"bbox": BOX_2D, "results": RESULTS}, BOX, CAT),
    "vision_msgs/BoundingBox2DArray": ({"boxes": [BOX_2D]}, BOX, UNNAMED),
    "vision_msgs/Detection3DArray": (
        {"detections": [{"bbox": BOX_3D, "results": RESULTS}]},
        SPACE,
        CAT,
    ),
    "vision_msgs/Detection3D": ({"bbox": BOX_3D, "results": RESULTS}, SPACE, CAT),
    "vision_msgs/BoundingBox3DArray": ({"boxes": [BOX_3D]}, SPACE, UNNAMED),
    "yolo_msgs/DetectionArray": ({"detections": [YOLO]}, BOX, CAT),
    "darknet_ros_msgs/BoundingBoxes": ({"bounding_boxes": [DARKNET]}, BOX, CAT),
    "apriltag_msgs/AprilTagDetectionArray": ({"detections": [TAG]}, BOX, ("tag36h11:3", 1.0)),
    "geometry_msgs/PoseArray": ({"poses": [{"position": CENTRE}]}, POINT, UNNAMED),
    "geometry_msgs/PoseStamped": ({"pose": {"position": AHEAD}}, (420, 340) * 2, UNNAMED),
    "geometry_msgs/PointStamped": ({"point": CENTRE}, POINT, UNNAMED),
    "geometry_msgs/Point": (CENTRE, POINT, UNNAMED),
    "visualization_msgs/MarkerArray": ({"markers": [{"action": 3}, MARKER]}, BOX, ("cat", 1.0)),
    "sensor_msgs/RegionOfInterest": (
        {"x_offset": 80, "y_offset": 40, "width": 40, "height": 20},
        BOX,
        UNNAMED,
    ),
    "sensor_msgs/PointCloud2": (cloud((math.nan, 0, 0), (100, 50, 0)), POINT, UNNAMED),
    "my_robot_msgs/Things": ({"things": [THING], "model": "v2"}, BOX, CAT),
}


def full(kind):
    return kind.replace("/", "/msg/")


def sent(message):
    return deserialize_message(serialize_message(message), type(message))


def make(kind, values=None):
    values = ONE_THING[kind][0] if values is None else values
    stamped = "header" in message_class(full(kind)).get_fields_and_field_types()
    return sent(stop_message(full(kind), {"header": HEADER, **values} if stamped else values))


def adapter(kind):
    return adapter_for(full(kind), OWN if kind == "my_robot_msgs/Things" else None)


def moved(detections, dx, dy):
    boxes = (d.box and tuple(np.add(d.box, (dx, dy) * 2).tolist()) for d in detections)
    return [Track(d, box, 1, 0.1, False) for d, box in zip(detections, boxes, strict=True)]


def tracked(kind, dx, dy, values=None):
    answer, reader = make(kind, values), adapter(kind)
    return sent(reader.write(moved(reader.read(answer, CAMERA), dx, dy), answer, NOW))


def as_in_a_bag(kind, message):
    store = get_typestore(Stores.ROS2_JAZZY)

    def register(name):
        if name in store.types:
            return
        lines = []
        for field, its in message_class(name).get_fields_and_field_types().items():
            its = re.sub(r"sequence<(.*)>", r"\1[]", its)
            its = re.sub(r"^float\b", "float32", its).replace("double", "float64")
            if "/" in its:
                register(full(its.partition("[")[0]))
            lines.append(f"{its} {field}")
        store.register(get_types_from_msg("\n".join(lines), name))

    register(full(kind))
    return store.deserialize_cdr(serialize_message(message), full(kind))


@pytest.mark.parametrize("kind", ONE_THING)
def test_one_thing_is_read_as_one_from_rclpy_and_from_a_bag(kind):
    _, box, naming = ONE_THING[kind]
    for message in (make(kind), as_in_a_bag(kind, make(kind))):
        (found,) = adapter(kind).read(message, CAMERA)
        assert found.box == pytest.approx(box)
        assert (found.label, found.score) == naming


@pytest.mark.parametrize("kind", ONE_THING)
def test_a_thing_is_written_where_its_track_is_and_keeps_its_label(kind):
    _, box, naming = ONE_THING[kind]
    answer, reader = make(kind), adapter(kind)
    found = reader.read(answer, CAMERA)
    for dx, dy in ((10, -5), (3, 4), (0, 0)):
        message = sent(reader.write(moved(found, dx, dy), answer, NOW))
        (again,) = adapter(kind).read(message, CAMERA)
        assert again.box == pytest.approx(np.add(box, (dx, dy) * 2))
        assert (again.label, again.score) == naming
    if header := getattr(getattr(message, "markers", [message])[0], "header", None):
        assert (header.stamp, header.frame_id) == (NOW, "camera")


@pytest.mark.parametrize("kind", ONE_THING)
def test_with_no_tracks_nothing_is_reported(kind):
    message = adapter(kind).write([], make(kind), NOW)
    assert message is None or adapter(kind).read(sent(message), CAMERA) == []
    assert message is not None or not kind.endswith(("Array", "Boxes", "Interest", "Cloud2"))


@pytest.mark.parametrize("kind", ONE_THING)
def test_changing_the_bytes_gives_what_serialising_anew_would(kind):
    values = ONE_THING[kind][0]
    listed = adapter(kind).fields.list
    values = {**values, listed: values[listed] * 3} if listed and "Cloud" not in kind else values
    plain, quick, random = adapter(kind), adapter(kind), np.random.default_rng(0)
    writer = Writer(quick, serialize_message, Time)
    for frame in range(24):
        if frame % 8 == 0:
            answers = make(kind, values), make(kind, values)
            found = plain.read(answers[0], CAMERA), quick.read(answers[1], CAMERA)
        kept = slice(*[(3,), (3,), (3,), (1, 3), (1, 3), (1, 3), (0,), (3,)][frame % 8])
        shift, stamp = random.integers(-1, 2, 2) * 7.0, Time(sec=frame - 2, nanosec=frame)
        expected = plain.write(moved(found[0][kept], *shift), answers[0], stamp)
        written = writer.messages(moved(found[1][kept], *shift), answers[1], stamp)
        messages = [deserialize_message(data, type(answers[1])) for data in written]
        expected = [] if expected is None else [sent(expected)]
        for marker in (m for each in messages + expected for m in getattr(each, "markers", ())):
            marker.pose.position.x *= marker.action == 0  # nobody reads where a deleted one was
            marker.pose.position.y *= marker.action == 0
        assert messages == expected


@pytest.mark.parametrize("kind", ["vision_msgs/Detection2DArray", "visualization_msgs/MarkerArray"])
def test_an_answer_is_serialised_once_however_often_its_things_move(kind):
    answer, reader, serialised = make(kind), adapter(kind), []
    writer = Writer(reader, lambda m: serialised.append(m) or serialize_message(m), Time)
    found = reader.read(answer, CAMERA)
    assert len({writer.messages(moved(found, dx, 0), answer, NOW)[0] for dx in range(5)}) == 5
    assert len(serialised) == 1


def test_a_detection_keeps_the_stamp_of_the_frame_in_which_it_was_seen():
    for kind in ("vision_msgs/Detection2DArray", "vision_msgs/Detection3DArray"):
        assert tracked(kind, 1, 1).detections[0].header.stamp == Time(sec=5)


def test_masks_key_points_corners_and_homographies_move_along():
    (cat,) = tracked("yolo_msgs/DetectionArray", 10, -5).detections
    assert {(point.x, point.y) for point in cat.mask.data} == {(100, 40)}
    assert (cat.keypoints.data[0].point.x, cat.bbox3d.center.position.x) == (105, 0)
    (tag,) = tracked("apriltag_msgs/AprilTagDetectionArray", 10, -5).detections
    assert (tag.centre.x, tag.centre.y, tag.corners[1].x, tag.corners[1].y) == (110, 45, 130, 55)
    assert (tag.homography.reshape(3, 3) @ (1, 1, 1)).tolist() == [130, 55, 1]


def test_other_fields_stay():
    assert tracked("my_robot_msgs/Things", 1, 1).model == "v2"
    data = tracked("sensor_msgs/PointCloud2", 1, 1).data
    assert data == array("B", cloud((101, 51, 0))["data"])


def test_a_turned_box_is_followed_by_the_upright_one_around_it():
    turned = {"boxes": [{**BOX_2D, "center": {"position": CENTRE, "theta": math.pi / 2}}]}
    kind = "vision_msgs/BoundingBox2DArray"
    assert adapter(kind).read(make(kind, turned))[0].box == pytest.approx((90, 30, 110, 70))
    assert tracked(kind, 5, 5, turned).boxes[0].size_x == pytest.approx(40)


@pytest.mark.parametrize(
    ("frame", "z", "camera"),
    [
        ("map", 0, CAMERA),
        ("map", 2, CAMERA),
        ("camera", 2, Camera("camera")),
        ("camera", 2, Camera("camera", Lens(640, 480, 0.0, 0.0, 0.0, 0.0))),
        ("", 0, None),
    ],
)
def test_metres_are_never_taken_for_pixels(frame, z, camera):
    values = {"header": {"frame_id": frame}, "poses": [{"position": {"x": 0.5, "y": 0, "z": z}}]}
    kind = "geometry_msgs/PoseArray"
    (found,) = adapter(kind).read(make(kind, values), camera)
    assert (found.box, found.place) == (None, (0.5, 0, z))


def test_each_point_of_a_list_of_spheres_is_a_thing_and_lost_markers_are_deleted():
    kind, points = "visualization_msgs/MarkerArray", [{"x": 1}, {"x": 2}]
    spheres = {**MARKER, "id": 1, "type": 7, "points": points, "colors": [{"r": 1}, {"g": 1}]}
    answer, reader = make(kind, {"markers": [MARKER, spheres]}), adapter(kind)
    found = reader.read(answer, CAMERA)
    assert [each.position for each in found] == [(100, 50, 0), (101, 50, 0), (102, 50, 0)]
    reader.write(moved(found, 0, 0), answer, NOW)
    kept, gone = sent(reader.write(moved(found[2:], 10, 0), answer, NOW)).markers
    assert ([p.x for p in kept.points], [c.g for c in kept.colors]) == ([12], [1])
    assert (gone.id, gone.action) == (0, 2)


@pytest.mark.parametrize(
    ("marker", "size"),
    [
        (MARKER, (60, 30)),
        ({**MARKER, "type": 7, "points": [{"x": 0}]}, (40, 20)),
        ({"type": 4, "points": [{"x": 80, "y": 40}, {"x": 120, "y": 60}]}, (40, 20)),
    ],
    ids=["cube", "spheres", "lines"],
)
def test_a_marker_is_centred_on_a_track_that_has_grown(marker, size):
    kind = "visualization_msgs/MarkerArray"
    answer, reader = make(kind, {"markers": [marker]}), adapter(kind)
    grown = Track(*reader.read(answer, CAMERA), (80, 40, 140, 70), 1, 0.1, False)
    (again,) = reader.read(sent(reader.write([grown], answer, NOW)), CAMERA)
    assert again.position[:2] == pytest.approx((110, 55))
    assert np.subtract(again.box[2:], again.box[:2]) == pytest.approx(size)


def test_the_points_of_a_turned_list_are_not_moved_along_the_wrong_axes():
    pose = {"position": AHEAD, "orientation": {"z": 1, "w": 0}}
    spheres = {**MARKER, "type": 7, "pose": pose, "points": [{"x": 0.1}]}
    kind = "visualization_msgs/MarkerArray"
    (found,) = adapter(kind).read(make(kind, {"markers": [spheres]}), CAMERA)
    assert (found.box, found.place) == (None, pytest.approx((0.3, 0.5, 2)))


@given(st.text("abc/", max_size=9))
def test_the_frames_stamp_is_found_in_serialised_answers(frame):
    wanted = serialize_message(NOW)[4:12]
    values = {"header": {"frame_id": frame}, "image_header": {"stamp": {"sec": 7}}}
    data = serialize_message(make("darknet_ros_msgs/BoundingBoxes", values))
    assert adapter("darknet_ros_msgs/BoundingBoxes").stamp(data, data[4:12]) == wanted
    data = serialize_message(tracked("visualization_msgs/MarkerArray", 0, 0))
    assert adapter("visualization_msgs/MarkerArray").stamp(data, None) == wanted


@given(st.floats(-2000, 2000), st.floats(-2000, 2000))
def test_whole_numbers_stay_whole_and_unsigned_ones_do_not_wrap(dx, dy):
    region = tracked("sensor_msgs/RegionOfInterest", dx, dy)
    assert abs(region.x_offset - max(0, 80 + dx)) <= 0.501
    assert abs(region.y_offset - max(0, 40 + dy)) <= 0.501


@pytest.mark.parametrize(
    ("kind", "values", "labels"),
    [
        ("my_robot_msgs/Ids", {"ids": ["ann", "bo"]}, ["ann", "bo"]),
        ("std_msgs/Int32MultiArray", {"data": [4, 2]}, ["4", "2"]),
        ("std_msgs/String", {"data": "EXIT"}, ["EXIT"]),
        ("std_msgs/String", {}, []),
        ("std_msgs/Empty", {}, []),
        ("vision_msgs/Classification", {"results": [{"class_id": "cat"}]}, ["cat"]),
    ],
)
def test_a_type_with_no_places_gives_labels(kind, values, labels):
    for message in (make(kind, values), as_in_a_bag(kind, make(kind, values))):
        found = adapter(kind).read(message)
        assert [(each.label, each.position) for each in found] == [(n, None) for n in labels]
    assert [each.label for each in adapter(kind).read(tracked(kind, 1, 1, values))] == labels


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (None, "Name its `fields`"),
        ({"list": "thing", "x": "u", "y": "v"}, "Did you mean 'things'"),
        ({"list": "things", "x": "u", "y": "w"}, "Unknown field 'w'"),
        ({"list": "things", "x": "u", "y": "name"}, "name is no number"),
        ({"list": "things", "x": "u", "y": "xyxy.4"}, "no element 4"),
        ({"list": "header", "x": "u", "y": "v"}, "header is no list"),
        ({"list": "model"}, "model is no list"),
        ({"list": "things"}, "name its label"),
    ],
)
def test_an_unknown_type_is_not_guessed_at_and_wrong_fields_are_named(fields, cause):
    reader = adapter_for("my_robot_msgs/msg/Things", fields and Fields(**fields))
    with pytest.raises(MmlError, match=cause):
        reader.read(make("my_robot_msgs/Things"))


def test_a_list_of_fixed_length_is_not_written():
    reader = adapter_for("my_robot_msgs/msg/Things", Fields(list="pair", x="u", y="v"))
    with pytest.raises(MmlError, match="fixed length"):
        reader.write([], make("my_robot_msgs/Things"), NOW)


def test_a_cloud_that_is_cut_short_is_refused_and_a_large_one_is_cut():
    kind = "sensor_msgs/PointCloud2"
    with pytest.raises(MmlError, match="cut short"):
        adapter(kind).read(make(kind, {**cloud((1, 2, 3)), "width": 2}))
    assert len(adapter(kind).read(make(kind, cloud(*[(1, 2, 3)] * 300)))) == 256


@pytest.mark.parametrize("fields", [{}, {"x": "u"}, {"x": "u", "top": "v"}, {"list": "__class__"}])
def test_fields_that_make_no_shape_are_refused(fields):
    with pytest.raises(ValidationError):
        Fields(**fields)


def test_a_template_that_is_made_early_loses_no_deletion():
    from visualization_msgs.msg import Marker, MarkerArray

    reader = adapter_for("visualization_msgs/msg/MarkerArray")
    writer = Writer(reader, serialize_message, Time)

    def prepared(*ids):
        answer = MarkerArray(markers=[Marker(id=number, type=Marker.CUBE) for number in ids])
        tracks = moved(reader.read(answer, Camera("")), 0, 0)
        writer.template_for(tracks, answer)
        return tracks, answer

    def deleted(tracks, answer):
        sent = deserialize_message(writer.messages(tracks, answer, NOW)[0], MarkerArray)
        return [marker.id for marker in sent.markers if marker.action == Marker.DELETE]

    assert deleted(*prepared(1, 2, 3)) == []
    prepared(1, 2)
    last = prepared(1)
    assert (deleted(*last), deleted(*last)) == ([2, 3], [])
