import os
import subprocess

import pytest
from harness import CACHE, eventually
from vllm_setup import answers, free_port


@pytest.fixture(scope="module")
def llama(request):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    model = CACHE / "smollm2-135m-instruct-q8_0.gguf"
    command = [CACHE / "llama.cpp/bin/llama-server", "--model", model, "--port", str(port)]
    command += ["--alias", "m", "--jinja", "--metrics", "--parallel", "1", "--threads", "1"]
    command += getattr(request.module, "LLAMA_FLAGS", [])
    # A core of its own: a client that shares the engine's cores slows what it measures.
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            os.sched_setaffinity(0, cores - {min(cores)} or cores)
            assert eventually(lambda: answers(url + "/health"), 120)
            yield url
        finally:
            server.terminate()
            os.sched_setaffinity(0, cores)
