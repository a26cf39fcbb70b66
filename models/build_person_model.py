"""Rebuilds person.tflite from Google's selfie segmentation model.

    pip download --no-deps --only-binary :all: --python-version 3.11 mediapipe==0.10.21
    python models/build_person_model.py mediapipe-0.10.21-*.whl

The model's one custom operator, Convolution2DTransposeBias, becomes the builtin TRANSPOSE_CONV
with a bias, so that it runs on every runtime. The weights are not touched.
"""

from __future__ import annotations

import argparse
import hashlib
import struct
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from coralseg_runtime.model.graph.structure import Graph, Op, Operator, Tensor, read_graph
from coralseg_runtime.model.graph.writer import write_graph

MEMBER = "mediapipe/modules/selfie_segmentation/selfie_segmentation.tflite"
SHA256 = "9ee168ec7c8f2a16c56fe8e1cfbc514974cbbb7e434051b455635f1bd1462f5c"
TRANSPOSE_CONV_OPTIONS = 49


def with_builtin_operator(graph: Graph) -> Graph:
    (custom,) = (op for op in graph.operators if op.custom_name == "Convolution2DTransposeBias")
    # The first number is the options' length.
    _, padding, stride_w, stride_h = struct.unpack_from(
        "<4i", graph.content, custom.custom_options_at
    )
    features, kernel, bias = custom.inputs
    shape = np.array(graph.tensors[custom.outputs[0]].shape, np.int32)
    builtin = Operator(
        Op.TRANSPOSE_CONV,
        inputs=(len(graph.tensors), kernel, features, bias),
        outputs=custom.outputs,
        options_type=TRANSPOSE_CONV_OPTIONS,
        options=(("b", padding - 1), ("i", stride_w), ("i", stride_h)),  # C counts SAME as 1
        version=3,
    )
    return replace(
        graph,
        tensors=(*graph.tensors, Tensor("output_shape", (4,), "int32", data=shape)),
        operators=tuple(builtin if op is custom else op for op in graph.operators),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuild the built-in person model.")
    parser.add_argument("wheel", help="the mediapipe 0.10.21 wheel")
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("person.tflite"))
    arguments = parser.parse_args()
    with zipfile.ZipFile(arguments.wheel) as wheel:
        original = wheel.read(MEMBER)
    if hashlib.sha256(original).hexdigest() != SHA256:
        parser.error("this wheel holds another model; use mediapipe 0.10.21")
    content = write_graph(with_builtin_operator(read_graph(original)))
    arguments.output.write_bytes(content)
    print(f"{arguments.output}: size {len(content)}, sha256 {hashlib.sha256(content).hexdigest()}")


if __name__ == "__main__":
    main()
