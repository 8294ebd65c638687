"""Makes real frameworks raise what the rows of signatures.txt describe: `python3 refusals.py NAME [WRAPPER]`.

A row's `seen` column names its function, whose last statement fails. A wrapper passes its exception on.
"""

import ctypes
import io
import os
import sys
import tempfile

NAME, *WRAPPER = sys.argv[1:]

if NAME.startswith(("torch", "triton")):
    import torch
    from torch import nn
    from torch.nn import functional
if NAME.startswith("triton"):
    import triton
    import triton.language as tl

    @triton.jit
    def fill(x, size: tl.constexpr):
        tl.store(x + tl.arange(0, size), 1.0)

    @triton.jit
    def multiply(x, steps, size: tl.constexpr):
        tile = tl.arange(0, size)[:, None] * size + tl.arange(0, size)[None, :]
        total = tl.zeros((size, size), tl.float32)
        for step in range(steps):
            total += tl.dot(tl.load(x + step * 16384 + tile), tl.load(x + step * 32768 + tile))
        tl.store(x + tile, total.to(tl.float16))


def ones(*shape, **options):
    return torch.ones(*shape, device="cuda", **options)


def scaled_step(dtype, other_optimizer=None):
    model, scaler = nn.Linear(8, 8).to("cuda", dtype), torch.amp.GradScaler("cuda")
    scaler.scale(model(ones(4, 8, dtype=dtype)).float().sum()).backward()
    scaler.step(other_optimizer or torch.optim.SGD(model.parameters()))


def join_nccl():
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)


def through_checkpoint(value, place):
    file = io.BytesIO()
    torch.save(value, file)
    return torch.load(io.BytesIO(file.getvalue()), map_location=place)


# ---- PyTorch ----


def torch_pin_gpu_tensor():
    next(iter(torch.utils.data.DataLoader(ones(8, 8), pin_memory=True)))


def torch_linalg_not_finite():
    torch.linalg.eigh(ones(16, 16) * float("nan"))


def torch_cholesky():
    torch.linalg.cholesky(ones(16, 16))


def torch_scaler_fp16_weights():
    scaled_step(torch.float16)


def torch_scaler_bf16():
    scaled_step(torch.bfloat16)


def torch_scaler_no_gradients():
    scaled_step(torch.float32, torch.optim.SGD(nn.Linear(8, 8).cuda().parameters()))


def torch_generator_device():
    torch.set_default_device(ones(1).device)
    next(iter(torch.utils.data.DataLoader(range(8), shuffle=True)))


def torch_rng_state_device():
    torch.set_rng_state(through_checkpoint(torch.get_rng_state(), "cuda"))


def torch_optimizer_state_device():
    model = nn.Linear(8, 8)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(8)).sum().backward()
    optimizer.step()
    model.cuda()(ones(8)).sum().backward()
    optimizer.step()


def torch_weights_on_cpu():
    nn.Conv2d(3, 8, 3)(ones(1, 3, 8, 8))


def torch_input_on_cpu():
    nn.Conv2d(3, 8, 3).cuda()(torch.ones(1, 3, 8, 8))


def torch_mixed_devices():
    nn.Embedding(8, 8).cuda()(torch.arange(4))


def torch_lengths_device():
    nn.utils.rnn.pack_padded_sequence(ones(4, 2, 8), torch.tensor([4, 3]).cuda())


def torch_meta_tensor():
    nn.Linear(8, 8, device="meta").to(ones(1).device)


def torch_label_type():
    functional.nll_loss(ones(4, 8), ones(4, dtype=torch.int32))


def torch_integer_matmul():
    ones(8, 8, dtype=torch.long) @ ones(8, 8, dtype=torch.long)


def torch_fp8_layout():
    matrix = ones(64, 64).to(torch.float8_e4m3fn)
    torch._scaled_mm(matrix, matrix, ones(1), ones(1), out_dtype=torch.bfloat16)


def torch_rnn_eval_backward():
    nn.LSTM(8, 8).cuda().eval()(ones(4, 2, 8))[0].sum().backward()


def torch_attention_backend():
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.FLASH_ATTENTION):
        functional.scaled_dot_product_attention(*[ones(1, 2, 16, 64)] * 3)


def torch_attention_batch():
    nn.TransformerEncoderLayer(32, 4, 32, batch_first=True).cuda()(ones(70000, 4, 32))


def torch_collective_cpu_tensor():
    ones(1), join_nccl()
    torch.distributed.all_reduce(torch.ones(8))


def torch_allocator_option():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "max_split_size:128"
    ones(1)


def torch_linalg_threads():
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(torch.inverse, [torch.eye(4, device="cuda")] * 8))


# ---- Triton ----


def triton_pointer():
    ones(1), fill[(1,)](torch.ones(64), 64)


def triton_power_of_two():
    fill[(1,)](ones(96), 96)


def triton_block_size():
    fill[(1,)](ones(1 << 21), 1 << 21)


def triton_shared_memory():
    multiply[(1,)](ones(1 << 20, dtype=torch.half), 16, 128, num_stages=8)


def triton_host_build():
    os.environ |= {"CC": "false", "TRITON_CACHE_DIR": tempfile.mkdtemp()}
    fill[(1,)](ones(64), 64)


# ---- JAX ----


def jax_donated():
    import jax

    weights = jax.numpy.ones(8)
    jax.jit(lambda x: x + 1, donate_argnums=0)(weights)
    print(weights)


def jax_donated_twice():
    import jax

    weights = jax.numpy.ones(8)
    jax.jit(lambda x, y: (x + 1, y + 1), donate_argnums=(0, 1))(weights, weights)[0].block_until_ready()


def jax_mixed_devices():
    import jax

    first, second = (jax.device_put(jax.numpy.ones(8), jax.devices(kind)[0]) for kind in ("gpu", "cpu"))
    first + second


def jax_ffi_handler():
    import jax

    x = jax.numpy.ones(8)
    jax.ffi.ffi_call("rms_norm", jax.ShapeDtypeStruct(x.shape, x.dtype))(x).block_until_ready()


# ---- CuPy ----


def cupy_numpy_operand():
    import cupy
    import numpy as np

    cupy.add(cupy.ones(8), np.ones(8))


def cupy_numpy_assignment():
    import cupy
    import numpy as np

    cupy.ones((2, 8))[0] = np.ones(8)


def cupy_dtype():
    import cupy
    import numpy as np

    cupy.ones(8), cupy.asarray(np.array([1, None]))


# ---- The calls that CUDA.jl and a CUDA-aware MPI make ----


def driver_ipc_pool_memory():
    cuda, context, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
    cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxSetCurrent(context)
    assert cuda.cuMemAllocAsync(ctypes.byref(address), ctypes.c_size_t(1 << 20), None) == 0
    sys.exit(cuda.cuIpcGetMemHandle(ctypes.create_string_buffer(64), address))


# ---- Wrappers ----


def fail(*_):
    globals()[NAME]()


def spawn():
    torch.multiprocessing.spawn(fail)


def pool():
    with torch.multiprocessing.get_context("spawn").Pool(1) as workers:
        workers.apply(fail)


def loader():
    next(iter(torch.utils.data.DataLoader([0], collate_fn=fail, num_workers=1, multiprocessing_context="spawn")))


def inductor():
    torch._inductor.config.compile_threads = 1
    x = ones(96)
    torch.compile(lambda: fill[(1,)](x, 96), fullgraph=True)()


if __name__ == "__main__":
    globals()[WRAPPER[0] if WRAPPER else NAME]()
