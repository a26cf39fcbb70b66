"""Text files in the encodings that editors choose."""

from pathlib import Path

import pytest

from coralseg_runtime import ModelError
from coralseg_runtime.system.text_files import read_text

WESTERN = [
    "café",
    "ö",
    "0 bg\n1 Öl\n",
    "fond\npiéton\nvégétation\n",
    "Straße\nGebäude\nFußgänger\n",
    "0 señal\n1 camión\n",
    "väg\nträd\n",
    "id,name\n0,construção\n1,céu\n",
    '{"version": 1, "labels": ["über 20°C", "€5"]}',
]
JAPANESE = ["背景\n人\u3000物\n車\n", "0 道路\n1 歩行者\n2 トラック\n"]
OTHERS = [
    "0 20°C",
    "½\nroad\n",
    "maçã\ncéu\n",
    "background\nнебо",  # noqa: RUF001
    "0 🚗",
    "सड़क\nถนน",
    "# coding: cp1252\né",
]
UNICODE = ("utf-8", "utf-8-sig", "utf-16")


def read(content, name="file.txt"):
    Path(name).write_bytes(content)
    return read_text(Path(name), "file")


@pytest.mark.parametrize(
    ("texts", "encodings"),
    [
        (["a\nb", *WESTERN], (*UNICODE, "cp1252")),
        (JAPANESE, (*UNICODE, "cp932")),
        (OTHERS, UNICODE),
    ],
    ids=["western", "japanese", "others"],
)
@pytest.mark.parametrize("copies", [1, 300])
def test_text_is_read_as_typed(texts, encodings, copies):
    for text in texts if copies == 1 else [f"{text}\n" * copies for text in texts]:
        for encoding in encodings:
            for newline in ("\n", "\r\n"):
                content = text.replace("\n", newline).encode(encoding)
                assert read(content) == text, encoding


def test_a_guess_is_told_once(caplog):
    for encoding in ("utf-8", "utf-16", "cp932", "cp932"):
        read(JAPANESE[0].encode(encoding), "guessed.txt")
    (note,) = caplog.messages
    assert "guessed.txt is read as Shift-JIS" in note


def test_every_lone_letter_in_utf_8_is_read_without_a_note(caplog):
    for letter in ["", *map(chr, range(0xA1, 0x500))]:
        assert read(letter.encode()) == letter
    assert not caplog.messages


def test_every_guess_has_its_note(caplog):
    assert read("道路\n".encode("cp932")) != "道路\n"  # these bytes are Windows-1252 too
    assert "read as Windows-1252. If its letters look wrong, save it as UTF-8" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_its_mark_is_refused(encoding):
    with pytest.raises(ModelError, match="Save it as UTF-8"):
        read("road\ncafé\n".encode(encoding))


def test_a_picture_is_no_text():
    with pytest.raises(ModelError, match="not a text file"):
        read(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
