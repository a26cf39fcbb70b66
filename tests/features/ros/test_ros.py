"""The ROS 1 example, against Debian's rospy and rosmaster. ROS 2 has tests/ros2/."""

import importlib.util
import sys

import pytest
from support import CORALSEG, ROOT, error_of, free_port, need, wait_for

# Last on the path, since only the ROS packages there are wanted, and they are plain Python.
WITH_ROSPY = (
    f"import sys; sys.path += ['/usr/lib/python3/dist-packages', {str(ROOT / 'tests')!r}]\n"
)
CAMERA = """
import numpy as np, rospy
from sensor_msgs.msg import Image
from std_msgs.msg import String
from support import astronaut

def on_mask(mask):
    share = np.frombuffer(mask.data, np.uint8).mean()
    sys.stdout.write(f"{mask.header.frame_id} {mask.encoding} {mask.width}x{mask.height} {0.3 < share < 0.8}\\n")

rospy.init_node("camera")
rospy.Subscriber("mask", Image, on_mask)
rospy.Subscriber("path", String, lambda state: sys.stdout.write(state.data + "\\n"))
images, bgr = rospy.Publisher("camera", Image, queue_size=1), astronaut()[:480, :, ::-1]
while not rospy.is_shutdown():
    bgr[0, 0] += 1  # a camera that repeats itself is frozen
    images.publish(rospy.Header(frame_id="front"), 480, 512, "bgr8", 0, 1536, bgr.tobytes())
    rospy.sleep(0.1)
"""


def test_the_ros_1_example(start, monkeypatch, tmp_path):
    need("rosmaster")
    port = free_port()
    monkeypatch.setenv("ROS_MASTER_URI", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("ROS_IP", "127.0.0.1")
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    start("rosmaster", "--core", "-p", port)
    example = f"import runpy; runpy.run_path({str(ROOT / 'examples/ros1_node.py')!r}, run_name='__main__')"
    node = start(sys.executable, "-c", WITH_ROSPY + example, "image:=camera", "_model:=person")
    camera = start(sys.executable, "-uc", WITH_ROSPY + CAMERA)

    def has_heard(line):
        assert node.poll() is None and camera.poll() is None, node.err + camera.err
        return line in camera.out.splitlines()

    wait_for(lambda: has_heard("front mono8 512x480 True") and has_heard("occupied"), 60)
    node.stop()
    wait_for(lambda: [w for w in camera.out.splitlines() if " " not in w][-1] == "unknown")


def test_without_ros_2_the_command_says_how_to_get_it():
    if importlib.util.find_spec("rclpy"):
        pytest.skip("this Python has rclpy")
    assert "setup.bash" in error_of(*CORALSEG, "ros", status=2)


def test_a_node_takes_no_file_of_several_cameras(tmp_path):
    (tmp_path / "wall.yaml").write_text("cameras: {a: {source: 0}, b: {source: 1}}")
    assert "one input" in error_of(*CORALSEG, "ros", "--config", "wall.yaml", status=2)
