"""`coralseg doctor`."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import (
    CORALSEG,
    ROOT,
    RUN,
    call,
    missing,
    need,
    report_of,
    rtsp_camera,
)

from coralseg_runtime.engine.tpu import sysfs
from coralseg_runtime.features.doctor import tpu_checks


def test_doctor_names_the_holder_and_opens_nothing(rig, colors, start):
    (rig.folder / "usb-0").mkdir()
    (rig.folder / "usb-0/speed").write_text("480\n")
    run = start(*RUN, "--model", colors.compiled, "--demo", "--jsonl", "-")
    run.next_record()
    checks = {check["name"]: check for check in report_of("doctor")["checks"]}
    assert (
        f"process {run.pid}" in checks["in use"]["detail"] and "USB 3" in checks["usb link"]["fix"]
    )
    assert "RuntimeVersion(14)" in checks["libedgetpu"]["detail"]
    assert len(rig.events("opened")) == 1 and not rig.events("refused")


def test_doctor_finds_the_wrong_pycoral_and_an_old_runtime_beside_numpy_2(monkeypatch):
    for package, text in (("pycoral", ""), ("tflite_runtime", "__version__ = '2.11.0'")):
        Path(package).mkdir()
        Path(package, "__init__.py").write_text(text)
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    lines = call(*CORALSEG, "doctor", status=1).stdout
    assert "pip uninstall pycoral" in lines and "does not import" in lines
    assert ("numpy<2" in lines) == (np.__version__ >= "2")


def test_pcie_temperature_and_owner(tmp_path, monkeypatch):
    files = {
        "apex_0/temp": 91_500,
        "apex_0/is_device_owned": 1,
        "apex_0/device_owner": os.getpid(),
        "apex_1/temp": -89_700,
    }
    for name, value in files.items():
        path = tmp_path / "class/apex" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{value}\n")
    monkeypatch.setattr(sysfs, "SYSFS", tmp_path)
    assert sysfs.temperatures() == {"apex_0": 91.5}
    checks = {check.name: check for check in tpu_checks._tpu(sysfs.kernel_devices()[0])}
    assert (
        "throttled" in checks["temperature"].detail and str(os.getpid()) in checks["in use"].detail
    )
    dead = {check.name: check for check in tpu_checks._tpu(sysfs.kernel_devices()[1])}[
        "temperature"
    ]
    assert dead.status == "fail" and "-89.7" in dead.detail


def test_doctor_shows_each_tpu_and_fails_an_old_library(rig):
    rig.set("tpu_count", 2)
    rig.set("tpu_1_cold")
    rig.set("tpu_runtime_version", 13)
    checks = json.loads(call(*CORALSEG, "doctor", "--json", status=1).stdout)["checks"]
    assert [c["status"] for c in checks if c["name"] == "libedgetpu"] == ["fail"]
    assert [c["detail"] for c in checks if c["name"] == "tpu"] == [
        f"usb:{n} at {rig.folder}/usb-{n}" for n in range(2)
    ]


@pytest.mark.one_stack
@pytest.mark.parametrize("element", ["vpudec", "v4l2h264dec"])
def test_the_line_for_a_boards_decoder_is_the_manuals_and_runs_with_one_in_software(
    rig, run, start, monkeypatch, element
):
    need("gst-inspect-1.0")
    if subprocess.call(["gst-inspect-1.0", "--exists", "avdec_h264"]):
        missing("needs gstreamer1.0-libav")
    Path("gst-inspect-1.0").write_text(f'#!/bin/sh\n[ "$*" = "--exists {element}" ]')
    Path("gst-inspect-1.0").chmod(0o755)
    monkeypatch.setenv("PATH", os.getcwd(), prepend=os.pathsep)
    (advice,) = (c["detail"] for c in report_of("doctor")["checks"] if c["name"] == "decoder")
    line, manual = advice.split("'")[1], (ROOT / "docs/cameras.md").read_text()
    assert "untried" in advice
    assert all(part in manual for part in re.split(r" ! (?=v)", line, maxsplit=1))

    line = line.replace("...", rtsp_camera(start)).replace("v4l2convert", "videoconvert")
    line = line.replace(f"h264parse ! {element}", "avdec_h264")  # which parses for itself
    record = start(*run, "--camera", line, "--wait", "--jsonl", "-").next_record()
    assert (record["width"], record["height"]) == (640, 360)
