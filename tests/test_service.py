"""The systemd unit, its notifications, the installer, and the package as pip builds it."""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, RUN, call, missing, need, records

UNIT = ROOT / "systemd/coralseg@.service"
INSTALL = ROOT / "systemd/install.sh"


class Manager:
    """The socket on which systemd listens."""

    def __init__(self, listener):
        self._listener = listener

    def until(self, text):
        """All that is sent up to the message with this text."""
        self._listener.settimeout(30)
        messages = [""]
        while text not in messages[-1]:
            messages.append(self._listener.recv(4096).decode())
            assert len(messages) < 100, messages
        return "\n".join(messages)

    def next(self, count):
        return [self.until("STATUS=") for _ in range(count)]


@pytest.fixture(params=["notify", "@abstract"])
def manager(request, monkeypatch):
    name = request.param + str(os.getpid())
    monkeypatch.setenv("NOTIFY_SOCKET", name)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(name.replace("@", "\0"))
        yield Manager(listener)


def test_pings_go_on_while_waiting_and_stop_when_wedged(manager, rig, colors, start, monkeypatch):
    for name, value in re.findall(
        r"^(\w+)=(.*)$", (ROOT / "systemd/example.env").read_text(), re.M
    ):
        monkeypatch.setenv(name, value)
    flags = re.search(r"ExecStart=\S+ (.*)", UNIT.read_text())[1].split()
    rig.set("camera_absent")
    run = start(*RUN, *flags, "--model", colors.compiled, "--serve", 0, "--invoke-timeout", 1000)
    assert manager.until("STATUS=").strip().startswith("READY=1")
    assert all("WATCHDOG=1" in message and "/dev/video0" in message for message in manager.next(3))
    rig.clear("camera_absent")
    assert "WATCHDOG=1" in manager.until("| edgetpu |")
    rig.set("tpu_hang")
    manager.until("STATUS=stale")
    assert not any("WATCHDOG" in message for message in manager.next(3)[1:])
    run.stop()
    manager.until("STOPPING=1")
    assert "\r" not in run.err and len(run.err.splitlines()) < 6 and not run.out


@pytest.mark.one_stack
def test_the_unit_verifies():
    need("systemd-analyze")
    Path(UNIT.name).write_text(
        UNIT.read_text().replace("/opt/coralseg/bin", str(Path(sys.executable).parent))
    )
    done = call("systemd-analyze", "verify", "--man=no", "./coralseg@test.service")
    assert "coralseg" not in done.stdout + done.stderr


@pytest.fixture
def mendel_python():
    need("systemd-sysusers")
    python = os.environ.get("MENDEL_PYTHON")
    if not python or os.geteuid():
        missing("needs root, and MENDEL_PYTHON: a Python 3.7 with pip 18.1, as .ci/run makes")
    assert call(python, "-m", "pip", "--version").stdout.startswith("pip 18.1 ")
    return python


@pytest.mark.one_stack
@pytest.mark.timeout(600)
def test_install_upgrade_and_uninstall_from_mendels_pip(mendel_python, rig, colors):
    root = Path("root").resolve()
    (root / "etc").mkdir(parents=True)
    (root / "etc/group").write_text("video:x:44:\nplugdev:x:46:\n")
    command = (INSTALL, "--root", root, "--python", mendel_python)
    call(*command)
    assert re.findall(r"^(\w+):.*:coralseg$", (root / "etc/group").read_text(), re.M) == [
        "video",
        "plugdev",
    ]
    assert (root / "etc/systemd/system" / UNIT.name).read_text() == UNIT.read_text()
    assert "9302" in (root / "etc/udev/rules.d/65-coralseg.rules").read_text()
    settings = root / "etc/coralseg/default.env"
    assert (
        re.search(r"^CORALSEG_TOKEN=\S{20,}$", settings.read_text(), re.M)
        and not settings.stat().st_mode & 0o077
    )

    programs = root / "opt/coralseg/bin"
    where = "import tflite_runtime; print(tflite_runtime.__file__)"
    assert call(programs / "python", "-c", where).stdout == call(mendel_python, "-c", where).stdout
    flags = (
        "--model",
        colors.compiled,
        "--camera",
        0,
        "--frames",
        3,
        "--serve",
        0,
        "--output",
        "a.mp4",
        "--masks",
        "m",
        "--jsonl",
        "-",
    )
    assert records(call(programs / "coralseg-run", *flags).stdout)[0]["device"] == "edgetpu"
    assert "RESIZE_BILINEAR" in call(programs / "coralseg", "inspect", colors.compiled).stdout

    settings.write_text("CORALSEG_CAMERA=7\n")
    call(*command)
    call(*command, "--uninstall")
    assert settings.read_text() == "CORALSEG_CAMERA=7\n"
    assert not [path for path in root.rglob("*coralseg*") if path != settings.parent]


@pytest.mark.one_stack
def test_the_legacy_stack_gets_its_steps_and_no_install():
    need("systemd-sysusers")
    call(sys.executable, "-m", "venv", "--without-pip", "stock")
    (next(Path("stock/lib").glob("*/site-packages")) / "edgetpu.py").touch()
    done = call(INSTALL, "--root", "root", "--python", "stock/bin/python", status=1)
    assert (
        "apt-get install libedgetpu1-std python3-tflite-runtime" in done.stderr
        and not Path("root").exists()
    )


@pytest.mark.one_stack
@pytest.mark.timeout(600)
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_runs_outside_the_checkout(way):
    need("git")
    for name in ("coralseg_runtime", "models"):
        shutil.copytree(ROOT / name, Path("copy", name))
    for name in ("pyproject.toml", "README.md", "LICENSE", "NOTICE", ".gitignore"):
        shutil.copy(ROOT / name, "copy")
    pip = (sys.executable, "-m", "pip", "-q")
    if way == "wheel":
        call(*pip, "wheel", "--no-deps", "./copy")
        (package,) = Path().glob("*.whl")
        assert package.name.endswith("py3-none-any.whl")
    else:
        for words in (
            "init",
            "add .",
            "-c user.name=test -c user.email=test@example.com commit -m copy",
        ):
            subprocess.run(["git", *words.split()], cwd="copy", check=True)
        package = "git+" + Path("copy").resolve().as_uri()
    call(*pip, "install", "--no-deps", "--target", "site", package)
    environment = {**os.environ, "PYTHONPATH": str(Path("site").resolve())}
    where = "from coralseg_runtime.model.catalogue import bundled_dir; print(bundled_dir())"
    assert call(sys.executable, "-c", where, env=environment).stdout.endswith(
        "site/coralseg_runtime/models\n"
    )
    done = call(
        "site/bin/coralseg-run",
        "--demo",
        "--frames",
        1,
        "--jsonl",
        "-",
        "--serve",
        0,
        env=environment,
    )
    assert records(done.stdout)[0]["coverage"]["person"] > 0.2
