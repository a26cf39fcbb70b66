"""How the installer replaces a working version. Nothing is built, and systemctl is a stand-in."""

import os
import shutil
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import ROOT, call, error_of, missing, need

pytestmark = pytest.mark.one_stack

PYTHON = os.environ.get("MENDEL_PYTHON", sys.executable)
NO_BUILD = """
install_package() { ln -s /bin/true "$new/bin/coralseg"; }
pip_install() { [ ! -e no-network ] || die "pip failed"; }
provide_libedgetpu() { :; }
report_kernel() { :; }
try_environment() { :; }
"""
# It logs the version that each restart runs, and runs ./at-restart once.
SYSTEMCTL = """
case $1 in
list-units) echo coralseg@front.service loaded active running ;;
show) echo 7 ;;
restart)
    realpath "the root/opt/coralseg" >>restarts
    if [ -e at-restart ]; then mv at-restart ran; . ./ran; fi ;;
esac
"""


def add_program(name, script):
    Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
    Path("bin", name).chmod(0o755)


@pytest.fixture
def board(monkeypatch):
    """A scratch root as the first release left it, whose service seems to run."""
    need("systemd-sysusers")
    if os.geteuid():
        missing("needs root")
    shutil.copytree(ROOT / "systemd", "systemd")
    script = Path("systemd/install.sh")
    script.write_text(
        script.read_text().replace('[ -z "$root" ] && [ -d /run/systemd/system ]', ":")
    )
    with open("systemd/environment.sh", "a") as steps:
        steps.write(NO_BUILD)
    Path("bin").mkdir()
    add_program("systemctl", SYSTEMCTL)
    for name in ("journalctl", "udevadm", "sleep", "sync"):
        add_program(name, "")
    monkeypatch.setenv("TMPDIR", os.getcwd())  # a killed installer cannot tidy up
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=":")

    root = Path("the root").resolve()
    current, unit = root / "opt/coralseg", root / "etc/systemd/system/coralseg@.service"
    call(PYTHON, "-m", "venv", "--without-pip", current)
    (current / "bin/first-release").touch()
    unit.parent.mkdir(parents=True)
    unit.write_text("the old unit\n")
    install = ("sh", script, "--root", root, "--python", PYTHON)
    return SimpleNamespace(root=root, current=current, unit=unit, install=install)


def assert_is_as_before(board):
    assert (board.current / "bin/first-release").exists()
    assert board.unit.read_text() == "the old unit\n"
    assert list(board.unit.parent.glob("*coralseg@*")) == [board.unit]
    assert set(board.root.glob("opt/coralseg.d/*")) <= {board.current.resolve()}


def last_restarted():
    return Path(Path("restarts").read_text().splitlines()[-1])


@pytest.mark.parametrize("event", ["exit 1", "kill -HUP $PPID", "kill -PIPE $PPID"])
def test_a_failed_or_interrupted_restart_brings_the_old_version_back(board, event):
    Path("at-restart").write_text(event)
    call(*board.install, status=1)
    assert_is_as_before(board)
    assert last_restarted() == board.current.resolve()


def test_after_a_power_cut_the_untried_version_does_not_pass_for_the_good_one(board):
    Path("at-restart").write_text("kill -KILL $PPID")
    call(*board.install, status=-signal.SIGKILL)
    Path("no-network").touch()
    assert "pip failed" in error_of(*board.install, status=1)
    assert_is_as_before(board)
    assert last_restarted() == board.current.resolve()


def test_a_power_cut_as_the_first_release_moves_does_not_lose_it(board):
    add_program("mv", '/bin/mv "$@" && case $* in *env-first) kill -KILL $PPID ;; esac')
    call(*board.install, status=-signal.SIGKILL)
    Path("bin/mv").unlink()
    Path("no-network").touch()
    assert "pip failed" in error_of(*board.install, status=1)
    assert_is_as_before(board)


def test_a_disk_that_fills_as_the_unit_is_written_leaves_the_old_one(board):
    add_program("install", 'case $* in *.service*) ulimit -f 0 ;; esac\nexec /usr/bin/install "$@"')
    call(*board.install, status=128 + signal.SIGXFSZ)
    assert_is_as_before(board)


@pytest.mark.parametrize("action", [(), ("--uninstall",)])
@pytest.mark.parametrize("name", ["my model.tflite", ".git"])
def test_a_users_files_in_the_environment_are_never_deleted(board, action, name):
    (board.current / name).touch()
    assert name in error_of(*board.install, *action, status=1)
    assert (board.current / name).exists()
    assert_is_as_before(board)


def test_an_upgrade_by_the_installed_python_does_not_depend_on_what_it_deletes(board):
    call(*board.install, "--python", board.current / "bin/python")
    assert list(board.root.glob("opt/coralseg.d/*")) == [last_restarted()]
    assert last_restarted() == board.current.resolve() != board.current
    call(board.current / "bin/python", "-c", "")


def test_a_first_service_that_failed_is_not_enabled_again_by_an_upgrade(board):
    board.unit.unlink()
    add_program("systemctl", 'echo "$*" >>commands; [ "$1" != restart ]')
    assert "systemctl restart coralseg@default" in error_of(*board.install, status=1)
    call(*board.install)
    assert Path("commands").read_text().count("enable coralseg@default") == 1
