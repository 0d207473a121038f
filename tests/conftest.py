import itertools
import pickle
import shutil
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

import mocks
import pytest
from harness import FAKRUN, HEAD, MANIFESTS, SHORT_DEMO, Run, environment


@pytest.fixture
def run(tmp_path):
    """Runs fakrun with these arguments into a new folder."""
    numbers = itertools.count()
    return lambda *arguments, **how: Run(tmp_path / f"run-{next(numbers)}", *arguments, **how)


@pytest.fixture
def manifest(tmp_path):
    def write(text, head=HEAD):
        path = tmp_path / "test.toml"
        path.write_text(head + text)
        return path

    return write


@pytest.fixture
def battery(run, manifest):
    """Runs a manifest with this text."""
    return lambda text, *arguments, **how: run(manifest(text), *arguments, **how)


def run_demo(folder):
    return Run(folder / "run", MANIFESTS / "demo.toml", *SHORT_DEMO)


def run_small_demo(folder):
    """Without the floors and kernels, so that it verifies in half the time."""
    text = (MANIFESTS / "demo.toml").read_text()
    start, end = (text.index(f'[[rung]]\nid = "{id}"') for id in ("turntax", "sweep-stp"))
    (folder / "small.toml").write_text(text[:start] + text[end:])
    return Run(folder / "run", folder / "small.toml", *SHORT_DEMO)


SHARED_RUNS = pytest.StashKey()


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    """The shared runs read clocks, so they are made before xdist starts its first worker."""
    if SHARED_RUNS not in node.config.stash:
        folder = Path(tempfile.mkdtemp(prefix="fakrun-tests-"))
        node.config.add_cleanup(lambda: shutil.rmtree(folder))
        runs = {}
        for make in (run_demo, run_small_demo):
            (folder / make.__name__).mkdir()
            runs[make.__name__] = pickle.dumps(make(folder / make.__name__))
        node.config.stash[SHARED_RUNS] = runs
    node.workerinput.update(node.config.stash[SHARED_RUNS])


def shared_run(make, request):
    if hasattr(request.config, "workerinput"):
        return pickle.loads(request.config.workerinput[make.__name__])
    return make(request.getfixturevalue("tmp_path_factory").mktemp("demo"))


@pytest.fixture(scope="session")
def demo(request):
    """A finished run of the demo. Change only a copy."""
    return shared_run(run_demo, request)


@pytest.fixture(scope="session")
def small_demo(request):
    return shared_run(run_small_demo, request)


@pytest.fixture
def copy(small_demo, tmp_path):
    return shutil.copytree(small_demo.folder, tmp_path / "copy")


@pytest.fixture
def whole_copy(demo, tmp_path):
    return shutil.copytree(demo.folder, tmp_path / "copy")


@pytest.fixture(scope="session", autouse=True)
def quick_python(tmp_path_factory):
    """Stand-ins start with `env python3`, which may be a version manager's slow script."""
    folder = tmp_path_factory.mktemp("python")
    (folder / "python3").symlink_to(sys.executable)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=":")
        yield


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    """A folder with the key pairs "ours" and "theirs": NAME.pem and NAME.pub."""
    folder = tmp_path_factory.mktemp("keys")
    for name in ("ours", "theirs"):
        script = f"openssl genpkey -algorithm ed25519 -out {name}.pem"
        script += f" && openssl pkey -in {name}.pem -pubout -out {name}.pub"
        subprocess.run(script, shell=True, cwd=folder, check=True)
    return folder


@pytest.fixture
def serve():
    servers = []

    def start(behaviour, **how):
        servers.append(mocks.Server(behaviour, **how))
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def program():
    """Starts `fakrun sim` or `fakrun gateway`, and returns its URL."""
    started = []

    def start(name, *arguments, env=None):
        command = [FAKRUN, name, "--listen", "127.0.0.1:0", *map(str, arguments)]
        started.append(
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment(env))
        )
        return started[-1].stdout.readline().split()[-1]

    start.processes = started
    yield start
    for process in reversed(started):
        process.terminate()
        process.stdout.close()
    assert [process.wait(20) for process in started] == [0] * len(started)


@pytest.fixture
def sim(program):
    return lambda *arguments, **how: program("sim", "--model", "m", *arguments, **how)


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    """A server's context, with the certificate that a client must trust as `.certificate`."""
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey ed25519 -nodes -days 2 -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    context.certificate = folder / "cert.pem"
    return context
