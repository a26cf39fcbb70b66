"""However a library runs out of memory, the command says so in one line."""

import sys

import pytest
from support import error_of

PROGRAM = """
import re, resource, sys, threading, cv2, numpy
from coralseg_runtime.core.command import main, run
def starve(argv):
    used = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
    resource.setrlimit(resource.RLIMIT_AS, (used + 30_000_000, resource.RLIM_INFINITY))
    exec(argv[0])
run.main = starve
main.main_run()
"""


@pytest.mark.parametrize(
    "need",
    [
        "numpy.ones(10**9)",
        "cv2.resize(numpy.ones((2, 2)), (9000, 9000))",
        "threading.stack_size(10**8); threading.Thread().start()",
    ],
)
def test_one_message(need):
    assert "Out of memory" in error_of(sys.executable, "-c", PROGRAM, need, status=1)
