"""Finding and opening a TPU, against a stand-in that is as strict as libedgetpu."""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest
from support import RUN, devices_opened, error_of, need, plain, run_script, wait_for
from tiny_models import SIGNED_UNIT, Net

from coralseg_runtime import DeviceError, Segmenter
from coralseg_runtime.engine import runtime
from coralseg_runtime.model.graph.structure import EDGETPU_OP, Op, Operator

DEMO = ("--demo", "--size", "64x48", "--jsonl", "-")


def test_a_tpu_output_that_the_mask_does_not_need_costs_no_rewrite(rig):
    net = Net((1, 65, 65, 3), "uint8", SIGNED_UNIT)
    spare, net.head = (net.add(n, (1, 17, 17, 3), "uint8", SIGNED_UNIT) for n in ("spare", "grid"))
    net.operators.append(Operator(Op.CUSTOM, (0,), (spare, net.head), custom_name=EDGETPU_OP))
    net.resize(65, 65).argmax().named("segments")
    with Segmenter(net.save("m.tflite", [spare, net.head]), device="edgetpu") as segmenter:
        result = segmenter.segment(plain(2))
    assert result.mask[0, 0] == 2 and result.confidence is not None, "the tail was not cut"


@pytest.mark.parametrize("number", [0, 1])
def test_a_sticks_number_does_not_depend_on_its_firmware(rig, colors, number):
    rig.set("tpu_count", 2)
    rig.set("tpu_1_cold")
    for name in (f"usb:{number}", f":{number}"):
        Segmenter(colors.compiled, device=name).close()
    assert devices_opened(rig) == [number, number]


def test_a_forbidden_tpu_is_not_opened(rig, colors):
    need("setpriv")
    rig.set("tpu_pci")
    rig.set("tpu_count", 2)
    for name in ("apex_0", "apex_1"):
        (rig.folder / name).touch(mode=0)
    is_root = Path("/proc/self").stat().st_uid == 0
    as_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] * is_root
    error = error_of(*as_user, *RUN, *DEMO, "--model", colors.compiled, "--device", "pci", status=1)
    assert error.count("No permission") == 2 and "group apex" in error
    assert devices_opened(rig) == []


@pytest.mark.parametrize("kind", ["usb", "pci"])
def test_a_failed_open_quotes_the_library(rig, colors, kind):
    rig.set("tpu_open_fails")
    if kind == "pci":
        rig.set("tpu_pci")
    with pytest.raises(DeviceError, match="Deadline exceeded: timed out") as caught:
        Segmenter(colors.compiled, device="edgetpu")
    assert ("Replug" in str(caught.value)) == (kind == "usb")


@pytest.mark.parametrize("fault", ["tpu_segfault", "tpu_runtime_version"])
def test_a_version_mismatch_is_tried_once(rig, colors, fault):
    rig.set(fault, 13)
    with Segmenter(colors.compiled) as segmenter:
        time.sleep(1.5)  # several of the first pauses between attempts
        assert segmenter.segment(plain(0)).device == "cpu"
    assert devices_opened(rig) == [0]
    # The service restarts after any other status, and would reset the port each time.
    flags = ("--model", colors.compiled, "--device", "edgetpu", "--wait")
    assert "libedgetpu" in error_of(*RUN, *DEMO, *flags, status=2, timeout=60)


def test_one_process_looks_for_an_absent_tpu(rig, colors):
    rig.set("tpu_count", 0)
    with Segmenter(colors.compiled) as segmenter:
        wait_for(lambda: len(rig.events("listed")) > 3)
        rig.set("tpu_count", 1)
        wait_for(lambda: segmenter.device == "edgetpu")
    assert len({pid for _, pid in rig.events("listed")}) == 1


def test_the_tpus_process_has_a_name_and_no_opencv(rig, colors):
    with Segmenter(colors.compiled, device="edgetpu") as segmenter:
        segmenter.segment(plain(0))
        process = Path(f"/proc/{rig.events('opened')[0][1]}")
        assert (process / "cmdline").read_text().strip("\0") == "coralseg-tpu"
        assert "cv2" not in (process / "maps").read_text()
        flags = ("--model", colors.compiled, "--device", "edgetpu")
        assert "(coralseg-tpu)" in error_of(*RUN, *DEMO, *flags, status=1)


def test_numpy_2_beside_an_old_runtime_is_one_line(monkeypatch):
    monkeypatch.setattr(runtime, "version_of", {"numpy": "2.1.0", "tflite_runtime": "2.14.0"}.get)
    monkeypatch.setitem(sys.modules, "tflite_runtime.interpreter", shutil)  # it does import
    with pytest.raises(DeviceError, match=r"^numpy 2.1.0 breaks tflite_runtime 2.14.0.*numpy<2"):
        runtime.import_runtime("tflite_runtime")


@pytest.mark.parametrize("wait", [False, True])
def test_a_twin_that_does_not_load_is_no_reason_to_fail(rig, colors, caplog, wait):
    net = Net((1, 129, 129, 3), "uint8", SIGNED_UNIT)
    net.op(Op.CUSTOM, net.shape, custom_name="NoSuchOp").argmax().save(colors.plain)
    rig.set("tpu_count", int(not wait))
    with Segmenter(colors.compiled, wait=wait) as segmenter, segmenter.stream("demo") as stream:
        rig.set("tpu_count", 0)
        wait_for(lambda: "no CPU fallback" in caplog.text or stream.health.state == "failed")
        rig.set("tpu_count", 1)
        wait_for(lambda: segmenter.device == "edgetpu" and not stream.health.problem)
        assert stream.latest(timeout_s=20).device == "edgetpu"
    assert caplog.text.count("NoSuchOp") == 1


def test_a_tpu_that_appears_during_the_first_look_is_opened_by_its_own_name(rig):
    rig.set("tpu_count", 0)
    code = """
from pathlib import Path
from coralseg_runtime.engine.runtime import import_runtime, runtime_for
from coralseg_runtime.engine.tpu import libedgetpu, opening
def import_slowly(runtime):
    Path(sys.argv[1]).write_text("1")
    return import_runtime(runtime)
opening.import_runtime = import_slowly
print(opening.open_tpu(libedgetpu.Library(), runtime_for("edgetpu"), "").tpu.name)
"""
    assert run_script(code, rig.folder / "tpu_count") == "usb:0\n"


def test_a_program_that_takes_no_lock_is_seen_and_named(rig, colors):
    rig.set("tpu_pci")
    holder = f"in use by process {os.getpid()} "
    with open(rig.folder / "apex_0", "w"), pytest.raises(DeviceError, match=holder):
        Segmenter(colors.compiled, device="edgetpu")
    assert devices_opened(rig) == []
