"""The service's life under a real systemd. Only `make test-boot` collects this file.

The tests are the steps of one story, and run in order on one machine.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import stand_ins
import tiny_models
from machine import Machine
from support import ROOT, call, read_video, wait_for

pytestmark = pytest.mark.timeout(1200)

FIRST_RELEASE = "6feba15"
INSTALL = "sh /srv/offline/coralseg/systemd/install.sh"
OFFLINE = "--offline /srv/offline"
SETTINGS = "/etc/coralseg/default.env"
ON_THE_TPU = "| edgetpu |"
WALL = """
version: 1
model: /srv/models/colors.tflite
mqtt: mqtt://127.0.0.1:1883
node: wall
events: /var/lib/coralseg/events
output: /var/lib/coralseg/wall.mp4
cameras:
  bars:
    source: "gst:videotestsrc is-live=true"
    zones:
      all: {classes: [green]}
"""
OWN = """
model: /var/lib/coralseg/private/colors_edgetpu.tflite
device: cpu
serve: 0.0.0.0:8081
source: demo
max_fps: 2
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    machine = Machine(folder / "root")
    call("cp", "-a", Path(os.environ["BOOT_ROOT"], "root"), machine.root)
    try:
        prepare_offline(machine.path("/srv/offline"))
        machine.boot()
        yield machine
    finally:
        machine.power_off()
        shutil.rmtree(machine.root)


def prepare_offline(folder):
    """Without the catalogue's models, so that the test needs none of Coral's files."""
    command = (ROOT / "systemd/prepare-offline.sh", folder, "--python", "3.9", "--arch", "x86_64")
    absent = (folder / "absent").as_uri()
    environment = {**os.environ, "CORALSEG_MODEL_URL": absent, "CORALSEG_LIBEDGETPU_URL": absent}
    assert "the wheels are ready" in call(*command, status=1, env=environment).stderr


@pytest.fixture(scope="module")
def devices(machine, tmp_path_factory):
    """The stand-in TPU and camera, built against the machine's libc and given to the unit."""
    libraries, controls = machine.path("/srv/stand-ins"), machine.path("/srv/controls")
    libraries.mkdir()
    controls.mkdir()
    compiler = tmp_path_factory.mktemp("compiler") / "cc"
    libc = machine.path("/usr/lib/x86_64-linux-gnu")
    compiler.write_text(f'#!/bin/sh\nexec gcc --sysroot={machine.root} -B{libc} -L{libc} "$@"\n')
    compiler.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(compiler.parent), prepend=":")
        devices = stand_ins.StandIns(stand_ins.build(libraries), controls)
    call("chmod", "-R", "a+rwX", controls)

    pairs = (f"Environment={name}={value}" for name, value in devices.environment.items())
    inside = (pair.replace(str(machine.root), "") for pair in pairs)
    machine.add_drop_in("stand-ins", "ReadWritePaths=/srv/controls", *inside)
    return devices


def broken_copy(machine, name, file, line):
    """The command that installs a version with this line added to a file."""
    copy = machine.path(f"/srv/{name}")
    shutil.copytree(machine.path("/srv/offline/coralseg"), copy)
    with (copy / file).open("a") as text:
        text.write(f"\n{line}\n")
    return f"sh /srv/{name}/systemd/install.sh {OFFLINE}"


def environments(machine):
    return machine.run("realpath /opt/coralseg /opt/coralseg.d/*").split()


def fresh_result(machine):
    return machine.run("curl -sf 127.0.0.1:8080/result.json", status=None)


def test_a_first_install_ends_with_a_ready_service_on_the_tpu(machine, devices):
    tiny_models.save_color_pair(machine.path("/srv/models"))
    machine.path(SETTINGS).parent.mkdir()
    machine.path(SETTINGS).write_text(
        (ROOT / "systemd/example.env").read_text()
        + "CORALSEG_MODEL=/srv/models/colors_edgetpu.tflite\nCORALSEG_DEVICE=edgetpu\n"
    )
    said = machine.run(f"{INSTALL} {OFFLINE}")
    assert "udev is not running" in said and "Kernel: native" in said
    assert (machine.show("ActiveState"), machine.show("UnitFileState")) == ("active", "enabled")
    machine.wait_for_status(ON_THE_TPU)
    assert json.loads(wait_for(lambda: fresh_result(machine)))["device"] == "edgetpu"
    assert machine.run(f"ps -o user= -p {machine.show('MainPID')}") == "coralseg\n"


def test_a_tpu_fault_is_survived_without_a_restart(machine, devices):
    pid, opens = machine.show("MainPID"), len(devices.events("opened"))
    devices.set("tpu_abort")
    wait_for(lambda: len(devices.events("opened")) > opens, 120)
    wait_for(lambda: '"edgetpu"' in fresh_result(machine), 120)
    assert machine.show("MainPID") == pid and "USB transfer error" in machine.journal()


def test_the_watchdog_restarts_a_wedged_service(machine, devices):
    with machine.path(SETTINGS).open("a") as settings:
        settings.write("CORALSEG_INVOKE_TIMEOUT=1000\n")  # else it would recover by itself
    machine.run("systemctl restart coralseg@default")
    machine.wait_for_status(ON_THE_TPU)
    assert "Watchdog timeout" not in machine.journal()
    devices.set("tpu_hang")
    wait_for(lambda: machine.show("NRestarts") == "1", 120)
    machine.wait_for_status(ON_THE_TPU)
    assert "Watchdog timeout" in machine.journal()


def test_it_comes_back_after_a_reboot(machine):
    machine.reboot()
    machine.wait_for_status(ON_THE_TPU)
    assert machine.show("NRestarts") == "0"


def test_a_second_instance_does_a_config_files_job_inside_the_sandbox(machine):
    """GStreamer in; events, a broker and ffmpeg out. The file is made as docs/boards.md says."""
    machine.run("cd /etc/coralseg && install -m 640 -g coralseg example.yaml wall.yaml")
    machine.path("/etc/coralseg/wall.yaml").write_text(WALL)
    machine.path("/etc/coralseg/wall.env").write_text("CORALSEG_CONFIG=/etc/coralseg/wall.yaml\n")
    machine.run("systemctl start mosquitto coralseg@wall")
    machine.wait_for_status("| cpu |", "wall")
    listen = "mosquitto_sub -h 127.0.0.1 -C 1 -W 5 -t coralseg/wall/bars/zones/all"
    wait_for(lambda: '"occupied"' in machine.run(listen, status=None), 120)
    wait_for(lambda: list(machine.path("/var/lib/coralseg/events").glob("*_bars_all_*.json")), 120)
    machine.run("systemctl stop coralseg@wall")
    assert machine.show("Result", "wall") == "success", machine.journal()
    assert read_video(machine.path("/var/lib/coralseg/wall.mp4"))[0]
    assert machine.path("/var/cache/coralseg/gstreamer-registry.bin").exists()


def test_it_runs_a_model_that_only_root_could_read(machine):
    """With its twin and settings, in a folder. What a link leads to is not handed over."""
    machine.run(
        "umask 077 && cp -r /srv/models /var/lib/coralseg/private && "
        "touch /srv/roots && ln -s /srv/roots /var/lib/coralseg/private/link"
    )
    machine.path("/etc/coralseg/own.yaml").write_text(OWN)
    machine.path("/etc/coralseg/own.env").write_text("CORALSEG_CONFIG=/etc/coralseg/own.yaml\n")
    machine.run("systemctl start coralseg@own")
    machine.wait_for_status("| cpu |", "own")
    assert machine.run("stat -c %U /srv/roots") == "root\n"


def own_result(machine, token):
    return machine.run(f"curl -sf 127.0.0.1:8081/result.json?token={token}", status=None)


def test_its_token_outlasts_a_restart(machine):
    token = re.search(r":8081/\?token=(\S+)", machine.journal())[1]
    machine.run("systemctl restart coralseg@own")
    assert "coverage" in wait_for(lambda: own_result(machine, token), 120)
    assert not own_result(machine, "wrong")


def test_a_reload_applies_the_file_in_the_same_process(machine):
    pid, token = machine.show("MainPID", "own"), machine.run("cat /var/lib/coralseg/token-8081")
    machine.path("/etc/coralseg/own.yaml").write_text(OWN + "zones: {added: {classes: [red]}}\n")
    machine.run("systemctl reload coralseg@own && sleep 3")  # a stop would take under two seconds
    wait_for(lambda: '"added"' in own_result(machine, token.strip()), 120)
    assert machine.show("MainPID", "own") == pid


def test_the_page_saves_to_a_file_that_the_service_may_not_write(machine):
    token = machine.run("cat /var/lib/coralseg/token-8081").strip()
    curl = f"curl -s -H 'Authorization: Bearer {token}' -H 'Content-Type: application/json'"
    version = json.loads(machine.run(f"{curl} 127.0.0.1:8081/layout.json"))["config"]["version"]
    changes = [{"keys": ["zones", "drawn"], "value": {"classes": ["red"]}}]
    body = json.dumps({"camera": "default", "version": version, "changes": changes})
    answer = machine.run(f"{curl} -d '{body}' 127.0.0.1:8081/save")
    assert "drawn" in machine.path("/etc/coralseg/own.yaml").read_text(), answer + machine.journal()
    wait_for(lambda: '"drawn"' in own_result(machine, token), 120)
    assert machine.run("stat -c %U /etc/coralseg/own.yaml") == "root\n"
    machine.run("systemctl stop coralseg@own")


def test_a_version_that_fails_its_trial_never_touches_the_service(machine):
    pid, before = machine.show("MainPID"), environments(machine)
    upgrade = broken_copy(
        machine, "crashes", "coralseg_runtime/__init__.py", "raise OSError('bad')"
    )
    assert "nothing was replaced: OSError: bad" in machine.run(upgrade, status=1)
    assert (machine.show("MainPID"), environments(machine)) == (pid, before)


def test_a_version_that_fails_only_as_a_service_is_rolled_back(machine):
    before, unit = environments(machine), machine.run("systemctl cat coralseg@default")
    line = "[Service]\nExecStart=\nExecStart=/opt/coralseg/bin/coralseg-run --camera gst:nonsense"
    said = machine.run(broken_copy(machine, "misfit", "systemd/coralseg@.service", line), status=1)
    assert "nonsense" in said and "the old one is back" in said
    assert (environments(machine), machine.run("systemctl cat coralseg@default")) == (before, unit)
    machine.wait_for_status(ON_THE_TPU)


def test_a_good_upgrade_restarts_it_on_the_new_version(machine):
    old, settings = environments(machine)[0], machine.path(SETTINGS).read_text()
    machine.run(f"{INSTALL} {OFFLINE}")
    (new,) = set(environments(machine))
    assert new != old and new in machine.run(f"ps -ww -o args= -p {machine.show('MainPID')}")
    assert machine.path(SETTINGS).read_text() == settings
    machine.wait_for_status(ON_THE_TPU)


def test_uninstalling_stops_it_and_keeps_settings_and_models(machine):
    machine.run("for kind in cache lib; do cp /srv/models/colors.tflite /var/$kind/coralseg; done")
    machine.run(f"{INSTALL} --uninstall")
    machine.run("pgrep -u coralseg", status=1)
    assert machine.run("ls -A /opt /usr/local/bin").split() == ["/opt:", "/usr/local/bin:"]
    assert machine.show("LoadState") == "not-found"
    assert machine.run("ls /var/cache/coralseg") == "colors.tflite\n"
    machine.run(f"ls {SETTINGS} /var/lib/coralseg/colors.tflite")


def test_the_first_release_upgrades_while_it_runs(machine):
    machine.path("/srv/first").mkdir()
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", FIRST_RELEASE])
    subprocess.run(["tar", "-x", "-C", machine.path("/srv/first")], input=archive, check=True)
    # Its installer needs udevd, and so is given a udevadm that does nothing.
    machine.run("mkdir /srv/first/bin && ln -s /bin/true /srv/first/bin/udevadm")
    # It also needs an older runtime than the offline folder has.
    download = "download --no-deps --python-version 3.9 --platform manylinux2014_x86_64 --dest"
    pip = sys.executable, "-m", "pip", *download.split(), machine.path("/srv/first/wheels")
    call(*pip, "tflite-runtime==2.11.0")
    wheels = "PIP_FIND_LINKS='/srv/offline/wheels /srv/first/wheels'"
    machine.run(f"{wheels} PATH=/srv/first/bin:$PATH /srv/first/systemd/install.sh")
    wait_for(lambda: machine.show("ActiveState") == "active", 120)

    said = machine.run(f"{INSTALL} {OFFLINE}")
    assert "Starting coralseg@default" in said and "not carried over" not in said
    (new,) = set(environments(machine))
    assert new in machine.run(f"ps -ww -o args= -p {machine.show('MainPID')}")
    assert machine.show("UnitFileState") == "enabled"
    machine.wait_for_status(ON_THE_TPU)


def test_with_the_default_settings_and_no_model_it_says_so_and_waits(machine):
    machine.run(f"{INSTALL} --uninstall && rm -r /etc/coralseg")
    assert "a model is missing" in machine.run(f"{INSTALL} {OFFLINE}")
    machine.wait_for_status("deeplabv3_mnv2_pascal")
    assert (machine.show("ActiveState"), machine.show("NRestarts")) == ("active", "0")
    assert "file:///srv/offline/models/deeplabv3_mnv2_pascal" in machine.journal()
