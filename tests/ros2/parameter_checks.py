"""The node's arguments and parameters."""

import re
from pathlib import Path

import pytest
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from ros_support import MASK, PICTURE, raw
from support import CORALSEG, error_of


@pytest.mark.parametrize("words", [("--nonsense",), ("-r", "image:=no spaces"), ("-r",)])
def test_wrong_ros_arguments_get_one_message(peer, words):
    assert "--ros-args" in error_of(*CORALSEG, "ros", "--ros-args", *words, status=2)


def test_parameters_do_what_flags_do_and_the_start_is_announced(peer, start, colors):
    Path("robot.yaml").write_text("rotate: 90\nopacity: 0.3\nsmooth: true\n")
    Path("node.yaml").write_text(
        "coralseg:\n  ros__parameters: {max_fps: 20, classes: [red, blue]}\n"
    )
    given = (
        f"model:={colors.plain}",
        "config:=robot.yaml",
        "smooth:=false",
        "threads:=2",
        "use_sim_time:=true",
    )
    words = [word for each in given for word in ("-p", each)]
    ros = ("--ros-args", "-r", "image:=camera", "--params-file", "node.yaml", *words)
    node = start(*CORALSEG, "ros", "--threads", 1, *ros)
    assert (peer.answer(raw(PICTURE)) == MASK).mean() > 0.97
    assert re.search(rf"{colors.plain.stem}.* on the cpu.* /camera .*/mask", node.err)
    wanted = {
        "rotate": 90,
        "opacity": 0.3,
        "smooth": False,
        "threads": 1,
        "max_fps": 20.0,
        "classes": "red,blue",
    }
    client = peer.node.create_client(GetParameters, "/coralseg/get_parameters")
    peer.until(client.service_is_ready)
    reply = client.call_async(GetParameters.Request(names=list(wanted)))
    peer.until(reply.done)
    assert list(map(parameter_value_to_python, reply.result().values)) == list(wanted.values())


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ("modle:=x", "'modle'. Did you mean 'model'"),
        ("rotate:=45", "rotate: expected 90"),
        ("ground.height_m:=1", "config"),
    ],
)
def test_a_wrong_parameter_is_refused_by_name(peer, given, named):
    assert named in error_of(*CORALSEG, "ros", "--ros-args", "-p", given, status=2)


def test_other_nodes_parameters_are_left_to_them_and_our_own_are_checked(peer, launch):
    Path("all.yaml").write_text(
        "/**:\n  ros__parameters:\n    wheel_radius: 0.1\n    pid: {gains: [1, 2]}\n"
        "    device: /dev/video0\n    rotate: true\n    crop: '0,0,0.5,1'\n"
        "driver:\n  ros__parameters: {port: 1}\n"
    )
    node = launch("--ros-args", "--params-file", "all.yaml")
    assert (peer.answer(raw(PICTURE))[:, 100:] == 255).all()
    assert "pid.gains, wheel_radius" in node.err and "/dev/video0" in node.err
    for key in ("/robot/coralseg", "/**/coralseg"):
        Path("own.yaml").write_text(f"{key}:\n  ros__parameters: {{modle: x}}\n")
        files = ("--params-file", "all.yaml", "--params-file", "own.yaml", "-r", "__ns:=/robot")
        assert "'modle'" in error_of(*CORALSEG, "ros", "--ros-args", *files, status=2)
