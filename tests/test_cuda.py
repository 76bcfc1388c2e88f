import ctypes
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from support import oracle

import gpu_gp
from gpu_gp.backends import choice, driver
from gpu_gp.backends.kernel import Variant, kernel_source
from gpu_gp.backends.reference import NumpyBackend
from gpu_gp.fitting.sums import Sum, Sums, pack_sums
from gpu_gp.losses import LOSSES, MSE, SSE
from gpu_gp.problems.features import rows_of
from gpu_gp.programs.numeric import pack_numeric
from gpu_gp.programs.packed import BOOLEAN_OPCODES, NUMERIC_OPCODES
from gpu_gp.programs.tokens import stack_trees
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import Encoding, Vocabulary

ONE_INPUT = Vocabulary(("x",), (Encoding(),))
SMALL = ["--method", "tree", "--seed", 1, "--generations", 1, "--population", 20]


def packed(text):
    return pack_numeric(stack_trees([Tree.read(text, ONE_INPUT).tokens], np.uint64), ONE_INPUT)


@pytest.fixture
def two_gpus(host_gpu, pretend_gpus, monkeypatch):
    """The devices of a machine with two cards, in a process that has used neither."""
    pretend_gpus(*(driver.Gpu(name, (9, 0), 13_000) for name in ("First", "Second")))
    for name, fresh in {"busy": set(), "contexts": set(), "thread": threading.local()}.items():
        monkeypatch.setattr(host_gpu.devices, name, fresh)
    return host_gpu.devices


@pytest.fixture
def fake_driver(need, tmp_path, monkeypatch):
    """Installs a library with the driver's C interface, whose cuInit returns a given status."""
    source = """
        #include <string.h>
        int status;
        int cuInit(unsigned flags) { return status; }
        int cuGetErrorString(int error, const char** text) {
            *text = error == 803 ? "unsupported display driver" : 0;
            return !*text;
        }
        int cuDriverGetVersion(int* version) { *version = 12040; return 0; }
        int cuDeviceGetCount(int* count) { *count = 1; return 0; }
        int cuDeviceGet(int* device, int index) { *device = index; return 0; }
        int cuDeviceGetName(char* name, int size, int device) { strcpy(name, "Card"); return 0; }
        int cuDeviceGetAttribute(int* to, int which, int device) { *to = which - 67; return 0; }
    """
    build = [need(shutil.which("gcc"), "gcc"), "-shared", "-fPIC", "-xc", "-", "-o"]
    subprocess.run([*build, tmp_path / "driver.so"], input=source, text=True, check=True)
    library = ctypes.CDLL(str(tmp_path / "driver.so"))

    def install(status):
        ctypes.c_int.in_dll(library, "status").value = status
        monkeypatch.setattr(ctypes, "CDLL", lambda name: library)

    return install


@pytest.fixture
def miscompile(host_gpu, monkeypatch):
    """Makes the compiler put one piece of the kernels' source in place of another."""

    def replace(old, new):
        def init(kernel, source, name):
            kernel.source, kernel.name = source.replace(old, new), name

        monkeypatch.setattr(host_gpu.RawKernel, "__init__", init)

    return replace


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
        ("sm_75", Variant("float32", "NORMAL_EQUATIONS", NUMERIC_OPCODES, 1)),
        ("sm_90", Variant("float64", "NORMAL_EQUATIONS", 0, tile_bytes=512).rounded_up()),
        ("sm_90", Variant("uint64", "VOTES", BOOLEAN_OPCODES)),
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
    monkeypatch.setattr(sys.modules["gpu_gp.backends.cuda"], "MOST_TILES_PER_LAUNCH", 3)
    assert evaluator.losses(["and(d15, d14)"]).tolist() == [2**15]
    assert [tiles for _, tiles, _ in host_gpu.launches[-3:]] == [3, 3, 2]
    assert evaluator.outputs(["d15"])[0].tolist() == [False] * 2**15 + [True] * 2**15


def test_evaluators_that_share_a_device_keep_their_own_cases(host_gpu):
    small, large = gpu_gp.Evaluator("mux6", "cuda"), gpu_gp.Evaluator("mux11", "cuda")
    for _ in range(2):
        assert (small.losses("d0")[0], large.losses(oracle.MUX11)[0]) == (24, 0)


def test_auto_takes_the_gpu_except_for_a_few_dozen_cases(host_gpu):
    assert [gpu_gp.Evaluator(name).backend for name in ("mux6", "mux11")] == ["cpu", "cuda"]


@pytest.fixture
def installed(host_gpu, monkeypatch):
    monkeypatch.setattr(driver, "is_installed", lambda: True)


def test_auto_gives_a_table_of_numbers_the_gpu_by_its_size_and_says_why(installed, cli, file):
    x = np.linspace(1, 2, choice.GPU_ROWS)
    assert gpu_gp.Evaluator(gpu_gp.Problem.from_arrays(x[:, None], x)).backend == "cuda"
    table = file("t.csv", "x,y\n" + "".join(f"{each},{each**2}\n" for each in x[:100]))
    done = cli("run", table, "--generations", 0)
    assert "a GPU would not pay on 100 rows" in done.stdout + done.stderr


def test_auto_starts_bits_on_the_cpu_and_moves_once_the_gpu_would_pay(installed, monkeypatch):
    rows = np.random.default_rng(0).integers(2, size=(5000, 14))
    problem = gpu_gp.Problem.from_arrays(rows, rows[:, :6].sum(axis=1) > 3, task="boolean")
    options = {"seed": 1, "generations": 3, "population": 64}
    small = gpu_gp.run(problem, **options)
    assert small.backend == "cpu" and "gpu_gp.backends.cuda" not in sys.modules

    def wait(_):
        for thread in threading.enumerate():
            if thread.name == "gpu-gp-loader":
                thread.join()

    monkeypatch.setattr("gpu_gp.backends.wrappers.CPU_PER_ENTRY_AND_WORD", 1)
    large = gpu_gp.run(problem, **options, on_generation=wait)
    assert (large.backend, large.program) == ("cuda", small.program)


def test_a_race_uploads_its_cases_once(host_gpu):
    counts = []

    def note(_):
        counts.append(sum(not is_pinned for _, is_pinned in host_gpu.uploads))

    options = {"seed": 1, "population": 20, "generations": 4, "semantic_mutation": False}
    gpu_gp.run("mux37", backend="cuda", **options, on_generation=note)
    assert counts == counts[:1] * 5


def test_rows_are_split_over_warps(host_gpu):
    gpu, x = choice.cuda_backend(0), np.linspace(1, 2, 2**16)
    sums = pack_sums(Sums.of([Sum(0.0, [(1.0, Tree.read("x", ONE_INPUT).tokens)])]), ONE_INPUT, 1)
    gpu.normal_equations(sums, np.arange(1), rows_of([x], x[None], x**0, MSE, "float32"))
    assert [chunks for _, chunks, _ in host_gpu.launches[-2:]] == [256, 1]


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


def test_the_driver_is_asked_through_its_c_interface(fake_driver):
    fake_driver(0)
    assert driver.gpus() == [driver.Gpu("Card", (8, 9), 12_040)]


@pytest.mark.parametrize(
    ("status", "cause"),
    [(100, None), (803, "unsupported display driver (CUDA status 803)"), (999, "status 999")],
)
def test_a_driver_that_fails_to_start_gives_a_warning(
    fake_driver, pretend_gpus, caplog, status, cause
):
    fake_driver(status)
    assert gpu_gp.Evaluator("mux11").backend == "cpu"
    warnings = [each.message for each in caplog.records if each.levelname == "WARNING"]
    assert [cause in each for each in warnings] == [True] * bool(cause)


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
    choice.cuda_backend(0)._backend._least_words = 1
    choice.cuda_backend(0)._free_memory()
    monkeypatch.setattr(host_gpu.memory, "words", host_gpu.memory.taken + 20_000)
    assert gpu_gp.run("sunspots", **options).program == roomy.program
    assert any(call == "normal_equations" for call, _ in choice.cuda_backend(0)._most)


def test_cases_that_cannot_fit_say_what_to_lower(host_gpu, monkeypatch, cli):
    monkeypatch.setattr(host_gpu.memory, "words", host_gpu.memory.taken + 450_000)
    done = cli("run", "mux20", "--preset", "koza", "--population", 10, "--backend", "cuda")
    assert done.returncode == 2 and "lower rows" in done.stderr


@pytest.mark.parametrize("is_writable", [True, False])
def test_kernels_are_kept_on_disk_where_they_can_be(host_gpu, monkeypatch, file, is_writable):
    blocked = file("file", "")
    folder = (blocked.parent if is_writable else blocked) / "kernels"
    monkeypatch.setenv("CUPY_CACHE_DIR", str(folder))
    monkeypatch.setenv("CUPY_CACHE_IN_MEMORY", "0")
    choice.cuda_backend(0)
    assert os.environ["CUPY_CACHE_IN_MEMORY"] == ("0" if is_writable else "1")
    assert Path(os.environ["CUPY_CACHE_DIR"]).is_dir()


def test_a_named_device_leaves_the_others_untouched(two_gpus):
    two_gpus.busy.add(0)
    evaluator, losses = gpu_gp.Evaluator("mux11", device=1), []
    thread = threading.Thread(target=lambda: losses.extend(evaluator.losses(["d0"])))
    thread.start()
    thread.join()
    assert losses == [896] and two_gpus.contexts == {1}


def test_the_callers_own_device_stays_current(two_gpus, host_gpu):
    host_gpu.Device(0).use()
    assert gpu_gp.Evaluator("mux11", device=1).losses(["d0"]) == [896]
    assert host_gpu.Device().id == 0


@pytest.mark.parametrize("name", ["auto", "cuda"])
def test_a_busy_card_is_passed_over(two_gpus, caplog, name):
    two_gpus.busy.add(0)
    assert gpu_gp.run("mux11", backend=name, generations=0).backend == "cuda"
    assert two_gpus.contexts == {1} and caplog.text.count("busy or unavailable") == 1


def test_a_launch_with_no_memory_for_its_stacks(host_gpu, monkeypatch, cli, caplog):
    monkeypatch.setattr(host_gpu.memory, "normal_equations_stack", host_gpu.memory.words)
    done = cli("run", "sunspots", *SMALL, "--backend", "cuda")
    assert done.returncode == 2 and done.stderr.count("\n") == 1
    assert "too little free memory" in done.stderr
    assert gpu_gp.run("sunspots", method="tree", generations=0).backend == "cpu"
    assert "too little free memory" in caplog.text


def test_a_negative_constant_among_integers(backend):
    x = np.array([1.0, -2, 5])
    rows = rows_of([x], np.array([-3 * x + 1]), np.ones(3), SSE, "int64")
    assert choice.named_backend(backend, 1).losses(packed("-3*x"), rows) == [3]


def test_launches_on_many_rows_are_short(host_gpu, monkeypatch):
    gpu, x = choice.cuda_backend(0), np.linspace(1, 2, 2**17)
    monkeypatch.setattr(host_gpu.watchdog, "steps", 2**18)
    rows = rows_of([x], x[None], np.ones(len(x)), MSE, "float64")
    term = Tree.read("x*0.5" + " + x" * 100, ONE_INPUT).tokens
    sums = pack_sums(Sums.of([Sum(0.0, [(1.0, term)])]), ONE_INPUT, 1)
    found = gpu.normal_equations(sums, np.arange(1), rows).values
    assert found[4] == pytest.approx(np.mean((99.5 * x) ** 2))


def test_a_warps_share_of_a_loss_is_bounded(host_gpu, monkeypatch):
    gpu, x = choice.cuda_backend(0), np.linspace(1, 2, 2**21)
    rows = rows_of([x], x[None], np.ones(len(x)), MSE, "float64")
    gpu.losses(packed("x"), rows_of([x[:1]], x[None, :1], np.ones(1), MSE, "float64"))
    monkeypatch.setattr(host_gpu.watchdog, "steps", 600)
    assert gpu.losses(packed("x + x"), rows) == pytest.approx(np.mean(x**2))


def test_a_killed_launch_gives_one_line(host_gpu, monkeypatch, cli):
    choice.cuda_backend(0)
    monkeypatch.setattr(host_gpu.watchdog, "steps", 0)
    done = cli("run", "mux11", *SMALL, "--backend", "cuda")
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "timed out" in done.stderr


def test_a_wrong_kernel_refuses_the_gpu(miscompile, refusal, caplog):
    miscompile("a ^ b", "a | b")
    assert "self-test" in refusal("run", "mux11", "--backend", "cuda")
    assert gpu_gp.Evaluator("mux11").backend == "cpu" and "self-test" in caplog.text


def test_a_kernel_found_wrong_during_a_run(miscompile, cli, caplog):
    miscompile("output[i] -= columns[base][i]", "output[i] = columns[base][i] - output[i]")
    done = cli("run", "sunspots", *SMALL, "--backend", "cuda")
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "self-test" in done.stderr
    options = {"method": "tree", "seed": 1, "generations": 1, "population": 20}
    results = gpu_gp.run_many("sunspots", 2, **options, on_generation=lambda _: None)
    assert [each.backend for each in results] == ["cpu", "cpu"]
    assert caplog.text.count("self-test") == 1
    assert results[0].program == gpu_gp.run("sunspots", **options, backend="cpu").program


@pytest.mark.parametrize(
    ("dtype", "call", "old", "new"),
    [
        ("int64", "losses", "(T)(long long)constant", "(T)fmax(constant, 0)"),
        ("float32", "losses", "offset = LANES / 2", "offset = LANES / 4"),
        ("float32", "values", "a / b", "b / a"),
    ],
)
def test_the_self_test_finds_a_fault(miscompile, dtype, call, old, new):
    gpu, rows = choice.cuda_backend(0), rows_of([[1]], np.ones((1, 1)), np.ones(1), MSE, dtype)
    miscompile(old, new)
    with pytest.raises(driver.NoGpu, match=f"self-test.*{dtype}"):
        getattr(gpu, call)(packed("x"), rows)


@pytest.mark.parametrize("loss", ["mae", "log_loss"])
def test_the_self_test_allows_for_rounding(miscompile, loss):
    """Every result is flushed to zero if tiny, and errs by as much as CUDA's fastest tanh."""
    gpu, x = choice.cuda_backend(0), np.linspace(1, 2, 50)
    rough = "T x = formula; return fabs(x) < 1e-38 ? 0 : x * (code % 2 ? 1.0005f : 0.9995f);"
    miscompile("return formula;", f"if (code == 1) return a; {rough}")
    rows, programs = (
        rows_of([x], x[None] % 1, np.ones(50), LOSSES[loss], "float32"),
        packed("tanh(x)"),
    )
    wanted = NumpyBackend().losses(programs, rows)
    assert gpu.losses(programs, rows) == pytest.approx(wanted, rel=5e-3)
    sums = pack_sums(
        Sums.of([Sum(0.0, [(1.0, Tree.read("tanh(x)", ONE_INPUT).tokens)])]), ONE_INPUT, 1
    )
    assert gpu.normal_equations(sums, np.arange(1), rows).values[3] == pytest.approx(
        wanted[0], rel=5e-3
    )
