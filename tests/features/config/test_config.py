"""--config: what a file means, what wins over it, and how a wrong one is refused."""

import os
from pathlib import Path

import pytest
from support import ROOT

from coralseg_runtime import CoralSegError, Site, Zone
from coralseg_runtime.core.command.run import run_from
from coralseg_runtime.core.sources import source_of

TWO = """\
max_fps: 2
blur: person
cameras:
  drive:
    source: 0
    max_fps: 5
    zones:
      gate: {classes: [person, car], region: [[0.1, 0.5], [0.6, 0.5], [0.6, 1]], hold_s: 5}
  yard: {source: "rtsp://yard.local/live", rotate: 180, blur: []}
"""
GATE = Zone("gate", ["person", "car"], [[0.1, 0.5], [0.6, 0.5], [0.6, 1]], hold_s=5)


def settle(text, *argv, path="c.yaml", encoding="utf-8"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(text.encode(encoding))
    return run_from(["--config", path, *argv])


def refusal(text):
    Path("c.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(CoralSegError) as caught:
        Site("c.yaml").close()
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TWO, "utf-8"),
        (TWO.replace("\n", "\r\n"), "utf-16"),
        ("---\n\t\n\t# a note\n" + TWO.replace(": ", ":\t").replace("\n", "\t\n"), "utf-8-sig"),
    ],
    ids=["clean", "notepad", "harmless tabs"],
)
def test_cameras_take_defaults_from_the_top(text, encoding):
    drive, yard = settle(text, encoding=encoding).cameras
    assert (drive.name, drive.max_fps, drive.rotate) == ("drive", 5, 0)
    assert (yard.name, yard.max_fps, yard.rotate) == ("yard", 2, 180)
    assert (drive.zones, drive.blur, yard.zones, yard.blur) == (
        (GATE,),
        ["person"],
        None,
        None,
    )
    assert source_of(drive).name == "Camera /dev/video0"


def test_the_command_line_wins_over_the_environment_and_that_over_the_file(monkeypatch, caplog):
    caplog.set_level("INFO", "coralseg")
    monkeypatch.setenv("CORALSEG_MAX_FPS", "3")
    monkeypatch.setenv("CORALSEG_SMOOTH", "0")
    flags = settle(TWO + "smooth: true\noutline: yes").cameras
    assert [(f.max_fps, f.smooth, f.outline) for f in flags] == [(3, False, True)] * 2
    assert "CORALSEG_MAX_FPS overrides `max_fps` in c.yaml" in caplog.text
    flags = settle(TWO, "--max-fps", "4", "--rotate", "0").cameras
    assert [(f.max_fps, f.rotate) for f in flags] == [(4, 0)] * 2


def test_a_source_replaces_the_cameras_and_their_zones_are_tried_on_it(monkeypatch, caplog):
    (trial,) = settle(TWO, "--input", "clip.mp4", "--rotate", "0").cameras
    assert (trial.name, trial.zones, trial.max_fps) == ("default", (GATE,), 2)
    (trial,) = settle(TWO.replace("blur: []", "zones: {gate: {classes: cat}}"), "--demo").cameras
    assert [zone.name for zone in trial.zones] == ["drive.gate", "yard.gate"]
    (trial,) = settle(TWO.replace("blur: []", "blur: car"), "--demo").cameras
    assert trial.blur == ["person", "car"]
    (trial,) = settle("camera: 0\nzones: {all: {classes: [15, '7']}}", "--demo").cameras
    assert trial.zones == (Zone("all", [15, "7"]),) and source_of(trial).name == "The demo"
    assert not caplog.text
    monkeypatch.setenv("CORALSEG_CAMERA", "0")
    (replaced,) = settle(TWO, "--rotate", "0").cameras
    assert replaced.camera == "0" and "CORALSEG_CAMERA replaces the cameras" in caplog.text


def test_values_stay_as_they_were_typed():
    settings = settle(
        "serve: 8080\nnormalize: 0:1\ntoken: 1:30\nnode: 007\nkeep: 1.5 GiB\ndevice: :1\n"
        "keep_aspect_ratio: true\nsource: demo\nzones: {off: {classes: no}}\n"
        "cameras: {no: , on: , 010: , Küche 2: }"
    )
    cameras, run, model = settings.cameras, settings.settings, settings.settings
    assert (run.serve, model.normalize, run.token, run.node) == ("8080", "0:1", "1:30", "007")
    assert (run.keep, model.device, model.fit) == (3 << 29, ":1", "pad")
    assert [camera.name for camera in cameras] == ["no", "on", "010", "Küche 2"]
    assert cameras[3].zones == (Zone("off", "no"),)


def test_anchors_and_merges():
    a, b = settle(
        "cameras:\n  a: &a {source: demo, fps: 5, rotate: 90}\n  b: {rotate: 180, <<: *a}"
    ).cameras
    assert (a.rotate, b.rotate, b.fps) == (90, 180, 5)


def test_paths_are_relative_to_the_file(run):
    here = os.path.abspath("[site]")
    text = "model: m.tflite\nlabels: voc\npalette: p.txt\njsonl: '-'\noutput: out/\nsource: '*.png'"
    settings = settle(text, "--masks", "masks", path="[site]/c.yaml")
    (camera,), model = settings.cameras, settings.settings
    assert (model.model, model.palette) == (f"{here}/m.tflite", f"{here}/p.txt")
    assert (camera.output, model.labels, camera.jsonl, camera.masks) == (
        f"{here}/out/",
        "voc",
        "-",
        "masks",
    )
    os.rename("in.png", "[site]/in.png")
    assert source_of(camera).paths == [Path(here, "in.png")]


@pytest.mark.parametrize(
    "name", ["deeplab_edgetpu.tflite", "deeplabv3_mnv2_dm05_pascal_quant.tflite"]
)
def test_a_name_that_works_as_a_flag_works_in_the_file(data, name):
    Path("site").mkdir()
    Path("site/c.yaml").write_text(f"model: {name}\nsource: demo\ndevice: cpu")
    with Site("site/c.yaml") as site:
        assert site.streams["default"].poll(60).labels[15] == "person"


def test_the_shipped_example():
    settings = run_from(["--config", str(ROOT / "systemd/example.yaml")])
    drive, yard = settings.cameras
    assert (drive.model, drive.keep) == ("deeplab-pascal", 500_000_000)
    assert [zone.name for zone in drive.zones + yard.zones] == ["gate", "lawn"]


ZONE = "demo: true\nzones:\n  z:\n    classes: red\n    "


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("demo: 1\nmodle: x", "c.yaml, line 2, modle: there is no such key here. Did you mean `model`?"),
        (TWO.replace("hold_s", "hold"), "line 8, cameras.drive.zones.gate.hold: there is no such key here. Did you mean `hold_s`?"),
        (TWO.replace("source: 0", "camera: 0"), "Did you mean `source`?"),
        (TWO.replace("max_fps: 5", "model: x"), "Move it to the top"),
        (TWO.replace("yard:", "drive:"), "line 9, cameras.drive: this name is also on line 4"),
        (TWO + "max_fps: 3", "also on line 1"),
        (TWO.replace("180", "45"), "line 9, cameras.yard.rotate: expected 90"),
        (TWO.replace("    source", "\tsource"), "line 5: it is indented with a tab"),
        (TWO.replace("    source: 0\n", ""), "cameras.drive: a camera needs a source"),
        (TWO.replace('"rtsp://yard.local/live"', "/dev/video0"), "also the source of 'drive'"),
        (TWO.replace("yard:", "a/b:"), "line 9, cameras.a/b: expected a name"),
        (TWO.replace("yard:", "..:"), "expected a name"),
        (TWO.replace("gate:", '"a\\nb":'), "expected a name"),
        (TWO + "camera: 1", "also has `cameras`"),
        (TWO.replace("      gate", "    gate"), "line 8, cameras.drive.gate: there is no such key here"),
        (TWO.replace("      gate", "  gate"), "line 8, cameras.gate.region: there is no such key here"),
        (TWO.replace("    zones", "  zones"), "line 8, cameras.zones.gate: there is no such key here"),
        (TWO + "porch: {classes: [cat]}", "line 10, porch: there is no such key here"),
        ("mqtt: {host: broker}", "line 1, mqtt: expected one value"),
        ("mqtt: broker\nmqtt_password: x", "line 2, mqtt_password: there is no such key"),
        ("demo: 1\nmqtt: off", "line 2, mqtt: --mqtt takes"),
        ("demo: 1\nmqtt: 1883", "line 2, mqtt: --mqtt takes"),
        ("demo: 1\nserve: http://localhost:8080", "line 2, serve: --serve takes"),
        ("cameras:\n  - source: 0", "without a - before them"),
        (ZONE + "hold_s: 1:30", "line 5, zones.z.hold_s: expected a number"),
        (ZONE + "above: 2", "line 5, zones.z.above: In zone 'z', above cannot be 2"),
        (ZONE + "region: [100, 100, 400, 300]", "line 5, zones.z.region:"),
        (ZONE + "region: [(0, 0), (1, 0), (1, 1)]", "Put a corner in [ ]"),
        (ZONE + "region:", "it is empty"),
        ("demo: 1\nzones: {z: {above: 0.1}}", "a zone needs classes"),
        ("version: 2\nnew_key: 1", "reads version 1"),
        ("keep: 500", "such as 500M"),
        ("node: a/#", "line 1, node: expected a name"),
        ("device: gpu", "line 1, device:"),
        ("normalize: wide", "line 1, normalize:"),
        ("size: [640, 480]", "expected one value"),
        ("events: no", "expected a path"),
        ("token: \u201cabc\u201d", "curly quotes"),
        ("demo: 1\nserve: http", "line 2, serve: --serve takes"),
        ("demo: 1\noutput: a.xyz", "line 2, output:"),
        ("demo: 1\nevents: c.yaml/x", "line 2, events: Cannot make"),
        ("demo: 1\njsonl: c.yaml", "would overwrite"),
        ("demo: 1\nmqtt: mqtts://localhost\nmqtt_ca: c.yaml", "line 3, mqtt_ca: Cannot use"),
        ("source: absent.mp4", "line 1, source: There is no file"),
        ("source: demo\ncameras: {a: {masks: m}, b: {masks: ./m/}}", "'a' also writes to"),
        ("model: x", "Give one source"),
        ("# nothing", "is empty"),
        ("just words", "expected lines of `name: value`"),
    ],
    ids=lambda value: value[-20:],
)  # fmt: skip
def test_a_wrong_file_is_refused_with_the_place(text, message):
    assert message in refusal(text)


@pytest.mark.parametrize(
    "line",
    [
        "mqtt: mqtt://me:hunter2@",
        "mqtt: mqtt://me:hunter2 #1@broker",
        "mqtt: http://me:hunter2@broker",
        'mqtt: "mqtt://me:hunter2@broker',
        "mqtt: mqtt://me:hunter2: x@broker",
        "mqtt://me:hunter2@broker: 1883",
        "cameras: {a: {source:rtsp://me:hunter2@camera}}",
        "token: *hunter2",
        "token: !hunter2",
        "token: !hunter2!x y",
    ],
)
def test_no_refusal_quotes_a_password(line):
    message = refusal(f"source: demo\n{line}\n")
    assert "hunter2" not in message and "line " in message


def test_files_that_would_explode_are_refused():
    merges = "".join(f"&m{i + 1} {{<<: [{', '.join([f'*m{i}'] * 9)}]}}, " for i in range(30))
    assert "aliases" in refusal(f"<<: [&m0 {{fps: 1}}, {merges}]")
    lists = "".join(f"&l{i + 1} [{', '.join([f'*l{i}'] * 9)}], " for i in range(30))
    assert "expected one value" in refusal(f"blur: [&l0 [x], {lists}]")
    assert "without end" in refusal("&top {<<: *top}")
    assert "nested too deeply" in refusal("blur: " + "[" * 2000)
    assert "100000 characters" in refusal("# padding\n" * 20_000)
    assert "the limit is 32" in refusal(f"cameras: {{{', '.join(map(str, range(33)))}}}")


def test_a_mistyped_variable_gets_the_nearest_real_one(monkeypatch, caplog):
    for name in ("MODEL_DIR", "KERNEL", "TOKEN", "CAMREA", "MODELDIR"):
        monkeypatch.setenv(f"CORALSEG_{name}", "hunter2")
    monkeypatch.setenv("coralseg_serve", "8080")
    run_from([])
    assert [(record.args[0], record.args[1]) for record in caplog.records] == [
        ("CORALSEG_CAMREA", "CORALSEG_CAMERA"),
        ("CORALSEG_MODELDIR", "CORALSEG_MODEL_DIR"),
        ("coralseg_serve", "CORALSEG_SERVE"),
    ]
    assert "hunter2" not in caplog.text
