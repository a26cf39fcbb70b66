"""A model's settings, their file, and `coralseg inspect`."""

import json
import shutil
from pathlib import Path

import pytest
from support import CORALSEG, call, error_of
from tiny_models import EYE, SQUARE, Net

from coralseg_runtime import ModelError, Segmenter, UsageError
from coralseg_runtime.model.loading import load_model


def test_settings_priority_and_what_is_said(caplog):
    path = Net(SQUARE).mix(EYE).save("m.tflite")
    Segmenter(path).close()
    assert caplog.text.count("--normalize 0:1") == 1
    call(*CORALSEG, "inspect", path, "--write", "--normalize", "0:1", "--fit", "pad")
    assert "exists already" in error_of(*CORALSEG, "inspect", path, "--write", status=2)
    report = json.loads(call(*CORALSEG, "inspect", path, "--json", "--fit", "tile").stdout)
    assert report["settings"]["normalize"] == {"value": "0:1", "source": "m.coralseg.json"}
    assert report["settings"]["fit"] == {"value": "tile", "source": "flag"}


@pytest.mark.parametrize(
    ("tensor", "expected"),
    [
        ("conv2d_1/BiasAdd", "0:1"),
        ("model/mobilenetv2_1.00_224/Conv1/Conv2D", "0:1"),  # Keras' name
        ("MobilenetV1/Conv2d_0/Conv2D_bias", "-1:1"),
        ("FeatureExtractor/MobilenetV2/Conv/Relu6", "-1:1"),
    ],
)
def test_a_float_model_with_no_stated_range_gets_its_familys(tensor, expected, caplog):
    Segmenter(Net(SQUARE).mix(EYE).named(tensor).mix(EYE).save("m.tflite")).close()
    assert f"--normalize {expected} (`coralseg inspect --try`" in caplog.text


@pytest.mark.parametrize(
    ("name", "expected"), [("bilinear_fin_munet_uint8", "0:1"), ("body-pix-float-050-8", "-1:1")]
)
def test_real_float_models_get_the_range_they_were_trained_on(data, name, expected):
    model = load_model(data / "other_models" / f"{name}.tflite", {})
    assert model.description.settings.normalize == expected


def test_a_version_1_settings_file_opens_whole():
    stored = {
        "labels": ["a", "b", "c"], "palette": ["#010203", "#040506", "#070809"], "normalize": "0:1", "fit": "pad",
        "channel_order": "bgr", "scores": "logits", "align": "centers", "threshold": 0.4, "output_tensor": "out",
    }  # fmt: skip
    Path("m.coralseg.json").write_text(json.dumps({"version": 1, **stored}))
    description = load_model(Net(SQUARE).mix(EYE).named("out").save("m.tflite"), {}).description
    assert {name: getattr(description.settings, name) for name in stored} == stored
    assert description.classes.palette[1].tolist() == [4, 5, 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"version": 2}', "Upgrade"),
        ("{}", '"version": 1'),
        ('{"version": 1,', "not valid JSON"),
        ('{"version": 1, "normalise": "0:1"}', "unknown setting 'normalise'"),
        ('{"version": 1, "fit": "crop"}', "stretch or pad or tile"),
    ],
)
def test_bad_settings_files(text, message):
    Path("m.coralseg.json").write_text(text)
    with pytest.raises(ModelError, match=message):
        Segmenter(Net(SQUARE).mix(EYE).save("m.tflite"))


@pytest.mark.parametrize(
    "keywords",
    [{"normalize": "1:1"}, {"fit": "crop"}, {"device": "gpu"}, {"threads": 0}, {"lables": "voc"}],
)
def test_bad_keywords(keywords):
    with pytest.raises(UsageError, match=next(iter(keywords))):
        Segmenter(**keywords)


def test_a_bad_calibration_is_pointed_out(caplog):
    Segmenter(Net(SQUARE, "uint8", (0.04 / 255, 128)).resize(16, 16).save("m.tflite")).close()
    assert (
        "calibrated for -0.0201 to 0.0199" in caplog.text
        and "98% of the pixel range is clipped" in caplog.text
    )


def test_inspect_shows_the_split_and_the_cut(data):
    shutil.copy(data / "coral/deeplabv3_mnv2_pascal_quant_edgetpu.tflite", "m.tflite")
    report = json.loads(call(*CORALSEG, "inspect", "m.tflite", "--json").stdout)
    assert (
        report["operators"]["edgetpu"] == {"edgetpu-custom-op": 1}
        and report["operators"]["host"]["CONV_2D"] == 2
    )
    assert (
        report["optimizer"]["cut"] == {"RESIZE_BILINEAR": 2, "ARG_MAX": 1}
        and report["optimizer"]["pooled_bias"]
    )
    assert report["settings"]["labels"] == {"value": "voc", "source": "catalogue"}
    assert "covers -1 to 0.992" in call(*CORALSEG, "inspect", "m.tflite").stdout


@pytest.mark.parametrize("name", ["caffe", "Caffe"])
def test_caffe_means_blue_first(colors, name):
    description = load_model(colors.plain, {"normalize": name}).description
    assert description.settings.channel_order == "bgr"
