"""What release 6feba15 promised: names, keywords, flags, JSON keys, routes, metrics, settings files.

Programs depend on each literal here, so add to this file and never weaken it. Later releases may
add names and keys, which is why nothing here says that there are no others. It uses only the
public package, so that internal modules can move freely.
"""

import dataclasses
import http.client
import importlib
import io
import json
import os
import pickle
import re
import shutil
import time
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from pytest import approx
from support import (
    CORALSEG,
    ROOT,
    RUN,
    call,
    error_of,
    free_port,
    load,
    plain,
    read_video,
    records,
    save_video,
    scene,
    stripes,
    wait_for,
)
from tiny_models import Net

import coralseg_runtime
from coralseg_runtime import (
    CoralSegError,
    DeviceError,
    Frame,
    Health,
    ModelError,
    Region,
    Segmentation,
    Segmenter,
    SourceError,
    StaleResultError,
    Stream,
    UsageError,
)

NAMES = ["red", "green", "blue"]
PALETTE = ["#102030", "#405060", "#708090"]
SETTINGS_FILE = """{
  "version": 1,
  "labels": "names.txt",
  "palette": ["#102030", "#405060", "#708090"],
  "normalize": "0:1",
  "channel_order": "bgr",
  "fit": "pad",
  "output_tensor": "second",
  "scores": "probabilities",
  "align": "corners",
  "threshold": 0.25
}"""
SETTINGS = {
    "labels": "names.txt",
    "palette": "palette.txt",
    "normalize": "0:1",
    "channel_order": "bgr",
    "fit": "pad",
    "output_tensor": "second",
    "scores": "probabilities",
    "align": "corners",
    "threshold": 0.25,
}
SETTINGS_FLAGS = "--labels names.txt --palette palette.txt --normalize 0:1 --channel-order bgr --fit pad --output-tensor second --scores probabilities --align corners --threshold 0.25"
DEVICE_FLAGS = "--model two.tflite --device cpu --threads 1 --no-optimize --invoke-timeout 30"


class Between:
    """Equal to any number in the range."""

    def __init__(self, low, high=float("inf")):
        self.low, self.high = low, high

    def __eq__(self, value):
        return isinstance(value, (int, float)) and self.low <= value <= self.high

    def __repr__(self):
        return f"Between({self.low}, {self.high})"


AMOUNT = Between(0)


def assert_has(actual, expected):
    """Equality, except that dictionaries may have more keys, at any depth."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys()
        for key, value in expected.items():
            assert_has(actual[key], value)
    elif isinstance(expected, list):
        assert len(actual) == len(expected), (actual, expected)
        for pair in zip(actual, expected):
            assert_has(*pair)
    else:
        assert expected == actual


def assert_fields(value, **expected):
    assert {name: getattr(value, name) for name in expected} == expected


def save(path, array):
    Path(path).parent.mkdir(exist_ok=True)
    Image.fromarray(array).save(path)
    return path


def ids_in(file):
    picture = Image.open(file)
    assert (picture.format, picture.mode) == ("PNG", "P")
    return np.array(picture)


def words(text):
    return text.split()


def report_of(*command, **options):
    return json.loads(call(*CORALSEG, *command, "--json", **options).stdout)


def variables(**values):
    return {**os.environ, **{name: str(value) for name, value in values.items()}}


@pytest.fixture
def two():
    """Only with its second output and `bgr` does it take a red picture for a `leaf`."""
    net = Net((1, 64, 64, 3)).resize(32, 32)
    first = net.mix(np.eye(3)[[1, 2, 0]]).named("first").head
    second = net.mix(np.eye(3)[[2, 0, 1]]).named("second").head
    Path("names.txt").write_text("soil\nweed\nleaf\n")
    Path("palette.txt").write_text("16 32 48\n64 80 96\n112 128 144\n")
    save("images/a.png", plain(0))
    save("truth/a.png", np.full((48, 64), 2, np.uint8))
    return net.save("two.tflite", [first, second])


@pytest.fixture
def segmenter(colors):
    with Segmenter(colors.plain, device="cpu", palette=PALETTE) as segmenter:
        yield segmenter


def test_names():
    released = "CoralSegError DeviceError Frame Health ModelError Region Segmentation Segmenter SourceError StaleResultError Stream UsageError"
    assert set(words(released)) <= set(coralseg_runtime.__all__) & set(dir(coralseg_runtime))
    assert re.match(r"\d+\.\d+\.\d+", coralseg_runtime.__version__)


def test_error_hierarchy():
    kinds = (DeviceError, ModelError, SourceError, StaleResultError, UsageError)
    assert issubclass(CoralSegError, Exception) and issubclass(UsageError, ValueError)
    for kind in kinds:
        assert issubclass(kind, CoralSegError) and str(kind("why")) == "why"
        assert [other for other in kinds if issubclass(kind, other)] == [kind]


def test_which_error_is_raised(segmenter, colors):
    result = segmenter.segment(plain(0))
    for kind, mistake in (
        (ModelError, lambda: Segmenter("absent.tflite")),
        (ModelError, lambda: Segmenter(colors.plain, labels="absent.txt")),
        (UsageError, lambda: Segmenter(colors.plain, device="gpu")),
        (UsageError, lambda: Segmenter(colors.plain, threads=0)),
        (UsageError, lambda: Segmenter(colors.plain, fit="squash")),
        (UsageError, lambda: Segmenter(colors.plain, no_such_keyword=1)),
        (UsageError, lambda: segmenter.segment(plain(0), "hsv")),
        (UsageError, lambda: result.coverage("purple")),
        (UsageError, lambda: result.coverage("red", (500, 500, 600, 600))),
        (SourceError, lambda: segmenter.segment("absent.png")),
    ):
        with pytest.raises(kind):
            mistake()


def test_region_is_a_tuple_of_three(segmenter):
    box, centroid, area = values = ((0, 0, 64, 48), (31.5, 23.5), 3072)
    (found,) = segmenter.segment(plain(0)).regions("red")
    for made in (
        found,
        Region(*values),
        Region(box=box, centroid=centroid, area=area),
        Region._make(values),
    ):
        for region in (made, pickle.loads(pickle.dumps(made))):
            assert isinstance(region, Region) and isinstance(region, tuple) and len(region) == 3
            first, second, third = region
            assert (
                (first, second, third) == (region[0], region[1], region[-1]) == region[:] == values
            )
            assert_fields(region, box=box, centroid=centroid, area=area)
            assert region == values and region == found and hash(region) == hash(values)
            assert region._fields == Region._fields == ("box", "centroid", "area")
            assert region._asdict() == {"box": box, "centroid": centroid, "area": area}
            assert region._replace(area=1) == (box, centroid, 1) != region
            assert isinstance(region._replace(area=1), Region)
            assert json.dumps(region) == "[[0, 0, 64, 48], [31.5, 23.5], 3072]"


def test_frame():
    image = plain(0)
    fields = {
        "color": "bgr",
        "sequence": 7,
        "captured_at": 1.5,
        "header": "h",
        "path": "a.png",
        "position_s": 2.5,
    }
    for frame in (Frame(image, "bgr", 7, 1.5, "h", "a.png", 2.5), Frame(image=image, **fields)):
        assert frame.image is image and frame in {frame}
        assert_fields(frame, **fields)
        assert_fields(dataclasses.replace(frame, sequence=8), **{**fields, "sequence": 8})
    assert_fields(Frame(image, "rgb", 0, 0.0), header=None, path=None, position_s=None)


def test_health():
    fields = {
        "state": "running",
        "device": "cpu",
        "frames": 9,
        "drops": 4,
        "tpu_restarts": 1,
        "camera_restarts": 2,
        "fps": 30.0,
        "problem": "why",
        "busy_s": 0.5,
    }
    health = Health("running", "cpu", 9, 4, 1, 2, 30.0, "why", 0.5)
    assert_fields(health, restarts=3, **fields)
    assert health == Health(**fields) and hash(health) == hash(Health(**fields))
    assert_has(dataclasses.asdict(health), fields)


def test_the_default_model_and_the_logger(two, caplog):
    segmenter = Segmenter()
    assert (segmenter.labels, segmenter.device) == (["background", "person"], "cpu")
    result = segmenter.segment(ROOT / "models" / "astronaut.jpg")
    segmenter.close()
    assert 0.2 < result.coverage("person") < 0.8
    Segmenter(two, output_tensor=1).close()
    assert any(r.name == "coralseg" and "--normalize" in r.getMessage() for r in caplog.records)


def test_segmenter_keywords(colors):
    twin = shutil.move(str(colors.plain), "twin.tflite")
    with Segmenter(
        model=colors.compiled,
        device="cpu",
        cpu_model=twin,
        threads=1,
        optimize=False,
        wait=False,
        invoke_timeout_s=30.0,
        labels=["a", "b", "c"],
    ) as segmenter:
        result = segmenter.segment(plain(1))
    assert (result.coverages(), result.device, result.confidence) == ({"b": 1}, "cpu", None)
    with pytest.raises(ModelError):
        result.mask_of("b", min_confidence=0.5)


def assert_follows_the_settings(segmenter):
    with segmenter:
        result = segmenter.segment(plain(0, 64, 64))
    assert result.labels == ["soil", "weed", "leaf"] and result.coverages() == {"leaf": 1}
    assert result.palette[:3].tolist() == [[16, 32, 48], [64, 80, 96], [112, 128, 144]]
    assert result.confidence[32, 32] == approx(220 / 255, abs=0.01)


def test_settings_as_keywords(two):
    assert_follows_the_settings(Segmenter(two, **SETTINGS))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("normalize", ["0:1", "-1:1", "0:255", "imagenet", "caffe", "127.5/127.5", "1,2,3/4,5,6"]),
        ("channel_order", ["rgb", "bgr"]),
        ("fit", ["stretch", "pad", "tile"]),
        ("scores", ["logits", "probabilities"]),
        ("align", ["corners", "centers"]),
        ("output_tensor", ["second", 1, "1"]),
        ("palette", ["voc", "cityscapes", "camvid"]),
    ],
)
def test_every_value_of_a_setting(two, name, values):
    for value in values:
        with Segmenter(two, **{**SETTINGS, name: value}) as segmenter:
            assert segmenter.segment(plain(1, 96, 96)).coverages() == {"weed": 1}


def test_named_labels_ids_and_threshold(colors):
    for name, first in (("voc", "background"), ("cityscapes", "road"), ("camvid", "sky")):
        with Segmenter(colors.plain, labels=name, scores="ids") as segmenter:
            assert segmenter.labels[0].lower() == first
    model = Net((1, 64, 64, 3)).mix([[1, 0, 0]]).save("one.tflite")
    for threshold, name in ((None, "background"), (0.1, "crack")):
        with Segmenter(
            model, labels=["crack"], normalize="0:1", scores="probabilities", threshold=threshold
        ) as segmenter:
            assert segmenter.segment(plain(1)).coverages() == {name: 1}


def test_from_interpreter(two):
    try:
        runtime = importlib.import_module("ai_edge_litert.interpreter")
    except ImportError:
        runtime = importlib.import_module("tflite_runtime.interpreter")
    assert_follows_the_settings(Segmenter.from_interpreter(runtime.Interpreter(two), **SETTINGS))
    assert_follows_the_settings(
        Segmenter.from_interpreter(interpreter=runtime.Interpreter(two), **SETTINGS)
    )


def test_segment(segmenter):
    red, header, then = plain(0), object(), time.monotonic() - 5
    for image in (red, Image.fromarray(red), save("a.png", red), Path("a.png")):
        result = segmenter.segment(image)
        assert isinstance(result, Segmentation) and result.coverages() == {"red": 1}
    assert_fields(result.frame, color="rgb", sequence=3, header=None, path="a.png", position_s=None)
    assert segmenter.segment(red, "bgr").coverages() == {"blue": 1}
    result = segmenter.segment(image=red, color="bgr", header=header, captured_at=then)
    assert isinstance(result.frame, Frame) and np.array_equal(result.frame.image, red)
    assert_fields(result.frame, color="bgr", header=header, captured_at=then, path=None)
    assert 5 <= result.age_s < 200
    assert result.overlay(opacity=1)[0, 0].tolist() == [144, 128, 112]


def test_segmentation(segmenter):
    picture, truth = stripes()
    result = segmenter.segment(picture)
    assert_fields(result, labels=NAMES, device="cpu")
    assert_has(result.timings, {"preprocess_ms": AMOUNT, "inference_ms": AMOUNT, "host_ms": AMOUNT})
    assert_fields(result.palette, shape=(256, 3), dtype="uint8")
    assert_fields(result.mask, shape=(96, 192), dtype="uint8")
    assert_fields(result.confidence, shape=(96, 192), dtype="float32")
    assert (result.mask == truth).mean() > 0.95
    assert result.confidence[48, 96] == approx(0.671, abs=0.01)

    assert result.mask_of("green").dtype == bool
    for selected in (
        result.mask_of("green"),
        result.mask_of(1),
        result.mask_of(name="green", min_confidence=0.3),
    ):
        assert np.array_equal(selected, result.mask == 1)
    assert not result.mask_of("green", min_confidence=0.9).any()

    third = approx(1 / 3, abs=0.03)
    assert result.coverages() == {"red": third, "green": third, "blue": third}
    assert list(segmenter.segment(picture[:, 48:128]).coverages()) == ["green", "red"]
    assert result.coverage("red") == result.coverage(0) == third
    for region in (
        (0, 0, 50, 96),
        (0, 0, 0.25, 1),
        (-1, 0, 0.25, 2),
        [(0, 0), (50, 0), (0, 90)],
        [(0, 0), (0.25, 0), (0, 1)],
    ):
        assert (result.coverage("red", region), result.coverage(name=2, region=region)) == (1, 0)

    assert [r.box for r in result.regions("green")] == [approx((64, 0, 128, 96), abs=4)]
    assert result.regions(name=1, min_area=10_000) == []

    assert_fields(result.overlay(), shape=(96, 192, 3), dtype="uint8")
    assert result.overlay()[90, 5].tolist() == approx([108, 36, 44], abs=1)
    assert result.overlay(opacity=1, legend=False)[90, 5].tolist() == [16, 32, 48]
    assert np.array_equal(result.overlay(opacity=0), picture)
    assert not np.array_equal(result.overlay(legend=True), result.overlay())


def test_a_stream_of_files(segmenter):
    with segmenter.stream(save_video("clip.avi", [scene(0), scene(1), scene(2)])) as stream:
        assert isinstance(stream, Stream)
        results = [stream.poll(30), next(stream), *stream]
        assert stream.poll(timeout_s=0) is None and isinstance(stream.health, Health)
        assert_fields(
            stream.health,
            state="finished",
            device="cpu",
            frames=3,
            drops=0,
            restarts=0,
            problem=None,
            fps=0,
            busy_s=AMOUNT,
        )
    assert [r.coverages() for r in results] == [{"red": 1}, {"green": 1}, {"blue": 1}]
    assert [(r.frame.sequence, r.frame.color) for r in results] == [
        (0, "rgb"),
        (1, "rgb"),
        (2, "rgb"),
    ]
    assert [r.frame.position_s for r in results] == approx([0, 0.04, 0.08])

    save("photos/2.png", plain(0))
    save("photos/10.png", plain(1))
    assert [r.frame.path for r in segmenter.stream("photos/*.png")] == [
        "photos/2.png",
        "photos/10.png",
    ]
    Path("photos/1.png").write_text("no picture")
    paths = []
    with pytest.raises(SourceError):
        paths.extend(r.frame.path for r in segmenter.stream(Path("photos")))
    assert paths == ["photos/2.png", "photos/10.png"]


def test_a_live_stream(segmenter):
    stream = segmenter.stream(source="demo", color="bgr", size_wh=(160, 120), fps=20, wait=False)
    for result in (
        stream.latest(30, 30),
        stream.latest(max_age_s=30, timeout_s=30),
        stream.poll(timeout_s=30),
    ):
        assert (result.frame.image.shape, result.frame.color) == ((120, 160, 3), "bgr")
    wait_for(lambda: stream.health.state == "running")
    with pytest.raises(StaleResultError):
        stream.latest(1e-9, 0.01)
    stream.close()
    assert stream.health.state == "closed"
    assert Stream.latest.__defaults__[:2] == (0.5, 2.0)
    other = segmenter.stream("demo")
    segmenter.close()
    assert other.health.state == "closed"


def test_the_api_with_a_tpu_and_a_camera(rig, colors):
    script = """if True:
        import sys
        from coralseg_runtime import DeviceError, Segmenter
        with Segmenter(sys.argv[1], invoke_timeout_s=30) as first:
            result = first.stream(0).latest(30, 30)
            print(first.device, result.device, *result.coverages())
            for device in ("edgetpu", "usb", "usb:0", ":0", "pci", "pci:0"):
                try:
                    with Segmenter(sys.argv[1], device=device) as other:
                        print(other.device)
                except DeviceError:
                    print("absent")
    """
    rig.show(scene(1, 240, 320))
    lines = call(CORALSEG[0], "-c", script, colors.compiled).stdout.splitlines()
    assert words(lines[0])[:3] == ["edgetpu", "edgetpu", "green"]
    assert lines[1:] == ["edgetpu"] * 4 + ["absent"] * 2


def test_a_version_1_settings_file(two):
    Path("stored").mkdir()
    for name in (two, "names.txt"):
        shutil.move(name, "stored")
    Path("stored/two.coralseg.json").write_text(SETTINGS_FILE)
    assert_follows_the_settings(Segmenter("stored/two.tflite"))
    stored = {**SETTINGS, "labels": "stored/names.txt", "palette": PALETTE}
    assert_has(
        report_of("inspect", "stored/two.tflite")["settings"],
        {name: {"value": value, "source": "two.coralseg.json"} for name, value in stored.items()},
    )
    with Segmenter("stored/two.tflite", channel_order="rgb") as segmenter:
        assert segmenter.segment(plain(0)).coverages() == {"soil": 1}


def test_run_on_pictures(two):
    flags = "--input images --output overlays/ --masks masks --jsonl out.jsonl --opacity 1 --no-legend --verbose"
    assert call(*RUN, *words(f"{DEVICE_FLAGS} {SETTINGS_FLAGS} {flags}")).stdout == ""
    (line,) = records(Path("out.jsonl").read_text())
    assert_has(
        line,
        {
            "sequence": 0,
            "time": approx(time.time(), abs=120),
            "device": "cpu",
            "latency_ms": AMOUNT,
            "width": 64,
            "height": 48,
            "coverage": {"leaf": 1},
            "path": "images/a.png",
        },
    )
    assert np.array_equal(ids_in("masks/a.png"), np.full((48, 64), 2))
    assert np.abs(load("overlays/a.jpg") - np.array([112, 128, 144])).max() <= 3


def test_run_on_a_video(colors):
    save_video("clip.avi", [plain(0), plain(1), plain(2)])
    twin = shutil.move(str(colors.plain), "twin.tflite")
    flags = "--device cpu --keep_aspect_ratio --normalize -1:1 --input clip.avi --frames 2 --output out.mp4 --masks masks --jsonl -"
    done = call(*RUN, "--model", colors.compiled, "--cpu-model", twin, *words(flags))
    assert_has(
        records(done.stdout),
        [
            {"sequence": 0, "position_s": 0, "coverage": {"red": 1}},
            {"sequence": 1, "position_s": 0.04, "coverage": {"green": 1}},
        ],
    )
    assert sorted(os.listdir("masks")) == ["000000.png", "000001.png"]
    frames, fps = read_video("out.mp4")
    assert (len(frames), fps) == (2, 25)


def test_run_from_variables(two):
    environment = variables(
        **{f"CORALSEG_{name.upper()}": value for name, value in SETTINGS.items()},
        CORALSEG_MODEL=two,
        CORALSEG_DEVICE="cpu",
        CORALSEG_THREADS=1,
        CORALSEG_NO_OPTIMIZE=1,
        CORALSEG_INVOKE_TIMEOUT=30,
        CORALSEG_INPUT="images/a.png",
        CORALSEG_OUTPUT="out.png",
        CORALSEG_MASKS="masks",
        CORALSEG_JSONL="out.jsonl",
        CORALSEG_OPACITY=1,
        CORALSEG_NO_LEGEND="yes",
        CORALSEG_FRAMES=1,
        CORALSEG_WAIT="true",
        CORALSEG_VERBOSE=1,
        CORALSEG_DISPLAY=0,
    )
    call(*RUN, env=environment)
    assert_has(records(Path("out.jsonl").read_text()), [{"coverage": {"leaf": 1}}])
    assert (load("out.png") == (112, 128, 144)).all() and (ids_in("masks/a.png") == 2).all()
    done = call(
        *RUN, *words("--demo --size 160x120 --fps 50 --frames 2 --jsonl -"), env=environment
    )
    assert_has(records(done.stdout), [{"width": 160, "height": 120}] * 2)  # the command line wins
    done = call(
        *RUN,
        env=variables(
            CORALSEG_DEMO="on",
            CORALSEG_SIZE="96x64",
            CORALSEG_FPS=50,
            CORALSEG_FRAMES=1,
            CORALSEG_JSONL="-",
        ),
    )
    assert_has(records(done.stdout), [{"width": 96, "height": 64}])


def test_the_installed_commands(two):
    scripts = dict(
        re.findall(r'^(coralseg[\w-]*) = "(\S+:\w+)"$', (ROOT / "pyproject.toml").read_text(), re.M)
    )

    def command(name):
        module, function = scripts[name].split(":")
        return CORALSEG[0], "-c", f"import sys, {module}; sys.exit({module}.{function}())"

    assert (
        call(*command("coralseg"), "--version").stdout
        == f"coralseg {coralseg_runtime.__version__}\n"
    )
    assert set(words("run inspect eval bench doctor models")) <= set(
        words(call(*command("coralseg"), "--help").stdout)
    )
    assert "--camera" in call(*command("coralseg-run"), "-h").stdout
    assert_has(
        records(call(*command("coralseg-run"), "--input", "images").stdout),
        [{"path": "images/a.png"}],
    )


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("run --demo --no-such-flag", 2, "--no-such-flag"),
        ("run --demo --model absent.tflite --jsonl -", 2, "absent.tflite"),
        ("run --input absent.png", 2, "absent.png"),
        ("run --demo --display", 1, "--serve"),
        ("run --camera 0 --jsonl -", 1, "video0"),
        ("run --demo --model models/colors_edgetpu.tflite --device edgetpu --jsonl -", 1, "TPU"),
    ],
)
def test_exit_statuses(rig, colors, command, status, cause):
    rig.set("tpu_count", 0)
    rig.set("camera_absent")
    assert cause in error_of(*CORALSEG, *words(command), status=status)


def test_models():
    for command in (["models"], ["models", "list"]):
        names = {words(line)[0] for line in call(*CORALSEG, *command).stdout.splitlines()}
        assert {"person", "deeplab-pascal", "deeplab-pascal-dm05", "deeplab-cityscapes"} <= names
    Path("own").mkdir()
    shutil.copy(str(ROOT / "models" / "person.tflite"), "own")
    assert (
        call(
            *CORALSEG,
            "models",
            "pull",
            "person",
            "--verbose",
            env=variables(CORALSEG_MODEL_DIR="own"),
        ).stdout
        == "own/person.tflite\n"
    )
    mirror = Path("mirror").resolve().as_uri()
    for command in (
        "models pull deeplab-pascal",
        "run --model deeplab_edgetpu.tflite --demo --jsonl -",
    ):
        error = error_of(
            *CORALSEG, *words(command), status=1, env=variables(CORALSEG_MODEL_URL=mirror)
        )
        assert f"{mirror}/deeplabv3_mnv2_pascal_quant" in error


def test_inspect(colors):
    report = report_of(
        "inspect",
        "models/colors_edgetpu.tflite",
        "--keep_aspect_ratio",
        "--verbose",
        env=variables(CORALSEG_THRESHOLD=0.75),
    )
    assert_has(
        report,
        {
            "file": "models/colors_edgetpu.tflite",
            "catalogue": None,
            "compiled": True,
            "twin": "colors.tflite",
            "inputs": [
                {
                    "name": "image",
                    "shape": [1, 129, 129, 3],
                    "dtype": "uint8",
                    "quantization": {
                        "scale": 0.0078125,
                        "zero_point": 128,
                        "range": [-1, 0.9921875],
                    },
                }
            ],
            "outputs": [
                {"name": "t8", "shape": [1, 129, 129], "dtype": "int64", "quantization": None}
            ],
            "operators": {
                "edgetpu": {"edgetpu-custom-op": 1},
                "host": {"CONV_2D": 1, "RESIZE_BILINEAR": 1, "ARG_MAX": 1},
            },
            "optimizer": {
                "cut": {"RESIZE_BILINEAR": 1, "ARG_MAX": 1},
                "decodes": [33, 33, 3],
                "host_overlaps_tpu": True,
                "pooled_bias": False,
                "int8": Between(False, True),
            },
            "settings": {
                "align": {"value": "centers", "source": "graph"},
                "channel_order": {"value": "rgb", "source": "default"},
                "fit": {"value": "pad", "source": "flag"},
                "labels": {"value": NAMES, "source": "colors.coralseg.json"},
                "normalize": {"value": "-1:1", "source": "colors.coralseg.json"},
                "output_tensor": {"value": "t8", "source": "graph"},
                "palette": {"value": None, "source": "default"},
                "scores": {"value": "ids", "source": "graph"},
                "threshold": {"value": 0.75, "source": "flag"},
            },
            "classes": NAMES,
            "warnings": [],
        },
    )
    assert_has(
        report_of("inspect", "person"), {"catalogue": "person", "compiled": False, "twin": None}
    )


def test_inspect_writes_a_settings_file(two):
    assert (
        "soil, weed, leaf"
        in call(*CORALSEG, "inspect", two, *words(SETTINGS_FLAGS), "--write").stdout
    )
    assert_has(
        json.loads(Path("two.coralseg.json").read_text()),
        {**SETTINGS, "version": Between(1), "labels": ["soil", "weed", "leaf"], "palette": PALETTE},
    )
    assert_follows_the_settings(Segmenter(two))


def test_eval(two):
    truth = np.full((48, 64), 2, np.uint8)
    truth[:12], truth[24:] = 1, 255
    save("partly/a.png", truth)
    report = report_of(
        "eval", *words(f"{DEVICE_FLAGS} {SETTINGS_FLAGS} --images images --masks partly --verbose")
    )
    assert_has(
        report,
        {
            "pictures": 1,
            "device": "cpu",
            "pixel_accuracy": 0.5,
            "miou": 0.25,
            "iou": {"weed": 0, "leaf": 0.5},
        },
    )
    flags = "--images images --masks truth --sweep --normalize 0:1 --keep_aspect_ratio --output-tensor 1"
    report = report_of("eval", *words(flags), env=variables(CORALSEG_MODEL=two))
    best = "--normalize 0:1 --channel-order bgr --fit pad"
    first = {
        "flags": best,
        "pictures": 1,
        "device": "cpu",
        "pixel_accuracy": 1,
        "miou": 1,
        "iou": {"class 2": 1},
    }
    assert_has(report, {"best": best, "ranking": [first, {"miou": 0}]})


def test_eval_against_the_cpu(rig, colors):
    save("images/a.png", plain(0))
    report = report_of(
        "eval",
        "--model",
        colors.compiled,
        "--cpu-model",
        colors.plain,
        "--images",
        "images",
        "--against",
        "cpu",
    )
    assert_has(
        report,
        {
            "pictures": 1,
            "device": "edgetpu",
            "pixel_accuracy": 1,
            "miou": 1,
            "iou": {"red": 1},
            "worst": {"path": "images/a.png", "pixel_accuracy": 1},
        },
    )


def test_bench(two, colors):
    figures = dict.fromkeys(words("p50_ms p99_ms fps cpu_ms_per_frame peak_memory_mb"), AMOUNT)
    stages = dict.fromkeys(words("preprocess inference mask overlay"), AMOUNT)
    baseline = {**figures, "stages_ms": stages}
    flags = "--model models/colors_edgetpu.tflite --cpu-model models/colors.tflite --device cpu --size 96x64 --frames 2 --blocks 1 --compare"
    assert_has(
        report_of("bench", *words(flags)),
        {
            "model": "models/colors_edgetpu.tflite",
            "device": "cpu",
            "size_wh": [96, 64],
            "frames": 2,
            "machine": {
                "architecture": os.uname().machine,
                "cores": Between(1),
                "python": ANY,
                "runtime": ANY,
                "numpy": np.__version__,
                "opencv": ANY,
            },
            "results": {
                "coralseg": {**figures, "stages_ms": {**stages, "host": AMOUNT}},
                "pycoral": baseline,
                "opencv": baseline,
            },
            "speedup": {"pycoral": AMOUNT, "opencv": AMOUNT},
        },
    )
    flags = (
        f"{DEVICE_FLAGS} --keep_aspect_ratio {SETTINGS_FLAGS} --input images --frames 1 --verbose"
    )
    assert_has(
        report_of("bench", *words(flags)),
        {"model": "two.tflite", "size_wh": [1280, 720], "frames": 1, "speedup": {}},
    )


def test_doctor(rig):
    rig.set("tpu_count", 0)
    report = report_of("doctor", "--verbose")
    checks = {check["name"]: check for check in report["checks"]}
    assert report["ok"] is True
    assert_has(
        checks,
        {
            "runtime": {"status": "ok", "fix": ""},
            "libedgetpu": {"status": "ok"},
            "pairing": {},
            "tpu": {"status": "warn"},
            "camera": {},
        },
    )
    assert "no Edge TPU" in checks["tpu"]["detail"] and checks["tpu"]["fix"]
    Path("broken/tflite_runtime").mkdir(parents=True)
    Path("broken/tflite_runtime/__init__.py").write_text("__version__ = '2.11.0'")
    report = report_of("doctor", status=1, env=variables(PYTHONPATH=f"broken:{ROOT}"))
    assert report["ok"] is False and "fail" in [check["status"] for check in report["checks"]]


class Preview:
    def __init__(self, process, port):
        self.port = port
        wait_for(lambda: f":{port}/" in process.err)

    def get(self, path, token="secret", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request("GET", path, headers={"Connection": "close", **bearer, **headers})
        return connection.getresponse()

    def fresh(self, path):
        """On a starved machine a result can go stale between two requests."""

        def attempt():
            response = self.get(path)
            return response if response.status == 200 else None

        return wait_for(attempt)

    def metrics(self):
        """Each sample, under its name and labels as Prometheus writes them."""
        families = text_string_to_metric_families(self.get("/metrics").read().decode())
        samples = {}
        for family in families:
            samples[f"TYPE {family.name}"] = family.type
            for sample in family.samples:
                labels = ",".join(f"{key}={value}" for key, value in sorted(sample.labels.items()))
                samples[sample.name + (f"{{{labels}}}" if labels else "")] = sample.value
        return samples


def test_routes_and_metrics(rig, colors, start):
    rig.show(scene(1, 240, 320))
    Path("palette.json").write_text(json.dumps(PALETTE))
    port = free_port()
    flags = f"--camera 0 --size 320x240 --fps 10 --palette palette.json --serve 127.0.0.1:{port} --token secret"
    run = start(*RUN, "--model", colors.compiled, "--invoke-timeout", 30, *words(flags))
    preview = Preview(run, port)
    assert preview.fresh("/healthz").read() == b"ok\n"
    for route, kind in {
        "/": "text/html",
        "/stream.mjpg": "multipart/x-mixed-replace",
        "/snapshot.jpg": "image/jpeg",
        "/mask.png": "image/png",
        "/result.json": "application/json",
        "/metrics": "text/plain",
    }.items():
        assert preview.get(route, None).status == preview.get(route, "wrong").status == 401
        with preview.fresh(route) as response:
            assert response.headers.get_content_type() == kind
    assert preview.get("/?token=secret", None).status == preview.get("/healthz", None).status == 200
    assert preview.get("/", Host="other.example").status == 403
    assert preview.get("/no-such-route").status == 404

    def middle(jpeg):
        return np.array(Image.open(io.BytesIO(jpeg)))[120, 160].tolist()

    camera, tint = [40, 220, 40], [64, 80, 96]
    for query, color in {
        "": [53, 143, 71],
        "view=camera": camera,
        "view=mask": tint,
        "view=overlay&opacity=1": tint,
        "opacity=0": camera,
    }.items():
        assert middle(preview.fresh(f"/snapshot.jpg?{query}").read()) == approx(color, abs=10)
    for route in ("/snapshot.jpg", "/stream.mjpg"):
        for query in ("view=other", "opacity=2"):
            assert preview.get(f"{route}?{query}").status == 400
    for query, color in {"view=camera": camera, "view=overlay&opacity=1": tint}.items():
        with preview.get(f"/stream.mjpg?{query}") as video:
            assert video.headers.get_param("boundary") == "frame"
            assert video.readline() == b"--frame\r\n"

            def next_picture(video=video):
                headers = http.client.parse_headers(video)
                assert headers["Content-Type"] == "image/jpeg"
                jpeg = video.read(int(headers["Content-Length"]))
                assert video.read(11) == b"\r\n--frame\r\n"
                return jpeg

            wait_for(lambda color=color: middle(next_picture()) == approx(color, abs=10))
            assert preview.metrics()["coralseg_viewers"] >= 1
    mask = ids_in(io.BytesIO(preview.fresh("/mask.png").read()))
    assert (mask.shape, mask[120, 160]) == ((240, 320), 1)
    assert_has(
        json.load(preview.fresh("/result.json")),
        {
            "state": "running",
            "problem": None,
            "fps": AMOUNT,
            "opacity": 0.55,
            "age_s": AMOUNT,
            "colors": {"green": "#405060"},
            "sequence": AMOUNT,
            "time": approx(time.time(), abs=120),
            "device": "edgetpu",
            "latency_ms": AMOUNT,
            "width": 320,
            "height": 240,
            "coverage": {"green": Between(0.9, 1)},
        },
    )

    def metrics_with_a_result():
        samples = preview.metrics()
        return samples if samples["coralseg_device{device=edgetpu}"] else None

    expected = {
        "TYPE coralseg_frames": "counter",
        "TYPE coralseg_drops": "counter",
        "TYPE coralseg_tpu_restarts": "counter",
        "TYPE coralseg_camera_restarts": "counter",
        "TYPE coralseg_stage_seconds": "histogram",
        "TYPE coralseg_result_age_seconds": "gauge",
        "TYPE coralseg_viewers": "gauge",
        "TYPE coralseg_device": "gauge",
        "TYPE coralseg_coverage_ratio": "gauge",
        "TYPE coralseg_tpu_temperature_celsius": "gauge",  # only a PCIe TPU gives it samples
        "coralseg_frames_total": Between(1),
        "coralseg_drops_total": AMOUNT,
        "coralseg_tpu_restarts_total": 0,
        "coralseg_camera_restarts_total": AMOUNT,
        "coralseg_result_age_seconds": AMOUNT,
        "coralseg_viewers": AMOUNT,
        "coralseg_device{device=edgetpu}": 1,
        "coralseg_device{device=cpu}": 0,
        "coralseg_coverage_ratio{class=red}": Between(0, 0.1),
        "coralseg_coverage_ratio{class=green}": Between(0.9, 1),
        "coralseg_coverage_ratio{class=blue}": Between(0, 0.1),
    }
    for stage in ("preprocess", "inference", "host"):
        expected[f"coralseg_stage_seconds_count{{stage={stage}}}"] = Between(1)
        expected[f"coralseg_stage_seconds_sum{{stage={stage}}}"] = AMOUNT
        for bound in words(
            "0.001 0.002 0.005 0.01 0.02 0.035 0.05 0.075 0.1 0.2 0.5 1.0 2.0 5.0 +Inf"
        ):
            expected[f"coralseg_stage_seconds_bucket{{le={bound},stage={stage}}}"] = AMOUNT
    assert_has(wait_for(metrics_with_a_result), expected)
    run.terminate()
    assert run.wait(30) == 0


def test_routes_while_blind(rig, colors, start):
    rig.set("camera_absent")
    port = free_port()
    twin = shutil.move(str(colors.plain), "twin.tflite")
    environment = variables(
        CORALSEG_CAMERA=0, CORALSEG_SERVE=port, CORALSEG_TOKEN="secret", CORALSEG_CPU_MODEL=twin
    )
    run = start(*RUN, "--model", colors.compiled, "--device", "cpu", "--wait", env=environment)
    preview = Preview(run, port)
    wait_for(lambda: json.load(preview.get("/result.json"))["state"] == "reconnecting")
    statuses = {
        "/": 200,
        "/stream.mjpg": 200,
        "/metrics": 200,
        "/snapshot.jpg": 503,
        "/mask.png": 503,
        "/result.json": 503,
        "/healthz": 503,
    }
    assert {route: preview.get(route).status for route in statuses} == statuses
    assert preview.get("/", None).status == 401
    report = json.load(preview.get("/result.json"))
    assert "video0" in report["problem"] and "coverage" not in report
    samples = preview.metrics()
    assert_has(samples, {"coralseg_frames_total": 0, "coralseg_device{device=cpu}": 0})
    assert not [name for name in samples if name.startswith("coralseg_coverage_ratio")]
    run.send_signal(2)
    assert run.wait(30) == 0
