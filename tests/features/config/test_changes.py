"""A change from the page alters one camera, and no character of the file that it need not."""

import codecs
import itertools
from pathlib import Path

import pytest

from coralseg_runtime import UsageError
from coralseg_runtime.core.command.run import run_from
from coralseg_runtime.features.config.changes import changed

BOX = [0, 0, 0.5, 1]
ADD = {"keys": ["zones", "new"], "value": {"classes": ["cat"], "region": BOX}}
NEW = "new: {classes: [cat], region: [0, 0, 0.5, 1]}"
MOVE = {"keys": ["zones", "gate", "region"], "value": BOX}
RENAME = {"keys": ["zones", "gate"], "name": "door"}
DELETE = {"keys": ["zones", "gate"], "value": None}
LINE = {"keys": ["lines", "l"], "value": {"classes": ["cat"], "points": [[0.5, 0], [0.5, 1]]}}
PITCH = {"keys": ["ground", "pitch_deg"], "value": 14.25}
GROUND = "{height_m: 1, pitch_deg: 9, fov_deg: 70, free: floor}"

TIDY = """\
---
# The shop
normalize:   0:1
cameras:
    a:   # by the door
        source: demo
        zones:
            # it sticks
            gate: { classes: [cat,dog],   region: [0.1, 0.1, 0.90, 1] }  # mind the step
            no:
                classes:
                - '1'   # a name
                region:
                - [0, 0]   # top left
                - [1, 0]
                - [1, 1]

    # Out at the back
    b: {source: demo,\trotate: 180}
"""
SHARING = {
    "the top": f"zones:\n  gate: {{classes: cat}}\n  z: {{classes: dog}}\nground: {GROUND}\n"
    "source: demo\ncameras:\n  a:\n  b: {}",
    "an alias": "cameras:\n  a:\n    source: demo\n    zones: &z\n      gate: {classes: cat}\n"
    f"    ground: &g {GROUND}\n  b: {{source: demo, zones: *z, ground: *g}}\n",
    "a merged camera": f"lines: {{top: {{classes: cat, points: [[0, 0], [1, 1]]}}}}\ncameras:\n"
    f"  a: &cam\n    source: demo\n    ground: {GROUND}\n    zones:\n      gate: {{classes: cat}}\n"
    "  b:\n    <<: *cam\n    rotate: 90\n",
    "a whole camera": f"cameras:\n  a: &cam {{source: demo, ground: {GROUND},\n"
    "    zones: {gate: {classes: cat}}}\n  b: *cam\n",
    "merged zones": f"ground: {GROUND}\nzones: &z {{gate: {{classes: cat}}}}\nsource: demo\ncameras:\n"
    "  a: {zones: {<<: *z, z: {classes: dog}}}\n  b:\n    zones:\n      <<: [*z]\n",
    "parts of a zone": f"ground: {GROUND}\nsource: demo\ncameras:\n  a:\n    zones:\n"
    "      gate: &g {classes: &c [cat], region: &r [0, 0, 1, 1]}\n      z: {<<: *g, hold_s: 3}\n"
    "  b:\n    zones: {gate: *g, z: {classes: *c, region: *r}}\n",
}


def edit(text, *changes, camera="a"):
    return changed(text.encode(), camera, list(changes)).decode()


def loaded(content):
    Path("c.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return {
        camera.name: {
            "zones": {each.name: dict(vars(each), name=None) for each in camera.zones or ()},
            "lines": {each.name: each.points for each in camera.lines or ()},
            "ground": camera.ground and dict(camera.ground.keywords),
            "rest": (camera.source, camera.rotate),
        }
        for camera in run_from(["--config", "c.yaml"]).cameras
    }


CORNERS = (
    "                - [0, 0]   # top left\n                - [1, 0]\n                - [1, 1]\n"
)
GATE = "            gate: { classes: [cat,dog],   region: [0.1, 0.1, 0.90, 1] }  # mind the step\n"


@pytest.mark.parametrize(
    ("camera", "change", "old", "new"),
    [
        ("a", MOVE, "[0.1, 0.1, 0.90, 1]", "[0, 0, 0.5, 1]"),
        ("a", RENAME, "gate:", "door:"),
        ("a", DELETE, GATE, ""),
        ("a", ADD, "- [1, 1]\n", f"- [1, 1]\n            {NEW}\n"),
        ("b", ADD, "180}", f"180, zones: {{{NEW}}}}}"),
        (
            "a",
            LINE,
            "- [1, 1]\n",
            "- [1, 1]\n        lines:\n            l: {classes: [cat], points: [[0.5, 0], [0.5, 1]]}\n",
        ),
        (
            "a",
            {"keys": ["zones", "no", "region"], "value": [[0.2, 0], [1, 0], [1, 1], [0, 1]]},
            CORNERS,
            CORNERS.replace("[0, 0]", "[0.2, 0]") + "                - [0, 1]\n",
        ),
    ],
)
@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [(b"", "utf-8", "\n"), (codecs.BOM_UTF8, "utf-8", "\r\n"), (b"\xff\xfe", "utf-16le", "\r\n")],
)
def test_only_the_change_shows_in_the_file(camera, change, old, new, mark, encoding, newline):
    def saved(text):
        return mark + text.replace("\n", newline).encode(encoding)

    assert TIDY.count(old) == 1
    assert changed(saved(TIDY), camera, [change]) == saved(TIDY.replace(old, new))


@pytest.mark.parametrize("kind", SHARING)
def test_what_cameras_share_changes_for_one_of_them(kind):
    text = SHARING[kind]
    for camera, change in itertools.product("ab", (ADD, MOVE, RENAME, DELETE, LINE, PITCH)):
        wanted = loaded(text)
        own, after = wanted[camera], edit(text, change, camera=camera)
        if change is ADD:
            own["zones"]["new"] = loaded(f"zones: {{{NEW}}}")["default"]["zones"]["new"]
        elif change is MOVE:
            own["zones"]["gate"]["region"] = BOX
        elif change is LINE:
            own["lines"]["l"] = ((0.5, 0), (0.5, 1))
        elif change is PITCH:
            own["ground"]["pitch_deg"] = 14.25
        else:
            gate = own["zones"].pop("gate")
            own["zones"].update({"door": gate} if change is RENAME else {})
        assert loaded(after) == wanted, after
        assert all(anchor in after for anchor in ("&z", "&cam", "&g", "&c ") if anchor in text)
        assert "<<: *cam" in after or "<<: *cam" not in text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("version: 1", f"version: 1\nzones:\n  {NEW}"),
        ("zones:   # none yet\nrotate: 90\n", f"zones:   # none yet\n  {NEW}\nrotate: 90\n"),
        ("zones: ~\n", f"zones:\n  {NEW}\n"),
        ("zones: []\n", f"zones:\n  {NEW}\n"),
        ("zones: {}\n", f"zones: {{{NEW}}}\n"),
        ("{zones: , fps: 2}", f"{{zones: {{{NEW}}} , fps: 2}}"),
        ("source: >\n  demo\n\n# end\n", f"source: >\n  demo\nzones:\n  {NEW}\n\n# end\n"),
        (
            "zones:\n  z: {classes: a}\ncameras: {default: {source: demo}}",
            f"zones:\n  z: {{classes: a}}\n  {NEW}\ncameras: {{default: {{source: demo}}}}",
        ),
    ],
)
def test_a_first_zone_and_its_removal(before, after):
    assert edit(before, ADD, camera="default") == after
    emptied = edit(after, {"keys": ADD["keys"], "value": None}, camera="default")
    assert loaded(emptied) == loaded(before)
    assert loaded(edit(emptied, ADD, camera="default")) == loaded(after)


def test_removing_from_a_list_in_braces_keeps_the_others_comments():
    text = "zones: {\n  a: {classes: a},  # first\n  gate: {classes: b}\n}\n"
    assert "# first" in edit(text, DELETE) and list(
        loaded(edit(text, DELETE))["default"]["zones"]
    ) == ["a"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_names_and_classes_stay_text(encoding):
    start, classes = "# Küche\nversion: 1\n".encode(encoding), ["no", "7", 7, "tv, 4: {x}", "a?"]
    for name in ["No", "null", "~", "1", "1e3", "*x", "- [", "'\"", "Tür 門 🚪", "a b", "x" * 100]:
        content = changed(
            start, "default", [{"keys": ["zones", name], "value": {"classes": classes}}]
        )
        ((found, zone),) = loaded(content)["default"]["zones"].items()
        assert content.startswith(start) and (found, list(zone["classes"])) == (name, classes)


@pytest.mark.parametrize(
    "changes",
    [
        [{"keys": ["source"], "value": "0"}],
        [MOVE, {"keys": ["blur"], "value": None}],
        [{"keys": ["ground", "height_m"], "value": 2}],
        [{"keys": ["ground"], "value": {"pitch_deg": 2}}],
        [{"keys": ["ground", "pitch_deg"], "name": "max_range_m"}],
        [{"keys": ["zones"], "name": "output"}],
        [{"keys": ["zones", "gate"], "name": "no"}],
        [{"keys": ["zones", "gone"], "name": "back"}],
        [{"keys": ["zones", "gate", "classes", "x"], "value": 1}],
        [{"keys": ["zones", "<<"], "value": {"classes": "cat"}}],
        [{"keys": [], "value": {}}],
        [{"keys": "zones", "value": 1}],
        [{"keys": ["zones", 1], "value": 1}],
        [{"keys": ["zones", "gate"]}],
        [{"value": 1, "name": "x"}],
        [],
        "zones",
    ],
)
def test_any_other_change_is_refused(changes):
    with pytest.raises(UsageError):
        changed(TIDY.encode(), "a", changes)
