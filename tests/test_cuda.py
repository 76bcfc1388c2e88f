import ctypes
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import oracle

import gpu_gp
from gpu_gp.backends import choice, driver
from gpu_gp.backends.kernel import Variant, kernel_source
from gpu_gp.programs.packed import BOOLEAN_OPCODES, NUMERIC_OPCODES


@pytest.mark.parametrize(
    ("architecture", "variant"),
    [
        ("sm_75", Variant("uint64", "ERRORS", BOOLEAN_OPCODES)),
        ("sm_90", Variant("uint64", "MATCHES", BOOLEAN_OPCODES)),
        ("sm_120", Variant("uint64", "OUTPUTS", 0).rounded_up()),
        ("sm_90", Variant("float32", "LOSSES", 0).rounded_up()),
        ("sm_120", Variant("float64", "LOSSES", NUMERIC_OPCODES, 2)),
        ("sm_75", Variant("int64", "LOSSES", 0).rounded_up()),
        ("sm_90", Variant("float32", "OUTPUTS", NUMERIC_OPCODES)),
        ("sm_75", Variant("float32", "MOMENTS", NUMERIC_OPCODES, 1)),
    ],
)
def test_nvrtc_compiles_the_kernel(need, architecture, variant):
    found = [
        file for folder in sys.path for file in Path(folder).glob("nvidia/*/lib/libnvrtc.so.12")
    ]
    nvrtc, program = ctypes.CDLL(str(need(found, "NVRTC")[0])), ctypes.c_void_p()
    source = kernel_source(variant).encode()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernel.cu", 0, None, None) == 0
    flags = [b"--std=c++17", f"-arch={architecture}".encode()]
    status = nvrtc.nvrtcCompileProgram(program, len(flags), (ctypes.c_char_p * len(flags))(*flags))
    log = ctypes.create_string_buffer(2**20)
    nvrtc.nvrtcGetProgramLog(program, log)
    assert (status, log.value) == (0, b"")


def test_a_generation_is_one_launch_and_allocates_nothing(host_gpu):
    counts = []

    def note(_):
        counts.append((len(host_gpu.launches), len(host_gpu.allocations)))

    gpu_gp.run("mux11", backend="cuda", population=500, generations=8, seed=1, on_generation=note)
    assert counts == [(counts[0][0] + generation, counts[0][1]) for generation in range(9)]


def test_work_past_the_launch_limit_is_split(host_gpu, monkeypatch):
    evaluator = gpu_gp.Evaluator("parity16", "cuda")
    monkeypatch.setattr(sys.modules["gpu_gp.backends.cuda"], "MOST_TILES_A_LAUNCH", 3)
    assert evaluator.losses(["and(d15, d14)"]).tolist() == [2**15]
    assert [tiles for _, tiles in host_gpu.launches[-3:]] == [3, 3, 2]
    assert evaluator.outputs(["d15"])[0].tolist() == [False] * 2**15 + [True] * 2**15


def test_evaluators_that_share_a_device_keep_their_own_cases(host_gpu):
    small, large = gpu_gp.Evaluator("mux6", "cuda"), gpu_gp.Evaluator("mux11", "cuda")
    for _ in range(2):
        assert (small.losses("d0")[0], large.losses(oracle.MUX11)[0]) == (24, 0)


def test_auto_takes_the_gpu_except_for_a_few_dozen_cases(host_gpu):
    assert [gpu_gp.Evaluator(name).backend for name in ("mux6", "mux11")] == ["cpu", "cuda"]


def test_cuda_never_falls_back(refusal, pretend_gpus, monkeypatch):
    def no_library(name):
        raise OSError(name)

    monkeypatch.setattr(ctypes, "CDLL", no_library)
    assert "no NVIDIA driver" in refusal("run", "mux11", "--backend", "cuda")
    assert "no NVIDIA driver" in refusal("run", "mux11", "--device", "0")


def test_a_missing_device_is_named(host_gpu, refusal):
    assert "no device 3" in refusal("run", "mux11", "--device", "3")


@pytest.mark.parametrize(
    ("capability", "version", "package"),
    [((9, 0), 13_000, "cuda13x"), ((7, 0), 13_000, "cuda12x"), ((9, 0), 12_040, "cuda12x")],
)
def test_a_gpu_without_cupy_is_told_the_command(
    pretend_gpus, monkeypatch, caplog, capability, version, package
):
    pretend_gpus(driver.Gpu("A card", capability, version))
    monkeypatch.setattr(choice, "find_spec", lambda name: None)
    assert gpu_gp.Evaluator("mux11").backend == "cpu"
    assert f"-m pip install 'cupy-{package}[ctk]" in caplog.text


def test_a_failing_launch_is_reported(host_gpu, monkeypatch, cli):
    def fail(*_):
        raise RuntimeError("no kernel image\nis available")

    monkeypatch.setattr(host_gpu.RawKernel, "__call__", fail)
    assert "CuPy failed on Host GPU: no kernel image is available" in cli("info").stdout


def test_the_driver_is_asked_through_its_c_interface(need, tmp_path, monkeypatch):
    source = """
        #include <string.h>
        int cuInit(unsigned flags) { return 0; }
        int cuDriverGetVersion(int* version) { *version = 12040; return 0; }
        int cuDeviceGetCount(int* count) { *count = 1; return 0; }
        int cuDeviceGet(int* device, int index) { *device = index; return 0; }
        int cuDeviceGetName(char* name, int size, int device) { strcpy(name, "Card"); return 0; }
        int cuDeviceGetAttribute(int* to, int which, int device) { *to = which - 67; return 0; }
    """
    build = [need(shutil.which("gcc"), "gcc"), "-shared", "-xc", "-", "-o", tmp_path / "driver.so"]
    subprocess.run(build, input=source, text=True, check=True)
    library = ctypes.CDLL(str(tmp_path / "driver.so"))
    monkeypatch.setattr(ctypes, "CDLL", lambda name: library)
    assert driver.gpus() == [driver.Gpu("Card", (8, 9), 12_040)]


@pytest.mark.parametrize("words", [2**20, 2**19])
def test_too_little_memory_splits_the_work(host_gpu, monkeypatch, words):
    monkeypatch.setattr(host_gpu.memory, "words", host_gpu.memory.taken + words)
    texts = [f"if(d{at % 14}, d{at % 13}, xor(d{at % 11}, d0))" for at in range(4100)]
    on_gpu, on_cpu = (gpu_gp.Evaluator("parity14", each) for each in ("cuda", "cpu"))
    assert (on_gpu.outputs(texts) == on_cpu.outputs(texts)).all()
    assert (on_gpu.losses(texts) == on_cpu.losses(texts)).all()


def test_too_little_memory_changes_no_formula(host_gpu, monkeypatch):
    options = {"method": "tree", "backend": "cuda", "seed": 1, "generations": 2, "population": 300}
    roomy = gpu_gp.run("sunspots", **options)
    monkeypatch.setattr("gpu_gp.backends.cuda.LEAST_WORDS", 1)
    choice.cuda_backend(0)._free_memory()
    monkeypatch.setattr(host_gpu.memory, "words", host_gpu.memory.taken + 20_000)
    assert gpu_gp.run("sunspots", **options).program == roomy.program
    assert any(call == "moments" for call, _ in choice.cuda_backend(0)._most)


def test_cases_that_cannot_fit_say_what_to_lower(host_gpu, monkeypatch, cli):
    monkeypatch.setattr(host_gpu.memory, "words", host_gpu.memory.taken + 450_000)
    done = cli("run", "mux20", "--preset", "koza", "--population", 10, "--backend", "cuda")
    assert done.returncode == 2 and "lower rows" in done.stderr
