"""The installer, from Mendel's Python into a scratch root. tests/boot runs it under systemd."""

import hashlib
import os
import platform
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from support import DATA, ROOT, call, error_of, missing, need, records, wait_for

pytestmark = [pytest.mark.builds, pytest.mark.one_stack, pytest.mark.timeout(900)]

UNIT = ROOT / "systemd/coralseg@.service"
INSTALL = ROOT / "systemd/install.sh"
PREPARE = ROOT / "systemd/prepare-offline.sh"
DROP_IN = "etc/systemd/system/coralseg@.service.d/mirror.conf"
ENABLED = "etc/systemd/system/multi-user.target.wants/coralseg@default.service"


@pytest.fixture(scope="module")
def mendel_python():
    need("systemd-sysusers")
    python = os.environ.get("MENDEL_PYTHON")
    if not python or "MENDEL_CC" not in os.environ or os.geteuid():
        missing("needs root, and MENDEL_PYTHON and MENDEL_CC as .ci/run makes them")
    describe = "import pip._vendor; print(pip.__version__, pip._vendor.DEBUNDLED)"
    assert call(python, "-c", describe).stdout == "18.1 True\n", "run tests/debundle_pip.py with it"
    return python


@pytest.fixture(scope="module")
def mirror(stand_in_libraries):
    """The variables that put the stand-in in place of Google's libedgetpu."""
    library = stand_in_libraries / "libedgetpu.so.1"
    checksum = hashlib.sha256(library.read_bytes()).hexdigest()
    return {"CORALSEG_LIBEDGETPU_URL": library.as_uri(), "CORALSEG_LIBEDGETPU_SHA256": checksum}


def prepare(folder, *options, **variables):
    """Makes the folder for a board with no network, with this machine's newer Python."""
    if not DATA.is_dir():
        missing("needs the real models in ../shared/data")
    environment = {**os.environ, "CORALSEG_MODEL_URL": (DATA / "coral").as_uri(), **variables}
    return call(PREPARE, folder, *options, env=environment)


@pytest.fixture(scope="module")
def prepared(mendel_python, mirror, tmp_path_factory):
    folder = tmp_path_factory.mktemp("laptop") / "USB stick 100%"
    prepare(folder, "--arch", platform.machine(), **mirror)
    return folder


@pytest.fixture(autouse=True)
def no_models(isolated, tmp_path, monkeypatch):
    """An empty local folder in place of Coral's server."""
    (tmp_path / "mirror").mkdir()
    monkeypatch.setenv("CORALSEG_MODEL_URL", (tmp_path / "mirror").as_uri())
    return (tmp_path / "mirror").as_uri()


@pytest.fixture
def root(no_models):
    root = Path("root").resolve()
    (root / DROP_IN).parent.mkdir(parents=True)
    (root / DROP_IN).write_text(f"[Service]\nEnvironment=CORALSEG_MODEL_URL={no_models}\n")
    (root / "etc/group").write_text("video:x:44:\nplugdev:x:46:\n")
    return root


def environments(root):
    return list((root / "opt/coralseg.d").glob("env-*"))


def test_the_unit_verifies():
    need("systemd-analyze")
    Path(UNIT.name).write_text(
        UNIT.read_text().replace("/opt/coralseg/bin", str(Path(sys.executable).parent))
    )
    done = call("systemd-analyze", "verify", "--man=no", "./coralseg@test.service")
    assert "coralseg" not in done.stdout + done.stderr


def test_a_first_install_that_was_cut_short_is_completed(
    mendel_python, prepared, root, start, monkeypatch
):
    # Killed at its last step, after the unit is in place.
    Path("bin").mkdir()
    Path("bin/systemctl").write_text("#!/bin/sh\ntouch reached\nsleep 900\n")
    Path("bin/systemctl").chmod(0o755)
    command = (INSTALL, "--root", root, "--python", mendel_python)
    stuck = {**os.environ, "PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}
    shutil.copytree(prepared, "stick", ignore=shutil.ignore_patterns("libedgetpu.so.1"))
    first = start(*command, "--offline", "stick", env=stuck, start_new_session=True)
    wait_for(lambda: Path("reached").exists() or first.poll() is not None, 600)
    assert "another install.sh is running" in error_of(*command, status=1), first.err
    os.killpg(first.pid, signal.SIGKILL)
    first.wait()
    shutil.rmtree(root / "var/cache")

    # Again, with pip's index but with no compiler and no way to Coral's models or library.
    monkeypatch.setenv("CC", "/nonexistent/cc")
    done = call(*command)
    assert (root / ENABLED).is_symlink() and len(environments(root)) == 1
    assert "Installed, but a model is missing" in done.stdout
    assert "Kernel: numpy\n" in done.stdout and "install gcc" in done.stdout
    assert re.search(r"warning: Cannot download deeplabv3_mnv2_pascal.*var/cache", done.stderr)
    assert "so models run on the CPU. Cannot download libedgetpu" in done.stderr


def test_offline_install_then_a_failed_upgrade_then_uninstall(
    mendel_python, prepared, root, rig, colors, monkeypatch
):
    shutil.copytree(prepared / "coralseg", "sources")
    install = ("sh", "sources/systemd/install.sh", "--root", root, "--python", mendel_python)
    offline = ("unshare", "--net", *install, "--offline", prepared)
    monkeypatch.setenv("CC", os.environ["MENDEL_CC"])
    done = call(*offline)
    assert "Installed.\n" in done.stdout and "Kernel: native\n" in done.stdout
    groups = re.findall(r"^(\w+):.*:coralseg$", (root / "etc/group").read_text(), re.M)
    assert groups == ["video", "plugdev"] and (root / ENABLED).is_symlink()
    assert (root / "etc/systemd/system" / UNIT.name).read_text() == UNIT.read_text()
    assert "9302" in (root / "etc/udev/rules.d/65-coralseg.rules").read_text()
    settings = root / "etc/coralseg/default.env"
    assert re.search(r"^CORALSEG_TOKEN=\S{20,}$", settings.read_text(), re.M)
    assert not settings.stat().st_mode & 0o077
    example = settings.with_name("example.yaml")
    assert example.read_text() == INSTALL.with_name(example.name).read_text()

    programs, cache = root / "opt/coralseg/bin", root / "var/cache/coralseg"
    where = "import tflite_runtime; print(tflite_runtime.__file__)"
    assert call(programs / "python", "-c", where).stdout == call(mendel_python, "-c", where).stdout
    assert not list(root.rglob("libedgetpu.so*"))  # the system's pair works
    (kernel,) = (root / "opt/coralseg.d").rglob("libkernel.so")
    assert re.search(rb"GCC: \(.*\) 8\.5", kernel.read_bytes())
    versions = "import numpy, PIL; print(numpy.__version__, PIL.__version__)"
    assert call(programs / "python", "-c", versions).stdout == "1.21.6 9.5.0\n"
    assert call(mendel_python, "-c", versions).stdout == "1.16.2 5.4.1\n"

    working = environments(root)
    Path("sources/coralseg_runtime/core/command/main.py").write_text(
        "raise ImportError('a bad release')\n"
    )
    assert "nothing was replaced: ImportError: a bad release" in error_of(*offline, status=1)
    assert environments(root) == working

    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache.parent))
    outputs = ("--serve", "0.0.0.0:0", "--output", "a.mp4", "--masks", "m", "--jsonl", "-")
    run = (programs / "coralseg-run", "--camera", 0, "--frames", 3, *outputs)
    done = call("unshare", "--net", *run, "--model", "deeplab-cityscapes")
    assert records(done.stdout)[0]["device"] == "edgetpu"
    assert "RESIZE_BILINEAR" in call(programs / "coralseg", "inspect", colors.compiled).stdout

    shutil.copy(colors.compiled, cache)
    models = set(cache.iterdir())
    call(*install, "--uninstall")
    assert set(cache.iterdir()) == models and settings.exists()
    assert set(root.rglob("*coralseg*")) == {settings.parent, cache, (root / DROP_IN).parent}


def test_the_first_releases_layout_is_upgraded_and_its_choices_kept(
    mendel_python, prepared, root, rig, monkeypatch
):
    """Its environment was /opt/coralseg itself. This user had disabled the service."""
    added = root / "opt/coralseg/lib/python3.7/site-packages/pyserial-3.5.dist-info/REQUESTED"
    settings = root / "etc/coralseg/default.env"
    example = settings.with_name("example.yaml")
    for path in (added, settings, example, root / "etc/systemd/system" / UNIT.name):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("CORALSEG_CAMERA=7\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", (prepared / "wheels").as_uri())
    monkeypatch.setenv("CORALSEG_MODEL_URL", (prepared / "models").as_uri())
    done = call(INSTALL, "--root", root, "--python", mendel_python)
    assert [(root / "opt/coralseg").resolve()] == environments(root)
    assert settings.read_text() == example.read_text() == "CORALSEG_CAMERA=7\n"
    assert not (root / ENABLED).is_symlink()
    assert "No service is enabled" in done.stdout and "pip install pyserial" in done.stderr
    assert sorted(path.name for path in (root / "var/cache/coralseg").iterdir()) == [
        "deeplabv3_mnv2_pascal_quant.tflite",
        "deeplabv3_mnv2_pascal_quant_edgetpu.tflite",
    ]


def test_the_default_folder_has_all_that_python_3_7_needs_on_aarch64(mendel_python):
    """Judged by the pip that a board will use, under Python 3.7, with nothing but that folder."""
    assert "will not do for a board without libedgetpu" in prepare("stick").stderr
    wheels = Path("stick/wheels")
    (pip,) = wheels.glob("pip-*.whl")
    kinds = ("2014", *(f"_2_{glibc}" for glibc in range(17, 29)))  # Mendel has glibc 2.28
    platforms = [f"--platform=manylinux{kind}_aarch64" for kind in kinds]
    sources = ("--isolated", "--no-index", "--find-links", wheels, "--only-binary", ":all:")
    call(mendel_python, pip / "pip", "wheel", *sources, "--no-deps", "stick/coralseg")
    (built,) = Path().glob("coralseg-*.whl")
    # Only its list of needs counts here, and not the processor that it was built for.
    built = built.rename("-".join(built.name.split("-")[:2]) + "-py3-none-any.whl")
    call(mendel_python, pip / "pip", "download", *sources, *platforms, "--dest", "chosen", built)
    assert list(Path("chosen").glob("numpy-1.21.6-cp37-*aarch64.whl"))
    assert list(Path("chosen").glob("tflite_runtime-*-cp37-*aarch64.whl"))


def test_a_folder_for_another_board_is_named_with_the_right_command(
    mendel_python, root, monkeypatch
):
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    Path("other/wheels").mkdir(parents=True)
    command = (INSTALL, "--root", root, "--python", mendel_python, "--offline")
    assert "prepare-offline.sh --python 3.7 --arch" in error_of(*command, "other", status=1)
    assert "has no folder wheels" in error_of(*command, "absent", status=1)
    assert not environments(root)


def test_preparing_refuses_a_used_folder_and_an_unknown_board():
    Path("photos").mkdir()
    Path("photos/cat.jpg").touch()
    assert "not empty" in error_of(PREPARE, "photos", status=1)
    assert "aarch64 or x86_64" in error_of(PREPARE, "new", "--arch", "armv7l", status=1)
    assert "such as 3.7" in error_of(PREPARE, "new", "--python", "python3", status=1)


@pytest.fixture
def tinker(mendel_python, root, rig, monkeypatch):
    """The Python of a stock Tinker Edge T, which has the legacy libraries and no tflite_runtime."""
    need("dpkg-query")
    usr = root / "usr"
    unwanted = shutil.ignore_patterns("tflite_runtime*", "*.a")
    shutil.copytree(Path(mendel_python).parents[1], usr, symlinks=True, ignore=unwanted)
    (usr / "lib/python3.7/site-packages/edgetpu").mkdir()
    (usr / "lib/python3.7/site-packages/edgetpu/__init__.py").touch()
    legacy = usr / "lib/system/libedgetpu.so.1"
    legacy.parent.mkdir()
    source = ROOT / "tests/stand_ins/edgetpu.c"
    call("cc", "-shared", "-fPIC", "-DRUNTIME_VERSION=13", "-o", legacy, source)
    (root / "var/lib/dpkg").mkdir(parents=True)
    (root / "var/lib/dpkg/status").write_text(
        "Package: libedgetpu1-legacy-std\nStatus: install ok installed\nVersion: 15.0\n"
        "Architecture: all\nMaintainer: none\nDescription: none\n"
    )
    (root / "etc/group").write_text("video:x:44:\nplugdev:x:46:\napex:x:1001:\n")
    rig.set("tpu_pci")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(legacy.parent))
    monkeypatch.setenv("DPKG_ADMINDIR", str(root / "var/lib/dpkg"))
    monkeypatch.setenv("CC", os.environ["MENDEL_CC"])
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return usr / "bin/python3"


def system_files(root):
    found = (path for folder in ("usr/bin", "usr/lib") for path in (root / folder).rglob("*"))
    kept = (path for path in found if path.is_file() and path.suffix != ".pyc")
    return {path: path.stat().st_mtime_ns for path in kept}


def assert_runs_on_the_tpu(programs, colors):
    flags = ("--model", colors.compiled, "--device", "edgetpu", "--demo", "--frames", 1)
    done = call(programs / "coralseg-run", *flags, "--jsonl", "-")
    assert records(done.stdout)[0]["device"] == "edgetpu"
    assert "lib/coralseg/libedgetpu.so.1; " in call(programs / "coralseg", "doctor").stdout


def test_a_stock_tinker_gets_its_own_library_offline_and_keeps_it(
    tinker, prepared, mirror, root, colors, monkeypatch
):
    before = system_files(root)
    install = ("unshare", "--net", INSTALL, "--root", root, "--python", tinker, "--offline")
    monkeypatch.setenv("CORALSEG_LIBEDGETPU_SHA256", mirror["CORALSEG_LIBEDGETPU_SHA256"])
    done = call(*install, prepared)
    assert "Kernel: native\n" in done.stdout and "warning" not in done.stderr
    assert "apex:x:1001:coralseg" in (root / "etc/group").read_text()

    # An upgrade needs no second copy.
    first = environments(root)
    shutil.copytree(prepared, "stick", ignore=shutil.ignore_patterns("libedgetpu.so.1"))
    call(*install, "stick")
    second = environments(root)
    assert second != first

    # The stand-in is not Google's file.
    monkeypatch.delenv("CORALSEG_LIBEDGETPU_SHA256")
    assert re.search("nothing was replaced.*checksum", error_of(*install, prepared, status=1))
    assert environments(root) == second and system_files(root) == before
    assert_runs_on_the_tpu(root / "opt/coralseg/bin", colors)


def test_a_tinker_with_too_old_a_runtime_gets_a_newer_one_and_the_library_from_a_mirror(
    tinker, prepared, mirror, root, colors, monkeypatch
):
    old = root / "usr/lib/python3.7/site-packages/tflite_runtime"
    old.mkdir()
    (old / "__init__.py").write_text("__version__ = '2.1.0.post1'")
    old.with_name("tflite_runtime-2.1.0.post1.egg-info").write_text(
        "Metadata-Version: 1.1\nName: tflite-runtime\nVersion: 2.1.0.post1\n"
    )
    before = system_files(root)
    wheels = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": (prepared / "wheels").as_uri()}
    call(INSTALL, "--root", root, "--python", tinker, env={**os.environ, **wheels, **mirror})
    assert system_files(root) == before
    assert_runs_on_the_tpu(root / "opt/coralseg/bin", colors)


@pytest.mark.parametrize("source", ["setup.py", "coralseg_runtime/imaging/any.c"])
def test_make_installs_again_when_what_is_compiled_changes(source):
    need("make")
    for age, name in enumerate(["venv/installed-test", "venv/installed", "pyproject.toml", source]):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
        os.utime(name, (1000 - age, 1000 - age))
    for is_changed in (False, True):
        for goal in ("demo", "test"):
            plan = call("make", "--dry-run", "--file", ROOT / "Makefile", "VENV=venv", goal).stdout
            assert ("--editable" in plan) == is_changed
        Path(source).touch()
