"""The legend and tags, in any script."""

import numpy as np
import pytest
from support import need

from coralseg_runtime.imaging import fonts, legend
from coralseg_runtime.system.log_once import LogOnce


@pytest.fixture(autouse=True)
def nothing_cached():
    def forget():
        for function in (legend._rendered, fonts._font_for):
            function.cache_clear()
        fonts._once = LogOnce()
        fonts._found.clear()

    forget()
    yield
    forget()


def as_legend(text, size_hw=(360, 640)):
    image = np.full((*size_hw, 3), 90, np.uint8)
    legend.draw_legend(image, [(text, (200, 0, 0))])
    return image


def as_tag(text, size_hw=(360, 640)):
    image = np.full((*size_hw, 3), 90, np.uint8)
    legend.draw_tag(image, text, (20, 40), (250, 220, 0))
    return image


@pytest.mark.parametrize("draw", [as_legend, as_tag])
def test_accents_and_other_scripts_are_drawn(draw, caplog):
    need("fc-match")
    for one, other in (("café", "cafe"), ("café", "cafè"), ("небо", "вода"), ("νερό", "ζώνη")):
        assert not np.array_equal(draw(f"{one} 5%"), draw(f"{other} 5%"))
    assert np.array_equal(draw("cafe\u0301 5%"), draw("café 5%")) and not caplog.messages


def test_without_a_font_letters_are_plain_and_the_remedy_is_told_once(monkeypatch, caplog):
    assert np.array_equal(as_legend("a\U00010ffd 5%"), as_legend("a? 5%"))
    monkeypatch.setenv("PATH", "")
    fonts._found.clear()
    assert np.array_equal(as_legend("café 5%"), as_legend("cafe 5%"))
    (note,) = caplog.messages
    assert "apt install" in note


def test_a_name_is_rendered_once_whatever_its_share(monkeypatch):
    drawn = []
    monkeypatch.setattr(legend, "draw_line", lambda *a: drawn.append(a[0]) or fonts.draw_line(*a))
    pictures = {as_legend(f"{name} {n}%").tobytes() for n in range(9) for name in ("café", "road")}
    assert drawn == ["café"] and len(pictures) == 18


@pytest.mark.parametrize("size_hw", [(1, 1), (9, 700), (700, 9), (40, 40)])
@pytest.mark.parametrize("text", ["", " ", "é" * 5000 + " 1%", "\u200d 1%"], ids=range(4))
def test_any_text_fits_any_picture(size_hw, text):
    assert as_legend(text, size_hw).shape == as_tag(text, size_hw).shape
    assert (as_tag(text, size_hw) != 90).any()
