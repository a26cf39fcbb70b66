"""A run that names no model, on a machine with no TPU."""

from support import run_script

PROBLEM = """
import sys
from coralseg_runtime import Segmenter
with Segmenter(*sys.argv[1:]) as segmenter, segmenter.stream("demo", max_fps=1) as stream:
    print(next(stream).device, [tpu.problem for tpu in stream.health.tpus])
"""


def test_no_tpu_is_a_problem_only_for_a_model_that_was_chosen_for_one(rig):
    rig.set("tpu_count", 0)
    assert run_script(PROBLEM).strip() == "cpu [None]"
    assert "No Edge TPU" in run_script(PROBLEM, "deeplab-pascal-dm05")
