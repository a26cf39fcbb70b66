"""`coralseg doctor`."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from support import CORALSEG, RUN, call, report_of

from coralseg_runtime.engine.runtime import LITERT, TFLITE_RUNTIME
from coralseg_runtime.engine.tpu import sysfs
from coralseg_runtime.tools import doctor


@pytest.mark.parametrize(
    ("package", "runtime", "version", "status"),
    [
        ("libedgetpu1-std 16.0", TFLITE_RUNTIME, "2.5.0.post1", "ok"),
        ("libedgetpu1-std 16.0", TFLITE_RUNTIME, "2.14.0", "fail"),
        ("libedgetpu1-std 16.0", LITERT, "2.4.1", "fail"),
        ("libedgetpu1-max 16.0tf2.17.1-1", TFLITE_RUNTIME, "2.17.1", "ok"),
        ("libedgetpu1-max 16.0tf2.17.1-1", TFLITE_RUNTIME, "2.11.0", "warn"),
        ("libedgetpu1-legacy-std 14.1", TFLITE_RUNTIME, "2.5.0", "fail"),
        (None, LITERT, "2.4.1", "warn"),
    ],
)
def test_pairing(package, runtime, version, status):
    check = doctor.pairing(package, runtime, version)
    assert check.status == status and bool(check.fix) == (status != "ok")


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
    checks = {check.name: check for check in doctor._tpu(sysfs.kernel_devices()[0])}
    assert (
        "throttled" in checks["temperature"].detail and str(os.getpid()) in checks["in use"].detail
    )
    dead = {check.name: check for check in doctor._tpu(sysfs.kernel_devices()[1])}["temperature"]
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
