"""What the node reads, and what it says when it cannot."""

import time

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import ReliabilityPolicy, qos_profile_sensor_data
from ros_support import MASK, PICTURE, as_time, compressed, raw
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image
from support import stripes


def test_every_encoding_gives_the_mask_with_the_inputs_header(peer, launch):
    node = launch()
    for encoding, conversion in {
        "rgb8": None,
        "bgr8": cv2.COLOR_RGB2BGR,
        "rgba8": cv2.COLOR_RGB2RGBA,
        "bgra8": cv2.COLOR_RGB2BGRA,
        "yuv422_yuy2": cv2.COLOR_RGB2YUV_YUY2,
        "yuyv": cv2.COLOR_RGB2YUV_YUY2,
        "yuv422": cv2.COLOR_RGB2YUV_UYVY,
    }.items():
        pixels = PICTURE if conversion is None else cv2.cvtColor(PICTURE, conversion)
        for padding in (0, 5):
            assert (peer.answer(raw(pixels, encoding, padding)) == MASK).mean() > 0.97, encoding
    assert peer.answer(raw(PICTURE[..., 0], "mono8", 3)).shape == MASK.shape
    peer.until_status(DiagnosticStatus.OK, "running", raw(PICTURE))
    node.stop(2)


def test_the_encodings_of_raspberry_pi_and_industrial_cameras(peer, launch):
    launch()
    height, width = MASK.shape
    planes = cv2.cvtColor(PICTURE, cv2.COLOR_RGB2YUV_I420).ravel()
    y, u, v = np.split(planes, [height * width, height * width * 5 // 4])
    messages = [raw(PICTURE[..., ::-1], "8UC3")]
    for encoding, pair in {"nv12": (u, v), "nv21": (v, u)}.items():
        messages.append(raw(np.r_[y, np.c_[pair].ravel()].reshape(-1, width), encoding, 64))
        messages[-1].height = height
    for pattern in ("rggb", "bggr", "gbrg", "grbg"):
        colours = np.reshape(["rgb".index(letter) for letter in pattern], (2, 2))
        mosaic = np.tile(colours, (height // 2, width // 2))[..., None]
        messages.append(raw(np.take_along_axis(PICTURE, mosaic, 2), f"bayer_{pattern}8"))
    # usb_cam's raw_mjpeg: a JPEG at the start of a buffer that is labelled as YUV.
    jpeg = cv2.imencode(".jpg", PICTURE[..., ::-1])[1].ravel()
    buffer = np.pad(jpeg, (0, 2 * MASK.size - jpeg.size))
    messages.append(raw(buffer.reshape(height, width, 2), "yuv422"))
    for message in messages:
        assert (peer.answer(message) == MASK).mean() > 0.95, message.encoding


def test_full_size_frames_of_a_reliable_camera_arrive_and_a_best_effort_one_may_follow(
    peer, launch
):
    best_effort = peer.publishers[Image]
    peer.node.destroy_publisher(best_effort)
    camera = peer.publishers[Image] = peer.node.create_publisher(Image, "camera", 1)
    launch()
    peer.listen("mask", Image, 1)

    def reliabilities():
        return [
            s.qos_profile.reliability for s in peer.node.get_subscriptions_info_by_topic("camera")
        ]

    peer.until(lambda: reliabilities() == [ReliabilityPolicy.RELIABLE])
    message = raw(stripes(720, 1280)[0])
    peer.answer(message)
    for stamp in range(100, 110):  # each is sent only once
        message.header.stamp.sec = stamp
        camera.publish(message)
        peer.until(lambda: peer.heard["mask"][-1].header == message.header)
    peer.node.destroy_publisher(camera)
    peer.publishers[Image] = peer.node.create_publisher(Image, "camera", qos_profile_sensor_data)
    assert (peer.answer(raw(PICTURE)) == MASK).mean() > 0.97


def test_silence_is_explained_and_a_raw_topics_problem_comes_first(peer, launch):
    node = launch("--ros-args", "-r", "__ns:=/elsewhere")
    peer.until_status(DiagnosticStatus.ERROR, "nothing publishes it. Images are on /camera.")
    node.stop()
    launch()
    peer.until_status(DiagnosticStatus.ERROR, "No image has come yet, although /camera")
    empty = CompressedImage(format="nv21; jpeg compressed")
    for _ in range(2):
        peer.until_status(DiagnosticStatus.ERROR, "16UC1", raw(PICTURE[..., :2], "16UC1"), empty)
    peer.until_status(DiagnosticStatus.OK, "running", raw(PICTURE), empty)
    peer.until_status(DiagnosticStatus.ERROR, "have stopped")


def test_compressed_images_serve_while_there_are_no_raw_ones(peer, launch):
    launch()
    for message in (
        compressed(PICTURE[..., ::-1], ".jpg", "jpeg"),
        compressed(PICTURE[..., ::-1], ".png", "rgb8; png compressed bgr8"),
        compressed(PICTURE, ".jpg", "rgb8; jpeg compressed rgb8"),
    ):
        assert (peer.answer(message) == MASK).mean() > 0.97
    listeners = peer.publishers[CompressedImage].get_subscription_count
    peer.until(lambda: listeners() == 0, raw(PICTURE))
    peer.until(lambda: listeners() == 1)


def test_what_cannot_be_read_is_reported_once_and_the_node_goes_on(peer, launch):
    node, short = launch(), raw(PICTURE)
    short.height += 1
    for message, cause in [
        (raw(PICTURE[..., :2], "16UC1"), "16UC1"),
        (short, "do not agree"),
        (CompressedImage(format="h264", data=b"abc"), "h264"),
        (CompressedImage(format="broken", data=b"\x89PNG and no more"), "broken"),
    ]:
        peer.until_status(DiagnosticStatus.ERROR, cause, message)
        peer.until_status(DiagnosticStatus.ERROR, cause, message)
        assert node.err.count(cause) == 1
    assert not peer.heard["mask"] and peer.answer(raw(PICTURE)).any()
    node.stop()


def test_a_repeated_picture_is_frozen_unless_a_slow_simulator_sends_it(peer, launch):
    launch("--ros-args", "-r", "__node:=real")
    launch("--ros-args", "-r", "__node:=simulated", "-p", "use_sim_time:=true")
    ticks, began = peer.node.create_publisher(Clock, "/clock", 1), time.monotonic()

    def simulated_time():
        seconds = 1 + (time.monotonic() - began) / 4
        ticks.publish(Clock(clock=as_time(seconds)))
        return seconds

    def messages(name):
        statuses = (report.status[0] for report in peer.heard["diagnostics"])
        return [status.message for status in statuses if status.name.startswith(name)]

    peer.clock = simulated_time
    peer.until(lambda: messages("simulated").count("running") > 12, raw(PICTURE))
    assert "stamps" in messages("real")[-1]
    peer.clock = None
    peer.until_status(DiagnosticStatus.ERROR, "frozen", raw(PICTURE))
