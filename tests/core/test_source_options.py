"""A size or a rate that is asked of a source that is no camera."""

import pytest
from PIL import Image
from support import plain, save_video

from coralseg_runtime import Feed, Segmenter
from coralseg_runtime.core.sources import open_source
from coralseg_runtime.frames.options import SourceOptions


@pytest.fixture
def sources():
    Image.fromarray(plain(0)).save("in.png")
    return {"picture": "in.png", "video": save_video("in.avi", [plain(0)] * 2), "feed": Feed()}


@pytest.mark.parametrize("kind", ["picture", "video", "feed"])
def test_each_gets_a_warning(colors, sources, caplog, kind):
    with Segmenter(colors.plain) as segmenter:
        segmenter.stream(sources[kind]).close()
        assert "asked for" not in caplog.text
        segmenter.stream(sources[kind], size_wh=(320, 240), fps=7.5).close()
    assert caplog.text.count("not the 320x240 asked for") == 1
    assert caplog.text.count("not the 7.5 asked for") == 1


@pytest.mark.parametrize(("kind", "is_ignored"), [("picture", False), ("video", True)])
def test_the_rate_holds_for_a_video_made_from_pictures(sources, caplog, kind, is_ignored):
    open_source(sources[kind], SourceOptions(fps=7.5, needs_full_picture=True))
    assert ("asked for" in caplog.text) == is_ignored
