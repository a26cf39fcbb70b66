"""--csv, and when a picture was taken."""

import csv
import io
import json
from datetime import datetime
from pathlib import Path

import pytest
from PIL import Image
from support import call, error_of, records, save_video, scene, stripes, wait_for

from coralseg_runtime import Site

FIRST = ["camera", "path", "taken", "position_s", "obscured"]
LEFT = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def save_photo(name, picture, taken=None, edited=None):
    exif = Image.Exif()
    if taken:
        exif[0x8769] = {0x9003: taken}
    if edited:
        exif[0x0132] = edited
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(picture).save(name, exif=exif)


def test_a_row_for_each_picture_with_fixed_columns(run):
    save_photo("days/1.png", stripes()[0], "2026:05:01 12:30:00", edited="2026:09:09 09:09:09")
    save_photo("days/2.jpg", scene(1), edited="2026:05:02 08:00:01")
    save_photo("days/3.jpg", scene(0), "0000:00:00 00:00:00")
    save_photo("days/4.png", scene(0) * 0)
    config = {"zones": {"bed": {"classes": "green", "region": LEFT}}}
    Path("c.yaml").write_text(json.dumps(config))
    done = call(*run, "--config", "c.yaml", "--input", "days", "--csv", "a.csv", "--jsonl", "-")
    table = rows(Path("a.csv").read_text())
    assert list(table[0]) == [*FIRST, "red", "green", "blue", "bed"]
    assert [row["taken"] for row in table] == ["2026-05-01T12:30:00", "2026-05-02T08:00:01", "", ""]
    assert [line.get("taken", "") for line in records(done.stdout)] == [r["taken"] for r in table]
    shares = [float(table[0][name]) for name in ("red", "green", "blue", "bed")]
    assert shares == pytest.approx([1 / 3] * 4, abs=0.04)
    assert [table[1][key] for key in ("path", "red", "green")] == ["days/2.jpg", "0", "1.0"]
    assert [(row["obscured"], row["bed"]) for row in table[2:]] == [("false", "0.0"), ("true", "")]


def test_a_program_gets_the_date_too(segmenter):
    save_photo("a.jpg", scene(0), "2026:05:01 12:30:00")
    for picture in ("a.jpg", Path("a.jpg").read_bytes(), Image.open("a.jpg")):
        assert segmenter.segment(picture).frame.taken == "2026-05-01T12:30:00"


def test_a_video_has_positions_and_no_date(run):
    table = rows(call(*run, "--input", save_video("v.mp4", [scene(0)] * 3), "--csv", "-").stdout)
    assert [(row["position_s"], row["taken"]) for row in table] == [
        ("0.0", ""),
        ("0.04", ""),
        ("0.08", ""),
    ]


def test_names_stay_text_and_no_column_comes_twice(run):
    Path("names.txt").write_text('path\n@sum\nsky, "blue"\n')
    Path("c.yaml").write_text("zones: {'@sum': {classes: path}}")
    save_photo("@a.png", scene(0))
    flags = "--config", "c.yaml", "--labels", "names.txt", "--input", "@a.png", "--csv", "-"
    (row,) = rows(call(*run, *flags).stdout)
    assert list(row)[5:] == ["path (class)", "'@sum", 'sky, "blue"', "'@sum (zone)"]
    assert row["path"] == "'@a.png"


def test_cameras_share_a_file_and_a_new_zone_begins_another(colors):
    camera = {"source": "demo", "size": "64x48", "max_fps": 20}
    cameras = {"a": {**camera, "zones": {"gate": {"classes": "red"}}}, "b": dict(camera)}
    with Site({"model": colors.plain, "csv": "a.csv", "cameras": cameras}) as site:
        wait_for(lambda: Path("a.csv").exists() and b"\nb," in Path("a.csv").read_bytes())
        cameras["b"]["zones"] = {"lawn": {"classes": "green"}}
        site.reload()
        wait_for(lambda: len(list(Path().glob("a*.csv"))) > 1)
    earlier = rows(min(Path().glob("a-*.csv")).read_text())
    assert list(earlier[0])[-1] == "gate"
    assert {row["gate"] for row in earlier if row["camera"] == "b"} == {""}
    assert datetime.fromisoformat(earlier[0]["taken"]).tzinfo
    assert list(rows(Path("a.csv").read_text())[0])[-2:] == ["gate", "lawn"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--jsonl", "areas.csv"), "use --csv areas.csv"),
        (("--jsonl", "-", "--csv", "-"), "cannot both write"),
        (("--csv", "in.png"), "would overwrite in.png"),
    ],
)
def test_refusals(run, flags, message):
    assert message in error_of(*run, "--input", "in.png", *flags, status=2)
    assert not Path("areas.csv").exists()
