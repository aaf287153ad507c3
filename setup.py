from pathlib import Path

from setuptools import find_packages, setup

PACKAGE = "mml_attention"
SHARED_FOLDERS = (
    "launch",
    "config",
    "worlds",
    "urdf",
    "examples",
    "examples/pan_tilt",
    "examples/tasks",
    "examples/video",
)
REPORT = ["jinja2", "matplotlib", "scipy"]
BENCH = ["gymnasium", "joblib>=1.4", "scikit-learn", "threadpoolctl"]

setup(
    name=PACKAGE,
    version="0.4.0",
    description="Learns from task reward which perception module gets the camera and the CPU",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=find_packages(exclude=["test", "test.*", "examples", "examples.*"]),
    package_data={"": ["*.html", "*.css", "*.js", "*.xml", "*.json", "*.yaml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        *[
            (f"share/{PACKAGE}/{folder}", sorted(str(path) for path in Path(folder).glob("*.*")))
            for folder in SHARED_FOLDERS
        ],
    ],
    # Only what the arbiter imports. Wheels of rclpy and its messages would shadow a distro's.
    install_requires=[
        "mcap>=1.6,<2",
        "numpy>=1.26",
        "opencv-python-headless>=4.6,<5",
        "psutil",
        "pydantic>=2",
        "pyyaml",
        "rich",
        # We call parts of these two that may change from one minor version to the next.
        "rosbags>=0.11.9,<0.12",
        "rosbags-image>=0.10.4,<0.11",
        "typer>=0.35",
        "zstandard",
    ],
    extras_require={
        "report": REPORT,
        "bench": REPORT + BENCH,
        "cluster": ["dask", "distributed"],
        "ncnn": ["ncnn"],
        "gazebo": [*REPORT, "xacro"],
        "ppo": ["stable-baselines3"],
    },
    entry_points={
        "console_scripts": ["mml = mml_bringup.cli:main", "arbiter = mml_bringup.cli:arbiter"]
    },
)
