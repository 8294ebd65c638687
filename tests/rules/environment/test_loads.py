"""Libraries that do not load, under the system's own loader."""

import shutil

import pytest

from shim.common import run_unchanged
from support import build, real, sim
from support.findings import assert_finding
from support.job import PYTHON

OPEN = "import ctypes, sys\nctypes.CDLL(sys.argv[1])"
USES = "int cudaFree(void *);\nint run(void) { return cudaFree(0); }"
OPENER = """
    #include <dlfcn.h>
    #include <stdio.h>
    int main(int argc, char **argv) {
        for (int i = 1; i < argc; i++) {
            void *library = dlopen(argv[i], RTLD_NOW);
            const char *reason = dlerror();
            printf("%d %s\\n", library != NULL, reason ? reason : "no error");
            printf("%d\\n", dlerror() == NULL);
        }
    }
"""


def library(path, source, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(build.plugin(f"{source}\n", f"-Wl,-soname,{path.name}", *flags), path)


def text_of(finding):
    return "\n".join([*(f"{detail['label']} {detail['text']}" for detail in finding["details"]), finding["fix"]])


@pytest.mark.fires("library.unloaded")
@pytest.mark.spares("routine.load")
def test_a_dependency_is_missing_and_a_fitting_copy_lies_in_the_environment(job):
    packages = job.folder / "env/lib/python3.12/site-packages"
    runtime = library(packages / "nvidia/cuda_runtime/lib/libcudart.so.10.2", "int cudaFree(void) { return 0; }")
    job.python(OPEN, library(packages / "ext/ops.so", USES, runtime), status=1)
    report = job.explain()
    finding = report["findings"][0]
    assert_finding(finding, "library.unloaded", "proven", "libcudart.so.10.2", "ops.so")
    assert f"Put {runtime.parent} first" in finding["fix"]
    assert (finding["at"]["line"], report["routine"]) == (2, [])
    assert "libcudart.so.10.2" in job.gpushim("env", job.trace_dir).stdout


def test_an_older_copy_wins_and_lacks_a_symbol(job):
    source = "int nvJitLinkVersion(void) { return 1; }"
    packages = job.folder / "env/lib/python3.12/site-packages"
    old = library(job.folder / "old/libnvJitLink.so.12", source)
    new = library(
        packages / "nvidia/nvjitlink/lib/libnvJitLink.so.12", f"{source} void __nvJitLinkAddData_12_4(void) {{}}"
    )
    needs = "void __nvJitLinkAddData_12_4(void);\nvoid run(void) { __nvJitLinkAddData_12_4(); }"
    user = library(packages / "nvidia/sparse/lib/libsparse.so", needs, *build.link(new), "-Wl,--enable-new-dtags")
    job.python(OPEN, user, env={"LD_LIBRARY_PATH": old.parent}, status=1)
    finding = job.root_cause()
    assert_finding(finding, "library.unloaded", "proven", "__nvJitLinkAddData_12_4", "libsparse.so")
    assert [
        words for words in (f"won {old}", f"fitting {new}", "LD_LIBRARY_PATH") if words not in text_of(finding)
    ] == []


def test_the_real_cudnn_without_its_parts(job):
    alone = shutil.copy(real.cudnn(8), job.folder)
    job.python(f"{OPEN}.cudnnCreateTensorDescriptor(ctypes.byref(ctypes.c_void_p()))", alone, status=-6)
    assert_finding(job.root_cause(), "library.unloaded", "proven", "libcudnn_ops_infer.so.8", "libcudnn.so.8")


def test_an_engine_that_is_refused_after_a_library_did_not_load(job):
    source = """
        #include <dlfcn.h>
        int cudnnBackendFinalize(void) {
            static int tried;
            if (!tried++ && dlopen("libnvrtc.so.99", RTLD_NOW))
                return 0;
            return tried > 1 ? 3000 : 0;
        }"""
    cudnn = library(job.folder / "libcudnn.so.9", source)
    job.python(
        "import ctypes, sys\nfor _ in 'ab': ctypes.CDLL(sys.argv[1]).cudnnBackendFinalize(None)\nexit(1)",
        cudnn,
        status=1,
    )
    assert_finding(job.root_cause(), "library.unloaded", "likely", "libnvrtc.so.99")


@pytest.mark.fires("routine.load")
@pytest.mark.spares("library.unloaded")
@pytest.mark.parametrize(("ending", "status"), [("pass", 0), ("{}['loss']", 1)])
def test_a_probe_that_the_job_survives_is_routine(job, ending, status):
    job.python(f"import ctypes\ntry: ctypes.CDLL('libcudart.so.9.0')\nexcept OSError: pass\n{ending}", status=status)
    report = job.explain()
    assert report["findings"] == []
    assert "libcudart.so.9.0" in report["routine"][0]["summary"]


@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_the_callers_search_path_and_dlerror_are_as_without_the_shim(job, tags):
    program = shutil.copy(build.program(OPENER, "-Wl,-rpath,$ORIGIN/private", f"-Wl,{tags}"), job.folder)
    sim.install(job.folder / "private", "cudnn", "8.9.7")
    library(job.folder / "private/libplain.so", "int plain;")
    names = "libcudnn.so.8", "libplain.so", "$ORIGIN/private/libplain.so", "libcublas.so.99", "libabsent.so"
    output = run_unchanged(job, program, *names).stdout.splitlines()
    assert [line[0] for line in output[::2]] == list("11100")


@pytest.mark.unsanitized
def test_a_sanitizers_own_dlopen_is_not_disturbed(job):
    program = build.program(OPENER, "-fsanitize=address")
    old = sim.install(job.folder / "private", "cudnn", "8.9.7")
    env = {"LD_LIBRARY_PATH": old.parent, "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0"}
    output = run_unchanged(job, program, old.name, "libcublas.so.99", env=env).stdout.splitlines()
    assert [line[0] for line in output[::2]] == list("10")
    assert "libcublas.so.99" in job.gpushim("env", job.trace_dir).stdout


def test_a_program_with_nothing_to_do_with_gpus_gets_no_file_and_no_output(job):
    folder = job.folder / "my_cuda" / "libcudart"
    result = job.run(PYTHON, "-c", OPEN, folder / "libplain.so", status=1, env={"GPUSHIM_QUIET": None})
    assert ("gpushim:" in result.stderr, job.trace_dir.exists()) == (False, False)


def test_julia_names_the_library_that_it_could_not_load(job):
    job.run(real.julia(), "--startup-file=no", "-e", 'ccall((:cudnnCreate, "libcudnn.so.7"), Cint, ())', status=1)
    assert_finding(job.root_cause(), "library.unloaded", "likely", "libcudnn.so.7")


@pytest.mark.fires("library.unwatched")
@pytest.mark.spares("library.unwatched")
@pytest.mark.parametrize(("cc", "status", "grades"), [("7.5", 1, ["likely"]), ("7.0", 1, ["warning"]), ("7.5", 0, [])])
def test_a_release_that_is_too_old_to_watch_leads(job, cc, status, grades):
    job.simulate(sim.folder(cublas="9.0.0"), cc=cc)
    job.python(f"from simgpu import *; context(); Library('libcublas.so.9').load(); exit({status})", status=status)
    findings = job.explain()["findings"]
    assert [(found["rule"], found["grade"]) for found in findings[:1]] == [
        ("library.unwatched", grade) for grade in grades
    ]
