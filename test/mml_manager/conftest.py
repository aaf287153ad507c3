import fcntl
import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

SOURCES = [
    Path(__file__).parent / "adapters" / name
    for name in ("compile_messages.py", "look_alikes.yaml")
]


@pytest.fixture(scope="session")
def detector_messages(request):
    """Makes the look-alike packages importable, here and in children. Installed ones go first."""
    version = b"".join([sys.prefix.encode(), *(file.read_bytes() for file in SOURCES)])
    cache = request.config.cache.mkdir("detector_messages")
    folder = cache / hashlib.sha256(version).hexdigest()[:16]
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests may run in several processes
        if not folder.is_dir():
            unfinished = Path(tempfile.mkdtemp(dir=cache))
            command = [sys.executable, *SOURCES, unfinished]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            unfinished.rename(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path, str(folder)])
        paths = filter(None, [os.getenv("PYTHONPATH"), str(folder)])
        patch.setenv("PYTHONPATH", os.pathsep.join(paths))
        yield
