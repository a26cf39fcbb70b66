"""Run by `make test-ros`. Every other run reads this file too, and has no rclpy."""

import os

import pytest
from support import CORALSEG


@pytest.fixture
def peer(monkeypatch, tmp_path):
    import rclpy
    from ros_support import Peer

    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_DOMAIN_ID", str(1 + os.getpid() % 100))
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    rclpy.init()
    peer = Peer()
    yield peer
    peer.node.destroy_node()
    rclpy.shutdown()


@pytest.fixture
def launch(peer, start, colors):
    remap = ("--ros-args", "-r", "image:=camera", "--")
    return lambda *flags: start(*CORALSEG, "ros", *remap, "--model", colors.plain, *flags)
