"""The search for a fix. Setters and Finalize run on real cuDNN; what needs a GPU runs on the simulated machine."""

import pytest

from replay.common import fix_of, on_real_cudnn, outcome_of, record
from support import sim

# Each setter's descriptor and arguments, and the changed arguments of its fix.
SETTERS = {
    "Tensor4dDescriptor": ("Tensor", "0, 0, 4, 32, 4096, 4096", {"n": 3}),
    "TensorNdDescriptorEx": ("Tensor", "0, 2, 4, [524288, 4096, 1, 1]", {"dimA": [524287, 4096, 1, 1]}),
    "TensorNdDescriptor": (
        "Tensor",
        "0, 4, [1, 3, 32768, 32768], [1, 1, 98304, 3]",
        {"dimA": [1, 1, 32768, 32768], "strideA": [1, 1, 32768, 1]},
    ),
    "Tensor4dDescriptorEx": ("Tensor", "10, 2, 3, 4, 5, 60, 20, 5, 1", {"dataType": 4}),
    "FilterNdDescriptor": ("Filter", "0, 0, 2, [8, 3]", {"nbDims": 3, "filterDimA": [8, 3, 1]}),
    "Filter4dDescriptor": ("Filter", "5, 2, 8, 0, 3, 3", {"c": 1}),
    "Convolution2dDescriptor": ("Convolution", "-1, 0, 1, 0, 1, 1, 1, 9", {"pad_h": 0, "v": 1, "computeType": 0}),
    "ConvolutionGroupCount": ("Convolution", "0", {"groupCount": 1}),
    "LRNDescriptor": ("LRN", "5, 1e-4, 0.001, 2.0", {"lrnBeta": 0.01}),
    "RNNDescriptor_v8": ("RNN", "0, 2, 2, 0, 0, 0, 0, 0, 8, 16, 32, 1, 0, 0", {"hiddenSize": 32}),
    "RNNDataDescriptor": (
        "RNNData",
        "0, 0, 70000, 3, 4, [70000, 66000, 9], 0",
        {"maxSeqLength": 65535, "seqLengthArray": [65535, 65535, 9]},
    ),
}


def setter_call(name, kind, arguments):
    return f"cudnn.cudnnSet{name}(new(cudnn.cudnnCreate{kind}Descriptor), {arguments})"


@pytest.mark.parametrize("major", [8, 9])
def test_setters_get_the_nearest_values_that_pass(job, major):
    record(on_real_cudnn(job, major), "\n".join(setter_call(name, *case[:2]) for name, case in SETTERS.items()))
    outcomes = {outcome["call"]["function"].removeprefix("cudnnSet"): outcome for outcome in job.replay("--all")}
    assert {name: outcome["fix"]["args"] for name, outcome in outcomes.items()} == {
        name: case[2] for name, case in SETTERS.items()
    }

    def fixed_call(name):
        values = list((outcomes[name]["call"]["args"] | outcomes[name]["fix"]["args"]).values())[1:]
        return setter_call(name, SETTERS[name][0], ", ".join(map(str, values)))

    record(job, "\n".join(f"ok({fixed_call(name)})" for name in SETTERS), shim=False)


def test_a_size_that_passes_only_because_its_strides_wrap_is_no_fix(job):
    """cuDNN accepts [2, 65536, 32768, 1], whose first stride wraps round to a negative number."""
    fix = fix_of(on_real_cudnn(job), setter_call("Tensor4dDescriptor", "Tensor", "0, 0, 2, 65537, 32768, 1"))
    sizes = {"n": 2, "c": 65537, "h": 32768} | fix["args"]
    assert sizes["n"] * sizes["c"] * sizes["h"] < 2**31


@pytest.mark.parametrize("major", [8, 9])
def test_a_backend_result_is_given_the_shape_that_the_convolution_makes(job, major):
    fix = fix_of(on_real_cudnn(job, major), "backend_convolution(y=(2, 8, 16, 16))")
    expected = {"TENSOR_DIMENSIONS": [2, 8, 14, 14], "TENSOR_STRIDES": [1568, 196, 14, 1]}
    assert fix["args"] == {"descriptor": {"Y": expected}}


def test_a_backend_tensor_is_given_an_alignment(job):
    fix = fix_of(on_real_cudnn(job), "backend_tensor(1, (2, 4, 8, 8), alignment=2)")
    assert (fix["args"], fix["kinds"]) == ({"descriptor": {"TENSOR_BYTE_ALIGNMENT": [16]}}, ["alignment"])


def test_an_undocumented_batch_limit_is_bisected_with_the_output_in_step(job):
    fix = fix_of(job.simulate(max_batch=777), "context(); convolution(x=(5000, 4, 16, 16), y=(5000, 8, 6, 6))")
    assert fix["args"] == {"xDesc": {"n": 777}, "yDesc": {"n": 777}}
    assert fix["summary"] == "xDesc.n = 777 (778 still fails)"


def test_an_undocumented_multiple_is_padded_to_with_its_leading_dimensions(job):
    code = "context(); gemm_ex(new(cublas.cublasCreate_v2), m=50, ldc=60)"
    fix = fix_of(job.simulate(gemm_m_multiple=8), code)
    assert (fix["args"], fix["kinds"], fix["status"]) == ({"m": 56, "lda": 56}, ["padding"], 0)


def test_a_fix_never_empties_the_problem(job):
    """Only m = 0 is a multiple of this within reach."""
    outcome = outcome_of(job.simulate(gemm_m_multiple=999983), "context(); gemm_ex(new(cublas.cublasCreate_v2))")
    assert (outcome["reproduced"], outcome["fix"]) == (True, None)
    assert "no fix was found" in outcome["summary"]


def test_a_change_whose_kernel_faults_is_no_fix(sim_job):
    code = "context(); gemm_ex(new(cublas.cublasCreate_v2), lda=63)"
    outcome = outcome_of(sim_job, code, env={"SIM_FAULTING_KERNEL": "gemm"})
    assert (outcome["reproduced"], outcome["fix"]) == (True, None)


def test_the_search_outlives_a_crash_of_the_library(job):
    code = "context(); gemm_ex(new(cublas.cublasCreate_v2), m=50)"
    outcome = outcome_of(job.simulate(gemm_m_multiple=8), code, env={"SIM_FAULTS": "cublasGemmEx=crash,from=3"})
    assert outcome["fix"]["args"]["m"] % 8 == 0


def test_several_faults_are_mended_together_and_nothing_else_is_changed(job):
    code = "context(); gemm_ex(new(cublas.cublasCreate_v2), data_type=14, transb=7, ldc=61)"
    fix = fix_of(job.simulate(cc=5.2), code)
    assert fix["args"] == {"transb": 0, "ldc": 64, "Atype": 0, "Btype": 0, "Ctype": 0}
    assert fix["kinds"] == ["value", "leading dimension", "type"]


def test_a_change_of_types_keeps_the_jobs_variant_of_its_compute_type(job):
    fix = fix_of(job.simulate(cc=5.2), "context(); gemm_ex(new(cublas.cublasCreate_v2), data_type=14, computeType=69)")
    assert fix["args"] == {"Atype": 0, "Btype": 0, "Ctype": 0}


def test_a_batch_stride_grows_with_its_leading_dimension(sim_job):
    matrices = "alloc(), 30, 960, alloc(), 32, 1024, ZERO, alloc(), 32, 1024"
    code = f"cublas.cublasSgemmStridedBatched(new(cublas.cublasCreate_v2), 0, 0, 32, 32, 32, ONE, {matrices}, 4)"
    assert fix_of(sim_job, f"context(); {code}")["args"] == {"lda": 32, "strideA": 1024}


@pytest.mark.parametrize(
    ("call", "changed"),
    [
        ("device_factors()", {"ldc": 64}),
        ("pointer_arrays()", {"ldb": 32}),
        ("groups()", {"lda_array": [8, 16]}),
        ("vector_product()", {"lda": 48}),
        ("missing_device()", {"dev": 0}),
        ("cuda.cuCtxCreate_v2(byref(c_int64()), 11, 0)", {"flags": 10}),
    ],
)
def test_each_form_of_call_is_mended(sim_job, call, changed):
    assert fix_of(sim_job, f"context(); {call}")["args"] == changed


def test_a_pointer_is_aligned(job):
    job.simulate(sim.folder(cublas="12.4.5"))  # cuBLAS 13 takes any workspace
    outcome = outcome_of(job, "context(); cublas.cublasSetWorkspace_v2(new(cublas.cublasCreate_v2), alloc() + 8, 64)")
    assert outcome["fix"]["summary"] == "workspace aligned to 256 bytes"
    assert int(outcome["fix"]["args"]["workspace"], 16) == int(outcome["call"]["args"]["workspace"], 16) + 248


def test_a_search_for_engines_that_found_none_is_replayed(job):
    outcome = outcome_of(job.simulate(engines=0), "context(); no_engine()")
    assert (outcome["reproduced"], outcome["status"], outcome["found_nothing"]) == (True, 0, True)
    assert outcome["fix"] is None
    [outcome] = job.replay(env={"SIM_ENGINES": 2})
    assert (outcome["reproduced"], outcome["status"]) == (False, 0)
