"""Names and normalisation that a file carries: TFLite's metadata, and Ultralytics' zip."""

import zipfile

import flatbuffers
import numpy as np
import pytest
from support import COLORS, plain, stripes
from tiny_models import EYE, SQUARE, Net
from tiny_yolo import add_notes

from coralseg_runtime import Frame, Segmenter
from coralseg_runtime.core.pipeline import task_for
from coralseg_runtime.model.loading import load_model
from coralseg_runtime.model.plan import plans_for


def tflite_metadata(mean, std, label_file):
    """A ModelMetadata of metadata_schema.fbs, in which each key is a field's number."""
    builder = flatbuffers.Builder()

    def build(value):
        if isinstance(value, str):
            return builder.CreateString(value)
        if isinstance(value, tuple):
            return builder.CreateNumpyVector(np.array(value, np.float32))
        if isinstance(value, list):
            (table,) = map(build, value)
            builder.StartVector(4, 1, 4)
            builder.PrependUOffsetTRelative(table)
            return builder.EndVector()
        offsets = {n: build(field) for n, field in value.items() if not isinstance(field, int)}
        builder.StartObject(max(value) + 1)
        for n, field in value.items():
            if n in offsets:
                builder.PrependUOffsetTRelativeSlot(n, offsets[n], 0)
            else:
                builder.PrependUint8Slot(n, field, 0)
        return builder.EndObject()

    picture, mask = {4: [{0: 1, 1: {0: mean, 1: std}}]}, {6: [{0: label_file, 2: 2}]}
    builder.Finish(build({3: [{2: [picture], 3: [mask]}]}), b"M001")
    return bytes(builder.Output())


def pack(path, name, text):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(name, text)
    return path


def with_metadata(path, label_file="labels.txt"):
    """Its mean makes green the strongest channel of a grey picture."""
    metadata = tflite_metadata((120, 60, 120), (64,), label_file)
    return Net(SQUARE).mix(EYE).save(path, metadata=metadata)


def test_tflite_metadata_gives_the_names_and_the_normalisation(caplog):
    path, grey = pack(with_metadata("m.tflite"), "labels.txt", "a\r\nb\r\nc\r\n"), plain(0) * 0 + 99
    with Segmenter(path) as segmenter:
        assert segmenter.segment(grey).coverages() == {"b": 1}
    assert "--normalize" not in caplog.text and "unnamed" not in caplog.text
    with Segmenter(path, labels=COLORS, normalize="0,9,9/1") as segmenter:
        assert segmenter.segment(grey).coverages() == {"red": 1}


def test_a_compiled_model_has_its_twins_metadata():
    Net(SQUARE, "uint8", (1 / 64, 128)).tpu(64, 64).save("m_edgetpu.tflite")
    pack(with_metadata("m.tflite"), "labels.txt", "a\nb\nc\n")
    description = load_model("m_edgetpu.tflite", {}).description
    assert description.classes.names == ("a", "b", "c")
    assert description.settings.normalize == "120,60,120/64"


def test_a_label_file_that_is_not_packed_is_warned_of():
    description = load_model(with_metadata("m.tflite"), {}).description
    assert "damaged" in description.warnings[0] and description.settings.normalize[:3] == "120"


@pytest.mark.parametrize("file", ["metadata.json", "temp_meta.txt"])
def test_a_semantic_models_zip_gives_its_names_and_0_to_1(file):
    # Older exports also name their notes as TFLite's label file.
    path = (
        with_metadata("m.tflite", file) if "txt" in file else Net(SQUARE).mix(EYE).save("m.tflite")
    )
    add_notes(path, COLORS, "semantic", file)
    assert load_model(path, {}).description.settings.normalize == "0:1"
    with Segmenter(path) as segmenter:
        assert segmenter.segment(stripes()[0]).coverages() == pytest.approx(
            dict.fromkeys(COLORS, 1 / 3), abs=0.02
        )


def test_an_ultralytics_semantic_model_gets_its_centred_padding():
    path = add_notes(Net(SQUARE).mix(EYE).save("m.tflite"), COLORS, "semantic")
    picture = np.vstack([plain(0, 32, 128), plain(1, 32, 128)])
    with Segmenter(path) as segmenter:
        assert segmenter.segment(picture).mask[[1, 30, 34, 62], 64].tolist() == [0, 0, 1, 1]
    description = load_model(path, {}).description
    tensor, _ = task_for(plans_for(description, True)[0]).prepare(Frame(picture, "rgb", 0, 0))
    assert np.rint(255 * tensor.reshape(64, 64, 3)[[15, 16, 47, 48], 0, 0]).tolist() == [
        114,
        220,
        40,
        114,
    ]
    assert load_model(path, {"fit": "stretch"}).description.settings.fit == "stretch"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("metadata.json", '{"names": {"0": "a", '),
        ("metadata.json", '{"names": {"0": "a", "7": "b"}}'),
        ("metadata.json", '{"names": 3}'),
        ("metadata.json", "[" * 50_000),
        ("temp_meta.txt", "{'names': open('made', 'w')}"),
        ("temp_meta.txt", "(" * 50_000),
    ],
    ids=range(6),
)
def test_damaged_notes_are_warned_of(file, text):
    description = load_model(
        pack(Net(SQUARE).mix(EYE).save("m.tflite"), file, text), {}
    ).description
    assert "damaged" in description.warnings[0] and description.classes.names[0] == "class 0"


def test_another_tools_notes_change_nothing():
    path = pack(Net(SQUARE).mix(EYE).save("m.tflite"), "metadata.json", '{"author": "a tool"}')
    description = load_model(path, {}).description
    assert (description.settings.normalize, description.warnings) == ("0:1", [])
