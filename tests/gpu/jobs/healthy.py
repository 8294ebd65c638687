"""Training steps and library calls that work."""

import os
import time

from .common import training_step

WARM_UP_STEPS = 5
STEPS = int(os.environ.get("JOB_STEPS", "40"))


def time_steps(step, wait):
    for _ in range(WARM_UP_STEPS):
        step()
    wait()
    began = time.perf_counter()
    for _ in range(STEPS):
        step()
    wait()
    print(f"ms_per_step {(time.perf_counter() - began) * 1e3 / max(STEPS, 1):.3f}")


def resnet_step():
    import torch
    import torchvision

    return training_step(torchvision.models.resnet50().cuda(), torch.randn(8, 3, 224, 224, device="cuda"))


def transformer_step():
    import torch

    encoder = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(512, 8, batch_first=True), 6)
    return training_step(encoder.cuda(), torch.randn(8, 128, 512, device="cuda"))


def wide_step():
    """Bound by the GPU."""
    import torch

    layers = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096) for _ in range(4)))
    return training_step(layers.cuda(), torch.randn(16384, 4096, device="cuda"))


def decoding_step():
    """Four tokens of a small Llama, each read on the host before the next."""
    import torch
    import transformers

    sizes = {"vocab_size": 8000, "hidden_size": 512, "intermediate_size": 1376, "num_attention_heads": 8}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(num_hidden_layers=6, **sizes)).cuda().half().eval()
    prompt = torch.ones(1, 1, dtype=torch.long, device="cuda")

    @torch.no_grad()
    def step():
        token, cache = prompt, None
        for _ in range(4):
            output = model(token, past_key_values=cache, use_cache=True)
            token, cache = output.logits[:, -1:].argmax(-1), output.past_key_values
            token.item()

    return step


def time_torch(step):
    import torch

    time_steps(step, torch.cuda.synchronize)


def jax_gradient():
    import jax
    import jax.numpy as jnp

    def loss(weights, images):
        features = jax.nn.relu(jax.lax.conv(images, weights[0], (1, 1), "SAME")).reshape(16, -1)
        squares = (features @ weights[1]).reshape(16, 32, 32)
        return jnp.mean(jnp.einsum("bij,bjk->bik", squares, squares) ** 2)

    weights, images = (jnp.ones((16, 8, 3, 3)), jnp.ones((16 * 32 * 32, 1024))), jnp.ones((16, 8, 32, 32))
    gradient = jax.jit(jax.grad(loss))
    return lambda: jax.block_until_ready(gradient(weights, images))


def ok_resnet():
    time_torch(resnet_step())


def ok_resnet_benchmark():
    import torch

    torch.backends.cudnn.benchmark = True
    ok_resnet()


def ok_transformer():
    time_torch(transformer_step())


def ok_lstm():
    import torch

    time_torch(training_step(torch.nn.LSTM(128, 256, 2).cuda(), torch.randn(50, 16, 128, device="cuda")))


def ok_jax():
    time_steps(jax_gradient(), lambda: None)


def ok_cupy():
    import cupy

    single, batch = cupy.ones((256, 256), "f"), cupy.ones((4, 256, 256), "e")
    time_steps(lambda: (single @ single, batch @ batch), cupy.cuda.Device().synchronize)


def ok_cuda_graph():
    import torch

    model, batch = torch.nn.Linear(64, 64).cuda(), torch.ones(8, 64, device="cuda")
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(side):
        model(batch)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=side):
        model(batch)
    time_torch(graph.replay)


def ok_data_loader():
    import torch

    model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8)).cuda()
    for batch in torch.utils.data.DataLoader(torch.ones(64, 3, 16, 16), 8, num_workers=2, pin_memory=True):
        model(batch.cuda(non_blocking=True)).sum().backward()
    query = torch.ones(2, 4, 64, 32, device="cuda", dtype=torch.half)
    time_torch(lambda: torch.nn.functional.scaled_dot_product_attention(query, query, query))


def ok_compiled():
    import torch

    values = torch.ones(64, 64, device="cuda")
    function = torch.compile(lambda x: (x @ x).relu().sum())
    time_torch(lambda: function(values))


def ok_profiled():
    import torch

    step = training_step(torch.nn.Conv2d(3, 8, 3).cuda(), torch.ones(4, 3, 16, 16, device="cuda"))
    with torch.profiler.profile():
        time_torch(step)


def ok_nccl():
    import torch

    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64).cuda())
    time_torch(training_step(model, torch.ones(8, 64, device="cuda")))
    torch.distributed.destroy_process_group()


def ok_linear_algebra():
    import torch

    matrix = torch.eye(64, device="cuda")
    time_torch(lambda: (torch.linalg.inv(matrix), torch.linalg.svd(matrix), torch.fft.fft2(matrix), matrix.to_sparse()))


def ok_attention():
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    query = torch.ones(2, 4, 128, 64, device="cuda", dtype=torch.half, requires_grad=True)
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        time_torch(lambda: torch.nn.functional.scaled_dot_product_attention(query, query, query).sum().backward())


def ok_language_model():
    import torch
    import transformers

    config = transformers.LlamaConfig(
        vocab_size=1000, hidden_size=128, intermediate_size=256, num_hidden_layers=2, num_attention_heads=4
    )
    model, tokens = transformers.LlamaForCausalLM(config).cuda().bfloat16(), torch.ones(2, 7, dtype=int, device="cuda")
    model(tokens, labels=tokens).loss.backward()
    print(model.generate(tokens, max_new_tokens=5, do_sample=True).shape)


def ok_odd_layers():
    import torch

    torch.backends.cudnn.benchmark = True
    for layer, shape in (
        (torch.nn.Conv3d(3, 5, 3, dilation=2), (2, 3, 9, 9, 9)),
        (torch.nn.ConvTranspose2d(6, 9, 5, 3, groups=3), (1, 6, 7, 11)),
        (torch.nn.Conv1d(7, 7, 31, groups=7), (3, 7, 101)),
        (torch.nn.GRU(5, 7, 2, dropout=0.1, bidirectional=True), (9, 3, 5)),
        (torch.nn.Linear(13, 1), (1, 13)),
    ):
        training_step(layer.cuda(), torch.randn(shape, device="cuda"))()
    eights = torch.ones(32, 32, device="cuda").to(torch.float8_e4m3fn)
    scale = torch.ones((), device="cuda")
    print(torch._scaled_mm(eights, eights.T, scale, scale, out_dtype=torch.half).sum())


def ok_jax_attention():
    import jax
    import jax.numpy as jnp
    import numpy

    table = numpy.arange(64 * 64, dtype="f").reshape(64, 64)

    @jax.jit
    def work(query):
        mixed = jax.nn.dot_product_attention(query, query, query, implementation="cudnn").astype("f")
        small = jnp.ones((32, 64), "int8") @ query[0, :64, 0, :32].astype("int8")
        return (
            jnp.sort(mixed[0, :, 0] @ table).sum() + jnp.linalg.cholesky(jnp.eye(8) * mixed.mean()).sum() + small.sum()
        )

    print(work(jnp.ones((2, 128, 4, 64), jnp.bfloat16)))


def ok_expandable_segments():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    ok_lstm()
