"""Compiles message packages for rclpy: `python compile_messages.py DEFINITIONS.yaml FOLDER`.

It runs ROS's own generators, and makes one library of each package. CMake takes five times as long.
"""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import rosidl_generator_c
import rosidl_typesupport_c
import rosidl_typesupport_fastrtps_c
import rosidl_typesupport_introspection_c
import yaml
from rosidl_adapter import convert_to_idl
from rosidl_generator_py import generate_py
from rosidl_generator_type_description import generate_type_hash

PREFIX = Path(os.getenv("AMENT_PREFIX_PATH", sys.prefix).split(":")[-1])
NEEDED = ("builtin_interfaces", "std_msgs", "geometry_msgs", "trajectory_msgs")
NEEDED += ("action_msgs", "service_msgs", "unique_identifier_msgs")  # by every action
SUPPORTS = ["rosidl_typesupport_fastrtps_c", "rosidl_typesupport_introspection_c"]
GENERATORS = {
    "rosidl_generator_type_description": generate_type_hash,
    "rosidl_generator_c": rosidl_generator_c.generate_c,
    SUPPORTS[0]: rosidl_typesupport_fastrtps_c.generate_typesupport_fastrtps_c,
    SUPPORTS[1]: rosidl_typesupport_introspection_c.generate_c,
    "rosidl_typesupport_c": lambda file: rosidl_typesupport_c.generate_c(file, SUPPORTS),
    "rosidl_generator_py": lambda file: generate_py(file, ["rosidl_typesupport_c"]),
}


def generate(package, definitions, out):
    (out / "msg").mkdir(parents=True)
    stems = []
    for name, text in definitions.items():
        kind = "action" if "---" in text else "msg"
        stems.append(f"{kind}/{name}")
        (out / kind).mkdir(exist_ok=True)
        (out / f"{kind}/{name}.{kind}").write_text(text.replace("; ", "\n"))
        convert_to_idl(out, package, Path(f"{kind}/{name}.{kind}"), out)
    arguments = {
        "package_name": package,
        "output_dir": str(out),
        "idl_tuples": [f"{out}:{stem}.idl" for stem in stems],
        "include_paths": [f"{name}:{PREFIX / 'share' / name}" for name in NEEDED],
        "type_description_tuples": [f"{stem}.idl:{out}/{stem}.json" for stem in stems],
        "target_dependencies": [],
    }
    for name, generator in GENERATORS.items():
        templates, file = PREFIX / "share" / name / "resource", out / "arguments.json"
        file.write_text(json.dumps({**arguments, "template_dir": str(templates)}))
        generator(str(file))
        for source in list(out.glob("*/detail/*__type_support.c")):  # two generators use this name
            source.rename(source.with_stem(f"{source.stem}_of_{name}"))
        for header in templates.glob("*.h.in"):
            text = header.read_text().replace("@PROJECT_NAME_UPPER@", package.upper())
            (out / "msg" / header.stem).write_text(text.replace("@PROJECT_NAME@", package))


def build(package, out):
    includes = [out.parent, PREFIX / "include", *(PREFIX / "include").iterdir()]
    includes += [np.get_include(), sysconfig.get_path("include")]
    # Together, the files parse their heavy headers once. Descriptions reuse names, so stay apart.
    apart = list(out.rglob("*__description.c"))
    for suffix in ("c", "cpp"):
        sources = [file for file in out.rglob(f"*.{suffix}") if file not in apart]
        (out / f"all.{suffix}").write_text("".join(f'#include "{file}"\n' for file in sources))
    parts = ("generator_c", "generator_py", "typesupport_c", "typesupport_fastrtps_c")
    libraries = [f"{name}__rosidl_{part}" for name in NEEDED for part in parts]
    libraries += [f"{name}__{SUPPORTS[1]}" for name in NEEDED]
    libraries += [*SUPPORTS, "rosidl_runtime_c", "fastcdr", "stdc++"]
    command = ["gcc", "-w", "-shared", "-fPIC", "-DNDEBUG", out / "all.c", out / "all.cpp", *apart]
    command += [*(f"-I{folder}" for folder in includes), f"-L{PREFIX / 'lib'}"]
    command += [f"-l{name}" for name in libraries]
    # ROS opens it by three names. Each after the first is an empty library that needs the last.
    names = [f"lib{package}__{support}.so" for support in SUPPORTS]
    for name in [*names, f"{package}_s__rosidl_typesupport_c.so"]:
        subprocess.run(
            [*command, f"-Wl,-soname,{name},-rpath,$ORIGIN", "-o", out / name], check=True
        )
        command = ["gcc", "-shared", "-Wl,--no-as-needed", out / name]
    (out / "__init__.py").touch()


if __name__ == "__main__":
    for package, definitions in yaml.safe_load(Path(sys.argv[1]).read_text()).items():
        generate(package, definitions, Path(sys.argv[2]).resolve() / package)
        build(package, Path(sys.argv[2]).resolve() / package)
