"""`doctor` gives each free TPU a frame, and names those that are plugged in but out of reach."""

import re

import pytest
from support import devices_opened, is_alive, report_of

from coralseg_runtime import DeviceError, Segmenter
from coralseg_runtime.engine.tpu import sysfs
from coralseg_runtime.features.doctor.checks import run_checks

CARD = {
    "bus/pci/devices/0000:03:00.0/vendor": "0x1ac1",
    "bus/pci/devices/0000:03:00.0/device": "0x089a",
}
STICK = {
    f"bus/usb/devices/2-1/{name}": value
    for name, value in {"idVendor": "18d1", "idProduct": "9302", "busnum": 99, "devnum": 4}.items()
}


def trials(status=0):
    return [c for c in report_of("doctor", status=status)["checks"] if c["name"] == "trial"]


@pytest.fixture
def kernel_shows(tmp_path, monkeypatch):
    def write(files):
        for name, value in files.items():
            path = sysfs.SYSFS / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{value}\n")

    monkeypatch.setattr(sysfs, "SYSFS", tmp_path / "sys")
    return write


def test_each_free_tpu_runs_a_frame_and_is_let_go(rig, colors):
    rig.set("tpu_count", 3)
    rig.set("tpu_ms", 120)
    with Segmenter(colors.compiled, device="usb:1"):
        checks = trials()
    assert [(c["status"], c["detail"][:5]) for c in checks] == [("ok", "usb:0"), ("ok", "usb:2")]
    assert all(int(re.search(r"(\d+) ms", c["detail"])[1]) >= 120 for c in checks)
    assert devices_opened(rig) == [1, 0, 2] and not rig.events("refused")
    assert not any(is_alive(pid) for _, pid in rig.events("opened"))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("tpu_segfault", "SIGSEGV"),
        ("tpu_abort", "USB transfer error 5"),
        ("tpu_open_fails", "Deadline exceeded"),
    ],
)
def test_a_failure_is_reported_as_it_was_and_tried_once(rig, fault, cause):
    rig.set(fault)
    (check,) = trials(status=1)
    assert check["status"] == "fail" and cause in check["detail"]
    assert check["fix"] and "`coralseg doctor`" not in check["fix"]
    assert len(rig.events("opened") + rig.events("failed")) == 1


def test_a_stick_that_another_user_has_claimed_is_not_opened(rig):
    (rig.folder / "usb-0/2-1:1.0").mkdir(parents=True)
    (rig.folder / "bus/usb/drivers/usbfs").mkdir(parents=True)
    (rig.folder / "usb-0/2-1:1.0/driver").symlink_to("../../bus/usb/drivers/usbfs")
    checks = {check["name"]: check for check in report_of("doctor")["checks"]}
    assert "another user or container" in checks["in use"]["detail"]
    assert "trial" not in checks and not rig.events("opened")


def test_a_listed_stick_without_its_node_is_not_opened(rig):
    (rig.folder / "usb-0").mkdir()
    rig.set("usb-0/busnum", 99)
    rig.set("usb-0/devnum", 4)
    (check,) = trials(status=1)
    assert "/dev/bus/usb/099/004 is missing" in check["detail"] and not rig.events("opened")


@pytest.mark.parametrize(
    ("files", "cause", "remedy"),
    [
        (CARD, "0000:03:00.0 has no driver", "gasket-dkms"),
        (
            {**CARD, "class/apex/apex_7/temp": 50_000},
            "/dev/apex_7 is missing",
            "--device /dev/apex_7",
        ),
        (STICK, "/dev/bus/usb/099/004 is missing", "-v /dev/bus/usb"),
    ],
)
def test_a_tpu_out_of_reach_is_named_by_doctor_and_by_a_run(
    rig, colors, kernel_shows, files, cause, remedy
):
    rig.set("tpu_count", 0)
    kernel_shows(files)
    (check,) = (check for check in run_checks() if check.name in ("tpu", "trial"))
    assert check.status == "fail" and cause in check.detail and remedy in check.fix
    with pytest.raises(DeviceError, match=f"{cause}.*{remedy}"):
        Segmenter(colors.compiled, device="edgetpu")
    with Segmenter(colors.compiled) as segmenter, segmenter.stream("demo") as stream:
        assert cause in stream.health.problem and stream.health.tpus[0].is_present
