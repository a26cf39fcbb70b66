"""The route by which the page saves to the config file."""

import json
import os
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from preview_support import Server, previewing, watching
from support import RUN, free_port, scene, wait_for

from coralseg_runtime import OutputError, Site
from coralseg_runtime.core.command.run import run_from
from coralseg_runtime.features.config import writing

ADD = {"keys": ["zones", "new"], "value": {"classes": ["green"]}}
GATE = "zones:\n  gate: {classes: red}  # mine\n"
SAVED = GATE + "  new: {classes: [green]}\n"
HELPER = """
import os, pathlib, sys
from coralseg_runtime.features.config import writing
os.dup2(int(sys.argv[1]), 3)
writing.SETTINGS_FOLDER = pathlib.Path("etc")
writing.help_once()
"""


def config_of(server):
    return json.load(server.get("/layout.json"))["config"]


def save(server, *changes, camera="default", version=None, **headers):
    """Gives the refusal, if there is one."""
    version = version or config_of(server).get("version")
    answer = server.post(
        "/save", {"camera": camera, "version": version, "changes": changes}, **headers
    )
    return answer.status != 200 and f"{answer.status} {answer.read().decode()}"


@pytest.fixture
def follow(colors):
    """Starts a run of etc/wall.yaml, whose paths count from its folder."""
    sites = []

    def follow(text="source: demo\n" + GATE, *flags):
        path, port = Path("etc/wall.yaml"), free_port()
        path.parent.mkdir()
        Path("etc/labels.txt").write_text("red\ngreen\nblue\n")
        path.write_text(
            f"model: {colors.plain}\nlabels: labels.txt\nmax_fps: 2\nsize: 64x48\n{text}"
        )
        sites.append(Site(run_from(["--config", str(path), "--serve", str(port), *flags])))
        return SimpleNamespace(site=sites[-1], server=Server(port=port), path=path)

    yield follow
    for site in sites:
        site.close()


def test_it_applies_at_once_and_keeps_the_link_mode_and_owner(follow):
    run, real = follow(), Path("real.yaml").absolute()
    run.path.rename(real)
    run.path.symlink_to(real)
    real.chmod(0o640)
    if not os.geteuid():
        os.chown(real, 12, 34)
    run.site.reload()
    before = real.stat()
    assert not save(run.server, ADD)
    assert list(run.site.streams["default"].zones) == ["gate", "new"]
    assert run.path.is_symlink() and real.read_text().endswith(SAVED)
    after = real.stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (0o100640, before.st_uid, before.st_gid)
    assert after.st_ino != before.st_ino and not list(Path().rglob("*.partial"))
    assert not config_of(run.server)["problem"]


def test_what_would_not_load_or_run_is_not_written(follow):
    run = follow()
    before, _ = run.path.read_bytes(), run.site.streams["default"].poll(30)
    for keys, value, why in [
        (["zones", "gate", "classes"], ["rde"], "red"),
        (["zones", "gate", "region"], [0.5, 0, 0.501, 1], "no pixel"),
        (["zones", "gate", "hold"], 1, "hold_s"),
        (["zones", "a/b"], {"classes": "red"}, "a name"),
        (["ground", "pitch_deg"], 10, "needs height_m"),
        (["jsonl"], "out.jsonl", "may change only ground.pitch_deg, zones, lines"),
    ]:
        assert why in save(run.server, ADD, {"keys": keys, "value": value})
    assert "no longer has this camera" in save(run.server, ADD, camera="other")
    assert run.server.post("/save", []).status == 400
    assert run.path.read_bytes() == before and not config_of(run.server)["problem"]


def test_an_edit_made_meanwhile_is_never_overwritten(follow, monkeypatch):
    run = follow()
    start, seen = run.path.read_text(), config_of(run.server)["version"]
    run.path.write_text("# one\n" + start)
    assert "changed elsewhere" in save(run.server, ADD, version=seen)
    run.site.reload()
    assert "changed elsewhere" in save(run.server, ADD, version=seen)
    run.path.write_text("hold: 1\n" + start)
    wait_for(lambda: config_of(run.server)["problem"])
    assert "Correct the file first" in save(run.server, ADD)
    run.path.write_text(start)
    run.site.reload()
    with monkeypatch.context() as patch:  # as late as can be
        patch.setattr(os, "fsync", lambda _: run.path.write_text("# two\n" + start))
        assert "changed elsewhere" in save(run.server, ADD)
    run.site.reload()
    assert not save(run.server, ADD)
    assert run.path.read_text() == "# two\n" + start.replace(GATE, SAVED)


def test_it_needs_the_token_and_the_pages_own_origin(follow):
    run, bearer = follow("source: demo\ntoken: s3cret\n" + GATE), {"Authorization": "Bearer s3cret"}
    version = json.load(run.server.get("/layout.json", **bearer))["config"]["version"]
    for headers, status in [
        ({}, "401"),
        ({**bearer, "Origin": "http://localhost:1"}, "403"),
        ({**bearer, "Content-Type": "text/plain"}, "415"),
    ]:
        assert save(run.server, ADD, version=version, **headers).startswith(status)
    assert run.path.read_text().endswith(GATE)
    assert not save(run.server, ADD, version=version, **bearer)


@pytest.mark.parametrize(
    ("cameras", "refusal"),
    [
        ("cameras:\n  door:\n    source: 63\n", None),
        ("cameras: {a: {source: 62}, b: {source: 63}}\n", "all the cameras"),
        (GATE + "cameras: {a: {source: 62, zones: {own: {classes: red}}}}\n", "both at its top"),
    ],
)
def test_a_trial_saves_if_it_is_clear_for_which_camera(follow, cameras, refusal):
    run = follow(cameras, "--demo")
    if refusal:
        assert refusal in save(run.server, ADD) and run.path.read_text().endswith(cameras)
    else:
        assert not save(run.server, ADD) and "new" in run.site.streams["default"].zones
        assert run.path.read_text().endswith("63\n    zones:\n      new: {classes: [green]}\n")


def test_a_run_without_a_file_says_what_to_do(colors, start):
    with watching(colors.plain, scene(0)) as (_, stream), previewing([stream]) as server:
        assert "in its code" in save(server, ADD)
    service = {**os.environ, writing.HELPER_VARIABLE: "/run/coralseg-save@front.socket"}
    for environment, remedy in [
        (None, "--config site.yaml"),
        (service, "`CORALSEG_CONFIG=/etc/coralseg/front.yaml` to front.env"),
    ]:
        flags = ("--demo", "--max-fps", 1, "--serve", 0)
        server = Server(start(*RUN, "--model", colors.plain, *flags, env=environment))
        assert remedy in config_of(server)["obstacle"] and remedy in save(server, ADD)


def test_a_read_only_file_says_so_before_anything_is_drawn(follow, monkeypatch):
    run = follow()
    run.path.chmod(0o444)
    monkeypatch.setattr(
        os, "access", lambda path, _: bool(os.stat(path).st_mode & 0o200)
    )  # not root
    assert "read-only" in config_of(run.server)["obstacle"] and "read-only" in save(run.server, ADD)


def test_the_services_helper_writes_and_checks_for_itself(follow, start, monkeypatch):
    run = follow()
    monkeypatch.setattr(writing, "SETTINGS_FOLDER", Path("etc"))
    monkeypatch.setenv(writing.HELPER_VARIABLE, "helper")
    assert "did not answer" in save(run.server, ADD)

    def start_helper(path):
        environment, fd = {**os.environ, "CORALSEG_CONFIG": str(path)}, listener.fileno()
        return start(sys.executable, "-c", HELPER, fd, env=environment, pass_fds=[fd])

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("helper")
        listener.listen()
        Path("outside.yaml").write_text(GATE)
        for path, keys, why in [
            (run.path, ["jsonl"], "only"),
            ("outside.yaml", ["zones"], "not in"),
        ]:
            start_helper(path)
            with pytest.raises(OutputError, match=why):
                change = {"keys": keys, "value": "x"}
                writing.write(run.path, writing.version_of(Path(path)), b"", "default", [change])
        helper = start_helper(run.path)
        assert not save(run.server, ADD) and helper.wait(30) == 0
    assert run.path.read_text().endswith(SAVED) and "new" in run.site.streams["default"].zones
