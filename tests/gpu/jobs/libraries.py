"""Jobs that get the wrong copy of a library."""

import os
import subprocess
import tempfile
from pathlib import Path

from .common import cause, run_other_job


@cause("library.shadowed", "LD_PRELOAD")
def bad_old_cudnn():
    """The system's older cuDNN shadows the one that PyTorch comes with, and no call fails."""
    listed = subprocess.run(["ldconfig", "-p"], capture_output=True, text=True, check=True).stdout.splitlines()
    system_copy = next(line.split()[-1] for line in listed if "libcudnn.so.9" in line)
    run_other_job("ok_lstm", LD_PRELOAD=f"{os.environ.get('LD_PRELOAD', '')} {system_copy}")


@cause("driver.stub", "stubs")
def bad_stub_driver():
    """The toolkit's stub libcuda is first on LD_LIBRARY_PATH."""
    folder = Path(tempfile.mkdtemp(), "stubs")
    folder.mkdir()
    (folder / "libcuda.so.1").symlink_to(next(Path("/usr/local").glob("cuda*/**/stubs/libcuda.so")))
    run_other_job("ok_lstm", LD_LIBRARY_PATH=f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}")
