"""Ending child processes, whatever has become of them meanwhile."""

import os
import subprocess

from support import is_alive, need

from coralseg_runtime.system.child import Child


def test_a_child_that_another_thread_has_just_reaped_can_be_stopped():
    need("sh", "cat")
    # `cat` keeps stderr open, which holds the child's keeper at the moment before it notes the end.
    child = Child.of_program(["sh", "-c", "exec 3<&0; cat <&3 &"], stdin=subprocess.PIPE)
    os.waitpid(child.process.pid, 0)
    with child.process.stdin:
        child.stop()
    assert child.ended.wait(30) and not is_alive(child.process.pid)
