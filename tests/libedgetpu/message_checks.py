"""What a run and `doctor` say of each of the mock chip's faults, through Google's library."""

import os
import signal

import pytest
from support import RUN, astronaut, call, error_of, report_of, wait_for

from coralseg_runtime import DeviceError, Segmenter
from coralseg_runtime.engine.tpu import worker

MODEL = "deeplab-pascal-dm05"
FLAGS = ("--model", MODEL, "--demo", "--frames", 1, "--jsonl", "-")
CAUSES = {
    "dead": "pci:0 did not open within 5 s, as when the chip has lost power",
    "map_fails": "could not map memory",
    "hang": "did not answer",
    "error": "did not answer",
}


def checks_of_doctor(status=0):
    return {check["name"]: check for check in report_of("doctor", status=status)["checks"]}


def test_doctor_runs_a_frame(chip):
    trial = checks_of_doctor()["trial"]
    assert trial["status"] == "ok" and "pci:0 ran a frame" in trial["detail"]
    assert len(chip.events("opened")) == len(chip.events("closed")) == 1 and chip.events("request")


def test_doctor_leaves_a_held_tpu_alone(chip):
    with Segmenter(MODEL, device="edgetpu"):
        checks = checks_of_doctor()
    assert "in use" in checks and "trial" not in checks and len(chip.events("opened")) == 1


@pytest.mark.parametrize("fault", CAUSES)
def test_doctor_reports_the_fault(chip, fault):
    chip.set(fault)
    trial = checks_of_doctor(status=1)["trial"]
    assert trial["status"] == "fail" and CAUSES[fault] in trial["detail"] and trial["fix"]


@pytest.mark.parametrize("fault", ["dead", "map_fails"])
def test_a_run_names_the_fault_and_no_cable(chip, fault):
    chip.set(fault)
    error = error_of(*RUN, *FLAGS, "--device", "edgetpu", status=1)
    closing = call(*RUN, *FLAGS).stderr.splitlines()[-1]
    assert "on the cpu" in closing
    for message in (error, closing):
        assert CAUSES[fault] in message and "cable" not in message


def test_a_mapping_that_fails_later_names_the_memory(chip):
    with Segmenter(MODEL, device="edgetpu") as segmenter:
        segmenter.segment(astronaut())
        chip.set("map_fails")
        with pytest.raises(DeviceError, match=CAUSES["map_fails"]):
            segmenter.segment(astronaut())


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT])
def test_a_death_quotes_no_line_from_the_open(chip, caplog, number):
    with Segmenter(MODEL) as segmenter:
        segmenter.segment(astronaut())
        os.kill(chip.events("opened")[0][1], number)
        wait_for(lambda: "Falling back" in caplog.text)
    assert f"({number.name})." in caplog.text


def test_an_untouched_models_slow_tail_is_no_hang(chip, monkeypatch):
    monkeypatch.setattr(worker, "_IDLE_S", 0.01)  # so that so short a deadline is kept
    chip.set("no_fill")
    options = {"device": "edgetpu", "optimize": False, "threads": 1, "invoke_timeout_s": 0.04}
    with Segmenter(MODEL, **options) as segmenter:
        assert [segmenter.segment(astronaut()).device for _ in range(3)] == ["edgetpu"] * 3
        chip.set("hang")
        with pytest.raises(DeviceError, match="did not answer"):
            segmenter.segment(astronaut())
