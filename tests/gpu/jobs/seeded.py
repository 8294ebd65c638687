"""Jobs whose numbers must be the same on every run."""

import os

from .common import training_step


def seeded_torch():
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    import torch

    torch.use_deterministic_algorithms(True)
    torch.manual_seed(1)
    layers = [torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8), torch.nn.Flatten(2), torch.nn.Linear(196, 32)]
    model = torch.nn.Sequential(*layers, torch.nn.LSTM(32, 16)).cuda()
    step = training_step(model, torch.randn(4, 3, 16, 16, device="cuda"))
    print([step().item().hex() for _ in range(10)])


def seeded_jax():
    os.environ["XLA_FLAGS"] = "--xla_gpu_deterministic_ops=true --xla_gpu_autotune_level=0"
    import jax

    images = jax.random.normal(jax.random.key(1), (4, 4, 16, 16))
    features = jax.lax.conv(images, images[:, :, :3, :3], (1, 1), "SAME").reshape(64, 64)
    print(float((features @ features).sum()).hex())


def seeded_cupy():
    import cupy

    matrix = cupy.sin(cupy.arange(128 * 128, dtype="f")).reshape(128, 128)
    print(float((matrix @ matrix).sum()).hex())
