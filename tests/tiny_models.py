"""Small real .tflite files. Their scores are a picture's colours, so the right mask is known."""

import json
from dataclasses import replace

import numpy as np

from coralseg_runtime.model.graph.structure import EDGETPU_OP, Graph, Op, Operator, Tensor
from coralseg_runtime.model.graph.writer import write_graph

EYE = np.eye(3)
SQUARE = (1, 64, 64, 3)
SIGNED_UNIT = (1 / 128, 128)  # the scale and zero point of uint8 from -1 to 1


class Net:
    """Each method adds an operator after the last one."""

    def __init__(self, shape, dtype="float32", quantization=None):
        self.tensors, self.operators = [], []
        self.head = self.add("image", shape, dtype, quantization)
        self.inputs = [self.head]

    @property
    def shape(self):
        return self.tensors[self.head].shape

    def add(self, name, shape, dtype, quantization=None, data=None):
        scales, zero_points = zip(quantization) if quantization else ((), ())
        self.tensors.append(Tensor(name, tuple(shape), dtype, scales, zero_points, data=data))
        return len(self.tensors) - 1

    def constant(self, values, dtype="int32", quantization=None):
        values = np.array(values, dtype)
        return self.add("constant", values.shape, dtype, quantization, values)

    def op(self, code, shape, extra=(), options=(0, None), custom_name="", **changes):
        changes = {"name": f"t{len(self.tensors)}", "shape": tuple(shape), **changes}
        self.tensors.append(replace(self.tensors[self.head], **changes))
        inputs, self.head = (self.head, *extra), len(self.tensors) - 1
        self.operators.append(
            Operator(code, inputs, (self.head,), *options, custom_name=custom_name)
        )
        return self

    def named(self, name):
        self.tensors[self.head] = replace(self.tensors[self.head], name=name)
        return self

    def resize(self, height, width, align="corners"):
        options = (("i", 0), ("i", 0), ("B", align == "corners"), ("B", align == "centers"))
        shape = (1, height, width, self.shape[3])
        return self.op(Op.RESIZE_BILINEAR, shape, [self.constant([height, width])], (15, options))

    def tpu(self, height, width):
        """The stand-in TPU samples its input, as `resize` does."""
        return self.op(Op.CUSTOM, (1, height, width, 3), custom_name=EDGETPU_OP)

    def mix(self, weights, bias=0.0):
        """A 1x1 convolution; `weights` is (outputs, inputs)."""
        weights, source = np.array(weights, np.float32)[:, None, None], self.tensors[self.head]
        if source.dtype == "uint8":
            kernel = self.constant(weights * 64 + 100, "uint8", (1 / 64, 100))
            offsets = self.constant(np.zeros(len(weights)), "int32", (source.scale / 64, 0))
        else:
            kernel = self.constant(weights, "float32")
            offsets = self.constant(np.zeros(len(weights)) + bias, "float32")
        options = (1, (("b", 0), ("i", 1), ("i", 1)))
        return self.op(Op.CONV_2D, (*self.shape[:3], len(weights)), [kernel, offsets], options)

    def argmax(self, dtype="int64", axis=3):
        shape = self.shape[:axis] + self.shape[axis + 1 :]
        options = (40, (("b", {"int32": 2, "int64": 4}[dtype]),))
        return self.op(
            Op.ARG_MAX,
            shape,
            [self.constant(axis)],
            options,
            dtype=dtype,
            scales=(),
            zero_points=(),
        )

    def reshape(self, *shape):
        return self.op(Op.RESHAPE, shape, [self.constant(shape)])

    def transpose(self, *order):
        return self.op(Op.TRANSPOSE, [self.shape[axis] for axis in order], [self.constant(order)])

    def softmax(self):
        return self.op(Op.SOFTMAX, self.shape, options=(9, (("f", 1.0),)))

    def sigmoid(self):
        return self.op(Op.LOGISTIC, self.shape)

    def quantize(self, dtype, scale, zero_point):
        return self.op(
            Op.QUANTIZE, self.shape, dtype=dtype, scales=(scale,), zero_points=(zero_point,)
        )

    def dequantize(self):
        return self.op(Op.DEQUANTIZE, self.shape, dtype="float32", scales=(), zero_points=())

    def save(self, path, outputs=None, metadata=b""):
        graph = Graph(
            tuple(self.tensors),
            tuple(self.operators),
            tuple(self.inputs),
            tuple(outputs or [self.head]),
            metadata=metadata,
        )
        with open(path, "wb") as file:
            file.write(write_graph(graph))
        return path


def save_color_pair(folder):
    """Shaped like Coral's: a small grid from the TPU, then a convolution, resize and argmax."""
    folder.mkdir(exist_ok=True)
    paths = folder / "colors_edgetpu.tflite", folder / "colors.tflite"
    for path, shrink in zip(paths, (Net.tpu, Net.resize)):
        net = shrink(Net((1, 129, 129, 3), "uint8", SIGNED_UNIT), 33, 33)
        net.mix(np.eye(3)).resize(129, 129).argmax().save(path)
    settings = {"version": 1, "labels": ["red", "green", "blue"], "normalize": "-1:1"}
    (folder / "colors.coralseg.json").write_text(json.dumps(settings))
    return paths
