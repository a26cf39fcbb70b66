"""A setting means the same as a flag, a variable and a key, in every command that has it."""

import shutil
from pathlib import Path

import pytest
from support import CORALSEG, call, error_of, records

from coralseg_runtime import Site, UsageError

SAY_LEVEL = (
    "import logging, os; from coralseg_runtime.core.command.main import main\n"
    "os._exit = lambda _: print(logging.getLogger('coralseg').level == logging.DEBUG); main()"
)


@pytest.mark.parametrize(
    ("text", "is_on"),
    [("false", False), ("No", False), (" off", False), ("0 ", False), ("TRUE", True), ("1", True)],
)
def test_the_verbose_variable_is_read_as_any_switch_is(monkeypatch, text, is_on):
    monkeypatch.setenv("CORALSEG_VERBOSE", text)
    assert call(CORALSEG[0], "-c", SAY_LEVEL, "--version").stdout.split()[-1] == str(is_on)


@pytest.mark.parametrize(
    ("text", "name"),
    [("source: {}", "2024"), ("input: {}", "7"), ("cameras: {{default: {{source: '{}'}}}}", "01")],
)
def test_a_folder_may_be_named_by_a_number(run, text, name):
    Path("site", name).mkdir(parents=True)
    shutil.copy("in.png", f"site/{name}")
    Path("site/c.yaml").write_text(text.format(name))
    (line,) = records(call(*run, "--config", "site/c.yaml").stdout)
    assert line["path"].endswith(f"site/{name}/in.png")


def test_a_stream_takes_such_a_folder_too(run, segmenter):
    Path("2024").mkdir()
    shutil.copy("in.png", "2024")
    assert len(list(segmenter.stream("2024"))) == 1


def test_a_folder_with_a_cameras_number_is_ambiguous():
    Path("63").mkdir()
    with pytest.raises(UsageError, match=r"line 1, source: .*\./63.*/dev/video63"):
        Path("c.yaml").write_text("source: 63")
        Site("c.yaml")


@pytest.mark.parametrize(
    ("command", "key", "wrong", "right"),
    [
        ("teach --input in.png --output m", "device", "gpu", "npu"),
        ("teach --input in.png --output m", "model", "absent.tflite", "gone.tflite"),
        ("inspect models/colors_edgetpu.tflite", "cpu_model", "absent.tflite", "gone.tflite"),
    ],
)
def test_other_commands_take_their_models_flags_from_the_environment(
    run, data, monkeypatch, command, key, wrong, right
):
    command, flag = (*CORALSEG, *command.split()), f"--{key.replace('_', '-')}"
    as_flag = error_of(*command, flag, wrong, status=2)
    monkeypatch.setenv(f"CORALSEG_{key.upper()}", wrong)
    assert error_of(*command, status=2, timeout=30) == as_flag and wrong in as_flag
    assert wrong not in error_of(*command, flag, right, status=2)


@pytest.mark.parametrize(
    "flag", ["--serve", "--output", "--masks", "--jsonl", "--mqtt", "--events"]
)
def test_an_empty_output_is_off_without_a_config_file(run, flag):
    done = call(*run, "--demo", "--size", "64x48", "--frames", 1, flag, "")
    assert ("Preview" in done.stderr) == (flag != "--serve")
