import os
import socket
import subprocess

import pytest
from harness import CACHE, eventually
from mocks import fetch


@pytest.fixture(scope="module")
def llama(request):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"

    def is_ready():
        try:
            return fetch(url + "/health").status == 200
        except OSError:
            return False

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
            assert eventually(is_ready, 120)
            yield url
        finally:
            server.terminate()
            os.sched_setaffinity(0, cores)
