"""Google's real libedgetpu over a mock PCIe driver and chip. Run by `make test-libedgetpu`."""

import sysconfig

import pytest
import stand_ins
from support import need

from coralseg_runtime.errors import DownloadError
from coralseg_runtime.features.doctor.google_library import save_library


@pytest.fixture(scope="session")
def real_libraries(tmp_path_factory):
    """Made before any test's own fixtures, so it still sees the user's CORALSEG_LIBEDGETPU_URL."""
    need("cc")
    folder = tmp_path_factory.mktemp("real_libraries")
    try:
        save_library(sysconfig.get_config_var("MULTIARCH"), folder / "libedgetpu.so.1")
    except DownloadError as error:
        pytest.skip(f"The tests of Google's library were skipped. {error}")
    stand_ins.compile_library("apex.c", folder / "apex.so")
    stand_ins.compile_library("camera.c", folder / "camera.so")
    return folder


@pytest.fixture
def chip(real_libraries, tmp_path, monkeypatch):
    """The mock TPU and the stand-in camera, for every process started from here on."""
    (tmp_path / "chip").mkdir()
    chip = stand_ins.MockChip(real_libraries, tmp_path / "chip")
    for name, value in chip.environment.items():
        monkeypatch.setenv(name, value)
    return chip
