"""Make the vLLM that is installed beside this interpreter run on an x86-64 CPU.

PyPI's vLLM wheel has only CUDA kernels, and the makers' CPU build needs packages that PyPI lacks.
This compiles the AVX2 kernels from the makers' source package and adds them to the wheel's files.
`./bootstrap vllm` runs it once, with the Python of a new environment.
"""

from __future__ import annotations

import hashlib
import io
import os
import re
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCE_URL = (
    "https://files.pythonhosted.org/packages/d5/df/"
    "5471312c76e335eaa2b8333e87ea39f0d37bfe24f10a582620e34ff12e33/vllm-0.32.0.tar.gz"
)
SOURCE_SHA256 = "d2c957d5eee3d0985012151315ddc62cbe0cd368fc96a5fc3510438d9dddf2ad"
PACKAGES = Path(sysconfig.get_path("platlib"))
TORCH = PACKAGES / "torch"

# The slowest to compile come first.
KERNELS = [
    "cpu_attn",
    "torch_bindings",
    "sgl-kernels/fla",
    "cpu_fused_moe",
    "utils",
    "spec_decode_utils",
    "cpu_isa",
    "mamba_cpu",
    "sampling_kernels",
    "activation",
    "layernorm",
    "mla_decode",
    "pos_encoding",
    "dynamic_4bit_int_moe_cpu",
]
COMPILE = [
    *("g++", "-std=gnu++20", "-O2", "-w", "-fPIC", "-fopenmp", "-mavx2", "-mf16c"),
    *("-DNDEBUG", "-DVLLM_CPU_EXTENSION", "-DTORCH_EXTENSION_NAME=_C_AVX2", "-DPy_LIMITED_API=3"),
    *("-Icsrc", f"-I{TORCH}/include", f"-I{TORCH}/include/torch/csrc/api/include"),
    f"-I{sysconfig.get_path('include')}",
]
LINK = [f"-L{TORCH}/lib", f"-Wl,-rpath,{TORCH}/lib", "-ltorch", "-ltorch_cpu", "-lc10", "-lnuma"]
WIDER_THAN_AVX2 = r"torch\.cpu\._is_(?:avx512|amx)\w*_supported\(\)"


def edit(path: Path, pattern: str, replacement: str) -> None:
    text, count = re.subn(pattern, replacement, path.read_text(encoding="utf-8"), flags=re.M)
    if not count:
        sys.exit(f"{path} has no match for {pattern!r}, so it is not from vLLM 0.32.0")
    path.write_text(text, encoding="utf-8")


def unpack_source(folder: Path) -> Path:
    with urllib.request.urlopen(SOURCE_URL, timeout=300) as reply:
        package = reply.read()
    if hashlib.sha256(package).hexdigest() != SOURCE_SHA256:
        sys.exit(f"{SOURCE_URL} does not have the pinned SHA-256; run this again")
    with tarfile.open(fileobj=io.BytesIO(package)) as archive:
        archive.extractall(folder, [member for member in archive if "/csrc/" in member.name])
    return next(folder.iterdir())


def reduce_source(kernels: Path) -> None:
    """Leave out quantized layers, which need oneDNN, and rare head sizes, which take minutes."""
    edit(kernels / "torch_bindings.cpp", r"(// Quantization\n.*) \|\| defined\(__AVX2__\)", r"\1")
    generator = kernels / "generate_cpu_attn_dispatch.py"
    edit(generator, r"^(HEAD_DIMS_32 =).*", r"\1 [64, 128]")
    edit(generator, r"^(HEAD_DIMS_16 =).*", r"\1 []")
    subprocess.run([sys.executable, generator], cwd=kernels, check=True, stdout=subprocess.DEVNULL)


def compile_kernels(source: Path) -> None:
    def compiler(*arguments: str) -> None:
        subprocess.run([*COMPILE, *arguments], cwd=source, check=True)

    def compile_one(kernel: str) -> str:
        output = f"{Path(kernel).name}.o"
        compiler("-include", "torch.h", "-c", f"csrc/cpu/{kernel}.cpp", "-o", output)
        return output

    (source / "torch.h").write_text("#include <torch/all.h>\n", encoding="utf-8")
    compiler("-x", "c++-header", "torch.h")
    # Each compiler takes up to 2 GB of memory.
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 4)) as pool:
        objects = list(pool.map(compile_one, KERNELS))
    compiler("-shared", *objects, *LINK, "-o", f"{PACKAGES}/vllm/_C_AVX2.abi3.so")


def use_avx2_everywhere() -> None:
    """On a processor with AVX-512 or AMX, vLLM would ask for kernels that were not built."""
    for path in (PACKAGES / "vllm").rglob("*.py"):
        if re.search(WIDER_THAN_AVX2, path.read_text(encoding="utf-8")):
            edit(path, WIDER_THAN_AVX2, "False")


def repair_slot_mapping() -> None:
    """Without Triton, vLLM calls this function with two arguments fewer than it declares."""
    path = PACKAGES / "vllm/utils/cpu_triton_utils.py"
    edit(path, r"(max_num_blocks_per_req\n) +block_size: int,\n", r"\1")
    edit(path, r" +BLOCKS_PER_KV_BLOCK: int = 1,\n", "")
    edit(path, r" +if BLOCKS_PER_KV_BLOCK != 1:\n.*\n", "    block_size = KV_CACHE_BLOCK_SIZE\n")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = unpack_source(Path(folder))
        reduce_source(source / "csrc/cpu")
        compile_kernels(source)
    use_avx2_everywhere()
    repair_slot_mapping()


if __name__ == "__main__":
    main()
