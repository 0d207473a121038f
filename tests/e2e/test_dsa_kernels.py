"""Every backend against an independent oracle, and the CUDA kernels under the sanitizers."""

import array
import functools
import math
import re
import runpy
import shutil
import struct
import subprocess

import pytest
from harness import (
    BUILD,
    EMULATED,
    SOURCE,
    configured,
    environment,
    named,
    needs_nvcc,
    processor_runs,
)

INSTRUCTIONS = ("avx2", "avx512", "avx512-bf16")
BACKENDS = {
    **{name: ["--threads=3", f"--instructions={name}"] for name in INSTRUCTIONS},
    "reference": ["--plain"],
    "mma": ["--cuda"],
    "cuda-plain": ["--cuda", "--plain"],
}
ANY_BACKEND = pytest.mark.parametrize(
    "backend", [pytest.param(n, marks=[needs_nvcc] * ("--cuda" in f)) for n, f in BACKENDS.items()]
)
DRIVER, SIMDE_DRIVER = BUILD / "tests/dsa-driver", BUILD / "tests/dsa-driver-simde"
SHAPES = {"glm-5.2": (64, 32, 256**-0.5), "deepseek-v3.2": (128, 64, 192**-0.5)}


@functools.cache
def oracle():
    return runpy.run_path(str(named("FAKRUN_REFERENCE_ORACLE")))


def chunks(items, size):
    return [items[at : at + size] for at in range(0, len(items), size)]


def drive(*flags, program=DRIVER, **variables):
    env = environment(EMULATED | variables)
    return subprocess.run([program, *flags], env=env, capture_output=True, text=True, timeout=300)


class Call:
    """One call's buffers, as the driver saves and loads them."""

    def __init__(self, folder, context, topk, batch=1, prefill=0, shape="glm-5.2"):
        self.flags = [f"--context={context}", f"--topk={topk}", f"--batch={batch}", "--seed=7"]
        self.flags += [f"--prefill={prefill}", f"--shape={shape}"]
        self.path, self.context, self.topk, self.prefill = (
            folder / "buffers",
            context,
            topk,
            prefill,
        )
        self.heads, self.index_heads, self.scale = SHAPES[shape]
        self.queries = prefill or 1
        self.rows, self.pages = batch * self.queries, -(-context // 64)
        self.row_bytes = 1152 if prefill else 656
        self.sizes = {
            "index_q": self.rows * self.index_heads * 128,
            "weights": self.rows * self.index_heads * 4,
            "index_k": batch * self.pages * 8448,
            "q": self.rows * self.heads * 1152,
            "kv": batch * context * self.row_bytes,
            "scores": self.rows * self.pages * 256,
            "indices": self.rows * topk * 4,
            "out": self.rows * self.heads * 1024,
            "lse": self.rows * self.heads * 4,
        }

    def run(self, backend, *flags, **variables):
        emulated = backend in INSTRUCTIONS and not processor_runs(backend)
        variables = {"program": SIMDE_DRIVER if emulated else DRIVER} | variables
        done = drive(*BACKENDS[backend], *self.flags, f"--save={self.path}", *flags, **variables)
        assert done.returncode == 0, done.stderr
        with self.path.open("rb") as file:
            self.raw = {name: file.read(size) for name, size in self.sizes.items()}

    def rerun(self, backend, stage, processors=2, **replaced):
        self.path.write_bytes(b"".join((self.raw | replaced).values()))
        device = f"9 {processors} 81000"
        self.run(backend, f"--load={self.path}", f"--stage={stage}", EMULATED_DEVICE=device)

    def table(self, name, code):
        values = array.array(code, self.raw[name]).tolist()
        return chunks(values, len(values) // self.rows)

    def of_sequence(self, name, row):
        return chunks(self.raw[name], len(self.raw[name]) * self.queries // self.rows)[
            row // self.queries
        ]

    def visible(self, row):
        return self.context - self.queries + row % self.queries + 1


def from_bf16(raw):
    return [oracle()["bf16_decode"](bits) for bits in array.array("H", raw)]


def check_scores(call):
    decode = oracle()["dequantize"]
    for row, found in enumerate(call.table("scores", "f")):
        pages = chunks(call.of_sequence("index_k", row), 8448)
        keys = [decode(key) for page in pages for key in chunks(page[:8192], 128)]
        scales = [scale for page in pages for scale in struct.unpack("64f", page[8192:])]
        query = chunks(decode(call.table("index_q", "B")[row]), 128)
        weights, end = call.table("weights", "f")[row], call.visible(row)
        (expected,) = oracle()["indexer_scores"]([query], [weights], keys, scales, [end])
        assert found[end:] == expected[end:]
        assert oracle()["similarity_gap"](found[:end], expected[:end]) < 5e-6


def check_indices(call):
    ends = [call.visible(row) for row in range(call.rows)]
    assert call.table("indices", "i") == oracle()["topk_select"](
        call.table("scores", "f"), call.topk, ends
    )


def check_attention(call):
    """Of every ninth head, which falls on each lane and each tile."""
    absolute, relative, lse_relative, gap = (
        (8e-4, 3.01 / 128, 2.01 / 65536, 7e-6)
        if call.prefill
        else (1e-3, 2.01 / 128, 8.01 / 65536, 5e-6)
    )
    for row, indices in enumerate(call.table("indices", "i")):
        unpack = from_bf16 if call.prefill else oracle()["unpack_kv"]
        cache = [unpack(raw) for raw in chunks(call.of_sequence("kv", row), call.row_bytes)]
        heads = chunks(from_bf16(chunks(call.raw["q"], call.heads * 1152)[row]), 576)[::9]
        (out,), (lse,) = oracle()["sparse_mla"]([heads], cache, [indices], call.scale, 512)
        found = chunks(from_bf16(chunks(call.raw["out"], call.heads * 1024)[row]), 512)[::9]
        found, out = ([value for head in table for value in head] for table in (found, out))
        assert found == pytest.approx(out, abs=absolute, rel=relative)
        assert oracle()["similarity_gap"](found, out) < gap
        assert call.table("lse", "f")[row][::9] == pytest.approx(lse, abs=1e-6, rel=lse_relative)


@ANY_BACKEND
@pytest.mark.parametrize(
    "sizes",
    [
        {"context": 1, "topk": 5},
        {"context": 131, "topk": 200, "batch": 2},
        {"context": 401, "topk": 199},
        {"context": 70, "topk": 67, "prefill": 5},
        {"context": 97, "topk": 33, "shape": "deepseek-v3.2"},
    ],
    ids=lambda sizes: "-".join(map(str, sizes.values())),
)
def test_every_stage_agrees_with_the_oracle(tmp_path, backend, sizes):
    call = Call(tmp_path, **sizes)
    call.run(backend)
    check_scores(call)
    check_indices(call)
    check_attention(call)


@pytest.mark.parametrize("backend", INSTRUCTIONS[1:])
@pytest.mark.parametrize("prefill", [0, 2])
def test_the_wide_kernels_are_right_without_their_instructions(tmp_path, backend, prefill):
    call = Call(tmp_path, context=150, topk=131, prefill=prefill)
    call.run(backend, program=SIMDE_DRIVER)
    check_scores(call)
    check_attention(call)


@ANY_BACKEND
def test_every_e4m3_code_is_decoded(tmp_path, backend):
    call = Call(tmp_path, context=254, topk=1)
    call.run("reference")
    codes = [code for code in range(256) if code & 0x7F != 0x7F] + [0, 0]
    pages = [
        b"".join(bytes([c]) + bytes(127) for c in page) + struct.pack("f", 1) * 64
        for page in chunks(codes, 64)
    ]
    query = b"\x38" + bytes(127) + b"\xb8" + bytes(127 + 30 * 128)  # 1 and -1
    weights = struct.pack("2f", 1, -1) + bytes(120)
    call.rerun(backend, 1, index_k=b"".join(pages), index_q=query, weights=weights)
    assert call.table("scores", "f")[0][:254] == oracle()["dequantize"](codes[:254])


@ANY_BACKEND
@pytest.mark.parametrize("context", [4099, 50001])
def test_selection_with_ties_negatives_and_empty_rows(tmp_path, backend, context):
    patterns = [
        lambda at: [0.0, -0.0, -1.0][at % 3],
        lambda at: -1 - at * 7919 % 1013,
        lambda at: [math.nan, -math.inf][at % 2],
        lambda at: math.inf if at == 77 else -3e38 if at % 999 == 0 else math.nan,
        lambda at: at if at % (context // 1024) == 0 else -at,  # misleads a sample
    ]
    call = Call(tmp_path, context, topk=300, batch=len(patterns))
    call.run("avx2")
    scores = array.array("f", [make(at) for make in patterns for at in range(call.pages * 64)])
    call.rerun(backend, 2, scores=scores.tobytes())
    check_indices(call)


@ANY_BACKEND
@pytest.mark.parametrize(
    "indices", [[], [-1] * 150 + [5, 9, 5, 40, 1 << 30, 39]], ids=["none", "odd"]
)
def test_attention_skips_what_is_out_of_range(tmp_path, backend, indices):
    call = Call(tmp_path, context=40, topk=200)
    call.run("avx2")
    padded = array.array("i", indices + [-1] * (200 - len(indices)))
    call.rerun(backend, 3, processors=4, indices=padded.tobytes())
    check_attention(call)


@needs_nvcc
def test_no_kernel_spills_a_register(tmp_path):
    command = [configured("NVCC"), f"-I{SOURCE}", "-cubin", "-arch=sm_90", "-Xptxas", "-v"]
    command += ["-o", tmp_path / "kernels.cubin", SOURCE / "kernels/dsa/cuda/kernels.cu"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    local = re.findall(r"(\d+) bytes (?:stack frame|spill stores|spill loads)", said)
    assert (len(local), set(local)) == (3 * said.count("Compiling entry"), {"0"}), said


@needs_nvcc
def test_every_return_code_is_checked(tmp_path):
    flags = ["--cuda", "--context=64", "--topk=128", f"--save={tmp_path}/buffers"]
    for call in range(1, 999):
        done = drive(*flags, EMULATED_FAIL_AT=str(call), EMULATED_IDLE="1")
        if "the emulated call failed" not in done.stderr:
            break
        assert (done.returncode, "returned 999" in done.stderr) == (1, True), done.stderr
    assert (done.returncode, call > 60) == (0, True)


@needs_nvcc
@pytest.mark.sanitizer
@pytest.mark.parametrize(
    ("sanitizer", "right", "wrong", "report"),
    [
        ("thread", "    block_barrier();\n    cut |=", "    cut |=", "data race"),
        ("address", "at < problem.topk;", "at <= problem.topk;", "heap-buffer-overflow"),
    ],
    ids=["thread", "address"],
)
def test_the_cuda_kernels_under_a_sanitizer(tmp_path, sanitizer, right, wrong, report):
    """The driver is built by its own Makefile. A planted fault shows that the sanitizer sees."""
    how = f"-O1 -g1 -fno-strict-aliasing -fsanitize={sanitizer}"
    make = ["make", "-f", SOURCE / "tools/dsa-driver/Makefile", f"NVCC={configured('NVCC')}"]
    if sanitizer == "thread":  # one run of the Makefile's rule for nvcc is enough
        shutil.copy(BUILD / "kernels/dsa.fatbin", tmp_path)
    subprocess.run(
        [*make, f"CFLAGS=-fsanitize={sanitizer} -O1"], cwd=tmp_path, env=environment(), check=True
    )
    kernels = shutil.copytree(SOURCE / "kernels/dsa/cuda", tmp_path / "kernels/dsa/cuda")

    def emulate(changed, *runs):
        build = f"c++ -std=c++17 {how} -fPIC -I. -I{SOURCE}"
        script = f"{build} -c {SOURCE}/tests/fixtures/emulated_{changed}.cc"
        script += f" && {build} -shared -o libcuda.so.1 emulated_*.o"
        subprocess.run(script, shell=True, cwd=tmp_path, check=True)
        common = ["--cuda", "--context=200", "--topk=130", "--save=/dev/null"]
        program, variables = tmp_path / "dsa-driver", {"LD_LIBRARY_PATH": str(tmp_path)}
        return [drive(*common, *flags, program=program, **variables) for flags in runs]

    for done in emulate("*", [], ["--prefill=2"], ["--plain"]):
        assert done.returncode == 0, done.stderr
    threaded = drive(
        "--threads=3", "--context=999", "--save=/dev/null", program=tmp_path / "dsa-driver"
    )
    assert threaded.returncode == 0, threaded.stderr
    text = (kernels / "topk.cuh").read_text()
    assert right in text
    (kernels / "topk.cuh").write_text(text.replace(right, wrong))
    assert report in emulate("kernels", ["--stage=2"])[0].stderr
