"""The true cause of each failing job of jobs.py: the rule that must lead the report, and words of its summary."""

from fnmatch import fnmatch

CAUSES = {
    "bad_softmax_huge": ("cudnn.tensor.span", "2,700,000,000", "2,147,483,647"),
    "bad_lstm_long": ("cudnn.rnn.too-long", "70,000", "65,535"),
    "bad_batchnorm": ("cudnn.operation.too-large", "900,000", "262,136"),
    "bad_conv_no_engine": ("cudnn.no-engine", "INT8", "2 groups"),
    "bad_int_mm": ("cublas.int8.layout", "17"),
    "bad_lda": ("cublas.gemm.leading-dimension", "63", "64"),
    "bad_context_flags": ("context.flags", "flags 3"),
    "bad_oom_cudnn": ("memory.device", "cudnnCreate", "libc10_cuda.so"),
    "bad_oom_jax": ("memory.device", "another process"),
    "bad_broadcast": ("memory.device", "3.6 TiB"),
    "bad_backward_oom": ("memory.device", "4 TiB"),
    "bad_jax_oom": ("memory.device", "1 TiB"),
    "bad_negative_size": ("memory.device", "cuMemAlloc"),
    "bad_double_free": ("pointer.stale", "freed"),
    "bad_inner_free": ("pointer.inside", "512 bytes"),
    "bad_copy_overrun": ("pointer.overrun", "67,108,864", "4,194,304"),
    "bad_pitch": ("driver.message", "Pitch"),
    "bad_sticky_cold": ("context.dead", "assertion", "indexSelect"),
    "bad_illegal": ("context.dead", "illegal address", "scatter_rows"),
    "bad_label": ("context.dead", "assertion", "nll_loss"),
    "bad_misaligned": ("context.dead", "misaligned", "scatter_rows"),
    "bad_host_pointer": ("context.dead", "host memory as B"),
    "bad_graph_fault": ("context.dead", "assertion", "CUDA graph"),
    "bad_capture": ("capture.refused", "cublasCreate"),
    "bad_capture_item": ("capture.refused", "cuStreamSynchronize"),
    "bad_fork": ("process.forked", "forked"),
    "bad_visible": ("device.hidden", "CUDA_VISIBLE_DEVICES=7"),
    "bad_ordinal": ("device.ordinal", "no device 5"),
    "bad_thread_context": ("context.none", "no current context"),
    "bad_event_time": ("driver.status", "without timing"),
    "bad_event_early": ("driver.status", "not reached"),
    "bad_tensor_map": ("driver.tensor-map", "200", "16"),
    "bad_opt_in": ("launch.shared-memory-opt-in", "300,000"),
    "bad_cooperative": ("launch.cooperative", "1,000,000"),
    "bad_block": ("launch.block", "2,048", "1,024"),
    "bad_grid": ("launch.grid", "70,000", "65,535"),
    "bad_shared_memory": ("launch.shared-memory", "100,000", "49,152"),
    "bad_launch_bounds": ("launch.kernel-limit", "256", "128"),
    "bad_runtime_launch": ("launch.empty", "fill"),
    "bad_no_image": ("module.architecture", "sm_80", "9.0"),
    "bad_no_symbol": ("module.missing-symbol", "shift_right"),
    "bad_new_ptx": ("module.ptx-version", "9.9"),
    "bad_extension_arch": ("module.architecture", "old_kernel", "sm_80"),
    "bad_old_cudnn": ("library.shadowed", "LD_PRELOAD"),
    "bad_stub_driver": ("driver.stub", "stubs"),
}


def assert_true_cause(name, finding):
    rule, *words = CAUSES[name]
    assert fnmatch(finding["rule"], rule), finding["summary"]
    assert finding["grade"] in ("proven", "likely")
    assert [word for word in words if word not in finding["summary"]] == [], finding["summary"]
