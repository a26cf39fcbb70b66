"""What the service tells systemd."""

import os
import re
import socket
from pathlib import Path

import pytest
from preview_support import Server
from support import ROOT, RUN, error_of, free_port

UNIT = ROOT / "systemd/coralseg@.service"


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
            assert len(messages) < 300, messages
        return "\n".join(messages)

    def next(self, count):
        return [self.until("STATUS=") for _ in range(count)]


def unit_flags():
    return re.search(r"ExecStart=\S+ (.*)", UNIT.read_text())[1].split()


@pytest.fixture
def manager(request, monkeypatch):
    name = getattr(request, "param", "notify") + str(os.getpid())
    monkeypatch.setenv("NOTIFY_SOCKET", name)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(name.replace("@", "\0"))
        yield Manager(listener)


@pytest.mark.parametrize("manager", ["notify", "@abstract"], indirect=True)
def test_pings_go_on_while_waiting_and_stop_when_wedged(manager, rig, colors, start, monkeypatch):
    for name, value in re.findall(
        r"^(\w+)=(.*)$", (ROOT / "systemd/example.env").read_text(), re.M
    ):
        monkeypatch.setenv(name, value)
    flags = unit_flags()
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


def test_a_config_file_from_the_env_file_and_a_watchdog_over_every_camera(
    manager, rig, run, start, monkeypatch
):
    os.mkdir("etc")
    os.mkfifo("etc/unread")  # the first line written to it wedges that camera's outputs
    Path("etc/wall.yaml").write_text(
        "fps: 5\ncameras: {yard: {source: demo}, door: {source: ../in.png}, drive: {source: 0, jsonl: unread}}"
    )
    monkeypatch.setenv("CORALSEG_CONFIG", os.path.abspath("etc/wall.yaml"))
    rig.set("camera_absent")
    start(*run, *unit_flags())
    manager.until("door: finished; drive: reconnecting: Camera /dev/video0")
    assert "STATUS=yard: " in manager.until(" fps | ")
    manager.until("WATCHDOG=1")
    rig.clear("camera_absent")
    in_a_row = 0
    for _ in range(100):  # yard goes on reporting, but that is not enough for a ping
        in_a_row = 0 if "WATCHDOG" in manager.until("STATUS=") else in_a_row + 1
        if in_a_row == 10:
            break
    assert in_a_row == 10


def test_the_status_keeps_its_rate_and_device_between_slow_frames(manager, run, start):
    start(*run, "--demo", "--max-fps", 0.5, "--jsonl", "-")
    manager.until("| 2 frames")
    between = manager.until("| 3 frames").split("STATUS=")[1:]
    assert len(between) > 1 and all(re.match(r"0\.\d fps \| \d+ ms \| cpu", s) for s in between)


def test_with_wait_a_missing_download_is_waited_for(manager, data, start, monkeypatch, tmp_path):
    monkeypatch.delenv("CORALSEG_MODEL_DIR")
    command = (*RUN, "--model", "deeplab-pascal", "--device", "cpu", "--demo", "--jsonl", "-")
    assert "download" in error_of(*command, status=1)
    run = start(*command, "--wait", "--frames", 1)
    assert "READY=1" in manager.until("STATUS=waiting for the model: ")
    for text in ("waiting for the model", "WATCHDOG=1", "waiting for the model"):
        manager.until(text)
    (tmp_path / "offline").symlink_to(data / "coral")
    manager.until("STOPPING=1")
    assert run.wait(30) == 0 and '"device": "cpu"' in run.out
    lines = run.err.splitlines()
    assert run.err.count("Waiting for the model") == 1 and len(set(lines)) == len(lines)


def test_wait_does_not_wait_for_a_model_that_is_not_there():
    assert "absent.tflite" in error_of(
        *RUN, "--model", "absent.tflite", "--demo", "--wait", status=2
    )


def test_a_service_keeps_the_token_that_it_made(run, start, monkeypatch, tmp_path):
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path))
    port = free_port()
    command = (*run, "--demo", "--max-fps", 5, "--serve", f"0.0.0.0:{port}")
    first = Server(start(*command)).process
    token = re.search(r"\?token=(\S+)", first.err)[1]
    first.stop()
    kept = Path(f"token-{port}")
    assert kept.read_text() == f"{token}\n" and not kept.stat().st_mode & 0o077

    second = Server(start(*command))
    assert second.fresh(f"/result.json?token={token}") and second.get("/result.json").status == 401
    second.process.stop()
    assert token not in second.process.err

    kept.unlink()
    assert re.search(r"\?token=(\S+)", Server(start(*command)).process.err)[1] != token


def test_a_token_that_cannot_be_kept_is_refused(run, monkeypatch):
    monkeypatch.setenv("STATE_DIRECTORY", "in.png")
    assert "CORALSEG_TOKEN" in error_of(*run, "--demo", "--serve", "0.0.0.0:0", status=1)
