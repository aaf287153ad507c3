"""The environment variables that decide where DDS traffic goes. Set them before rclpy starts."""

import fcntl
import os
import secrets
from contextlib import suppress
from pathlib import Path

import psutil

PRIVATE_PROFILE = Path(__file__).with_name("fastdds_private.xml")
LARGE_FRAMES_PROFILE = Path(__file__).with_name("fastdds_large_frames.xml")
ROBOT_PROFILE = Path(__file__).with_name("fastdds_robot.xml")
PRIVATE_ROBOT_PROFILE = Path(__file__).with_name("fastdds_private_robot.xml")
PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
# Fast DDS 3 renamed both the variable and the file that it reads from the current folder.
PROFILE_VARIABLES = (PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE")
PROFILES_IN_FOLDER = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
# Higher domains use ports that Linux also hands out to other programs.
PRIVATE_DOMAINS = range(1, 102)
SHARED_MEMORY, SEGMENTS = Path("/dev/shm"), "fastrtps_" + 16 * "[0-9a-f]"
TRANSPORT_SETTINGS = (
    *PROFILE_VARIABLES,
    "FASTDDS_BUILTIN_TRANSPORTS",
    "ROS2_EASY_MODE",
    "ROS_STATIC_PEERS",
)


def private_environment() -> dict[str, str]:
    """A domain other than the user's, on loopback and shared memory alone.

    ROS's own LOCALHOST range would still listen on every interface, and stops at 32 processes.
    """
    domains = [str(domain) for domain in PRIVATE_DOMAINS]
    return {
        "ROS_DOMAIN_ID": secrets.choice([d for d in domains if d != os.getenv("ROS_DOMAIN_ID")]),
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "ROS_LOCALHOST_ONLY": "",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        "ROS2_EASY_MODE": "",
        "FASTDDS_ENVIRONMENT_FILE": "",  # it can name a discovery server too
        "RMW_FASTRTPS_USE_QOS_FROM_XML": "0",
        "SKIP_DEFAULT_XML_FILE": "1",
        **_naming(PRIVATE_PROFILE),
    }


def make_room_for_large_frames() -> None:
    """Without it, a best-effort subscriber loses a third or more of the frames of 640x480."""
    _offer(LARGE_FRAMES_PROFILE, on_loopback=PRIVATE_PROFILE)


def keep_off_shared_memory() -> None:
    """With it, a node that joins on the same machine holds others' messages up for 0.3 to 1.4 s.

    Fast DDS sleeps while it checks the newcomer's port. That would stop a robot, or delay a stop.
    """
    if os.getenv(PROFILE_VARIABLE) == str(PRIVATE_PROFILE):
        os.environ.update(_naming(PRIVATE_ROBOT_PROFILE))
    _offer(ROBOT_PROFILE, on_loopback=PRIVATE_ROBOT_PROFILE)


def _offer(profile: Path, on_loopback: Path) -> None:
    """Unless the user has any say of their own in how DDS travels, other than its range."""
    if _has_own_transport():
        return
    reach = os.getenv("ROS_AUTOMATIC_DISCOVERY_RANGE") or "SUBNET"
    if reach in ("SUBNET", "SYSTEM_DEFAULT") and os.getenv("ROS_LOCALHOST_ONLY") != "1":
        os.environ.update(_naming(profile))
    elif _is_localhost_only() and _is_on_fast_dds():
        # In that range ROS adds its own transports to any profile, so the profile keeps the range.
        unranged = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT", "ROS_LOCALHOST_ONLY": ""}
        os.environ.update(unranged | _naming(on_loopback))


def _has_own_transport() -> bool:
    in_folder = any(Path(name).exists() for name in PROFILES_IN_FOLDER)
    return in_folder or any(map(os.getenv, TRANSPORT_SETTINGS))


def _is_localhost_only() -> bool:
    """A discovery server may be on another computer, whatever the range."""
    in_range = os.getenv("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
    has_server = os.getenv("ROS_DISCOVERY_SERVER") or os.getenv("FASTDDS_ENVIRONMENT_FILE")
    return (in_range or os.getenv("ROS_LOCALHOST_ONLY") == "1") and not has_server


def _is_on_fast_dds() -> bool:
    """Another middleware would ignore the profile, and leave loopback."""
    from rclpy.utilities import get_rmw_implementation_identifier

    return "fastrtps" in get_rmw_implementation_identifier()


def _naming(profile: Path) -> dict[str, str]:
    return dict.fromkeys(PROFILE_VARIABLES, str(profile))


def private_namespace() -> str:
    """Keeps runs apart even if they draw the same domain, and keeps their commands off a robot."""
    return f"/sim_{secrets.token_hex(4)}"


def free_dead_segments() -> None:
    """Of the shared memory made since this process began, removes what killed nodes have left.

    Fast DDS locks a file beside each segment for as long as its owner lives. Peers remove a dead
    one's 16 MB only if they go on running.
    """
    began = psutil.Process().create_time()
    for segment in SHARED_MEMORY.glob(SEGMENTS):
        lock = segment.with_name(f"{segment.name}_el")
        with suppress(OSError), lock.open("rb") as file:
            if lock.stat().st_mtime >= began:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                segment.unlink()
                lock.unlink()
