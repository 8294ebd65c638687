"""A failing job with private words in every place that can hold them."""

import sys
import textwrap

from support import sim

UUID = "5e1f0c2a-77aa-4bb1-9c3d-0123456789ab"
SECRETS = ["marguerite", "okonkwo", "hunter2", UUID, UUID[:8], "5e1f"]
PRIVATE_JOB = f"""
    from simgpu import *
    context()
    launch(kernel("marguerite_gather"))
    cuda.cuModuleLoad(byref(c_void_p()), "/home/okonkwo/kernels/{UUID}.cubin")
    cuda.cuMemAlloc_v2(byref(c_void_p()), 1 << 50)
    raise SystemExit(1)
"""


def record_private_job(job):
    home = job.folder / "home" / "marguerite"
    for name in ("cuda", "nvidia-ml"):
        sim.install(home / "lib", name)
    job.simulate(home / "lib", holders="77:/home/okonkwo/bin/python --token hunter2:80000")
    (home / "train.py").write_text(textwrap.dedent(PRIVATE_JOB))
    variables = {"NVIDIA_VISIBLE_DEVICES": f"GPU-{UUID},GPU-5e1f", "XLA_FLAGS": "--xla_dump_to=/tmp/x_marguerite"}
    job.run(sys.executable, home / "train.py", "--key=hunter2", cwd=home, env=variables, status=1)
    return job
