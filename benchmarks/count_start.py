"""Counts whole commands, from their start to their exit. See count.sh."""

import sys

import stand_ins
from count_frame import millions
from support import DATA, RUN, call, load

PICTURE = DATA / "images/cat_720p.jpg"
MODEL = DATA / "coral/deeplabv3_mnv2_pascal_quant_edgetpu.tflite"


def cost(*command):
    return millions(lambda _: call(*command, timeout=600))


def main():
    rig = stand_ins.enter()
    rig.set("tpu_ms", 0)
    rig.replay(DATA / "coral/deeplabv3_mnv2_pascal_quant.tflite", load(PICTURE))
    print(f"coralseg-run --help: {cost(*RUN, '--help'):.0f}")
    flags = "--model", MODEL, "--input", PICTURE, "--device", "edgetpu", "--invoke-timeout", 120
    print(f"One picture through Pascal: {cost(*RUN, *flags):.0f}")
    imports = "import numpy, cv2, tflite_runtime.interpreter"
    print(f"Importing numpy, OpenCV and TFLite: {cost(sys.executable, '-c', imports):.0f}")


if __name__ == "__main__":
    main()
