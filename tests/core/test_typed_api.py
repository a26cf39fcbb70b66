"""What people reach for, and the mistakes that a type checker must catch."""

import asyncio
import io
import re
import sys
from pathlib import Path

import pytest
from PIL import Image
from support import ROOT, call, scene

from coralseg_runtime import Feed, SourceError

RIGHT = """\
from coralseg_runtime import Event, Feed, Scan, Segmenter, Zone
def on_event(event: Event) -> None:
    if event.kind == "arrived" and event.result:
        scan: Scan = event.result.scan()
with Segmenter(normalize="0:1", fit="pad") as segmenter:
    stream = segmenter.stream(Feed(), color="bgr", zones=[Zone("z", "person")], on_event=on_event)
    is_clear = stream.zones["z"].state == "clear" and stream.health.state == "running"
"""
WRONG = [
    'stream.zones["z"].state == "cleer"',
    'stream.health.state == "runing"',
    'segmenter.segment("a.jpg", color="BRG")',
    'Segmenter(normalise="0:1")',
    'Segmenter(fit="squash")',
    'stream.record("a.mp4", outlines=True)',
    "stream.latest().events[0].result.coverages()",
    "from coralseg_runtime import Segmentor",
]


@pytest.mark.one_stack
def test_mypy_catches_these_mistakes():
    pytest.importorskip("mypy")  # which `make lint` installs
    Path("program.py").write_text(RIGHT + "\n".join(WRONG))
    flags = "--strict", "--follow-imports=silent", f"--cache-dir={ROOT / '.mypy_cache/strict'}"
    command = sys.executable, "-m", "mypy", "--config-file=", *flags, Path("program.py").resolve()
    errors = call(*command, status=1, cwd=ROOT).stdout
    lines = {int(line) for line in re.findall(r"program\.py:(\d+): error", errors)}
    assert lines == {RIGHT.count("\n") + 1 + n for n in range(len(WRONG))}, errors


def test_a_pictures_bytes_or_open_file(segmenter):
    Image.fromarray(scene(1)).save("a.png")
    content = Path("a.png").read_bytes()
    with open("a.png", "rb") as file:
        for picture in (content, bytearray(content), io.BytesIO(content), file):
            assert segmenter.segment(picture).coverages() == {"green": 1}
    with open("a.png") as text:
        for wrong in (b"", b"no picture", content[:80], text):
            with pytest.raises(SourceError):
                segmenter.segment(wrong)


def test_closing_a_feed_ends_its_loop_after_the_last_picture(segmenter):
    async def watch():
        feed = Feed()
        async with segmenter.stream(feed) as stream:
            feed.push(scene(2))
            feed.close()
            seen = [result.coverages() async for result in stream]
            assert stream.health.state == "finished"
        return seen

    assert asyncio.run(watch()) == [{"blue": 1}]


def test_async_with_closes_a_stream(segmenter):
    async def open_and_leave():
        async with segmenter.stream("demo") as stream:
            return stream

    assert asyncio.run(open_and_leave()).health.state == "closed"
