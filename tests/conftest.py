import compileall
import os
from types import SimpleNamespace

import pytest
import stand_ins
import tiny_models
from PIL import Image
from support import DATA, RUN, Process, missing, need, stripes

import coralseg_runtime
from coralseg_runtime import Segmenter


def pytest_sessionstart():
    """Under PYTHONDONTWRITEBYTECODE, each of the tests' many commands would compile the package."""
    compileall.compile_dir(coralseg_runtime.__path__[0], quiet=2)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's settings, cache or screen, or can reach Coral's server."""
    for name in list(os.environ):
        if name.startswith("CORALSEG_") or name in (
            "DISPLAY",
            "WAYLAND_DISPLAY",
            "SSH_CONNECTION",
            "NOTIFY_SOCKET",
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("CORALSEG_MODEL_URL", (tmp_path / "offline").as_uri())
    monkeypatch.setenv("CORALSEG_LIBEDGETPU_URL", (tmp_path / "offline").as_uri())
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data(monkeypatch):
    if not DATA.is_dir():
        missing("needs the real models and pictures in ../shared/data")
    monkeypatch.setenv("CORALSEG_MODEL_DIR", str(DATA / "coral"))
    return DATA


@pytest.fixture(scope="session")
def stand_in_libraries(tmp_path_factory):
    need("cc")
    return stand_ins.build(tmp_path_factory.mktemp("libraries"))


@pytest.fixture
def rig(stand_in_libraries, tmp_path, monkeypatch):
    """The stand-in TPU and camera, for every process started from here on."""
    (tmp_path / "rig").mkdir()
    rig = stand_ins.StandIns(stand_in_libraries, tmp_path / "rig")
    for name, value in rig.environment.items():
        monkeypatch.setenv(name, value)
    return rig


@pytest.fixture
def colors(tmp_path):
    """A compiled model and its twin, whose classes are the strongest of red, green and blue."""
    compiled, plain = tiny_models.save_color_pair(tmp_path / "models")
    return SimpleNamespace(compiled=compiled, plain=plain)


@pytest.fixture
def start(tmp_path):
    """Starts processes, and ends those that a test leaves running."""
    processes = []

    def start(*command, **options):
        processes.append(Process(command, tmp_path / f"process-{len(processes)}", **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def run(colors):
    Image.fromarray(stripes()[0]).save("in.png")
    return (*RUN, "--model", colors.plain)


@pytest.fixture
def segmenter(colors):
    with Segmenter(colors.plain, threads=1) as segmenter:
        yield segmenter


@pytest.fixture(scope="module")
def small_base():
    """The quicker of the models that can be taught."""
    from painting_support import SMALL_BASE

    from coralseg_runtime.features.teach.base_model import BaseModel

    if not SMALL_BASE.exists():
        missing("needs the real models in ../shared/data")
    with BaseModel(SMALL_BASE, "cpu") as base:
        yield base


@pytest.fixture(scope="module")
def browser():
    from preview_support import chromium  # which imports the server

    with chromium() as page:
        yield page


@pytest.fixture
def page(browser):
    """An error in a script fails the test."""
    yield browser
    browser.driver.get("about:blank")
    log = browser.driver.get_log("browser")
    assert not [entry for entry in log if entry["source"] != "network"]


@pytest.fixture
def patient_farewell(monkeypatch):
    """A starved browser may need longer than the moment that it is given."""
    monkeypatch.setattr("coralseg_runtime.features.preview.server._FAREWELL_AFTER_A_FILE_S", 20)
    monkeypatch.setattr("coralseg_runtime.features.preview.viewers._PAGE_GONE_S", 20)
