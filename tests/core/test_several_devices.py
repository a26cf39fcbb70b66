"""Several TPUs under one stream, and several streams on one TPU."""

import json
import re
import threading
import urllib.request

import numpy as np
import pytest
from support import (
    CORALSEG,
    RUN,
    call,
    devices_opened,
    error_of,
    records,
    save_video,
    scene,
    wait_for,
)

from coralseg_runtime import Feed, Segmenter, UsageError
from coralseg_runtime.engine.leases import Leases, Requester
from coralseg_runtime.engine.tpu.runner import TpuRunner


def are_up(stream):
    return [tpu.is_up for tpu in sorted(stream.health.tpus, key=lambda tpu: tpu.name)]


@pytest.mark.parametrize("tpus", [3, "all"])
def test_a_video_is_spread_over_the_tpus_and_stays_in_order(rig, colors, tpus):
    rig.set("tpu_count", 3)
    rig.set("tpu_ms", 20)
    video = save_video("v.avi", [scene(n % 3) for n in range(90)])
    with Segmenter(colors.compiled, tpus=tpus) as segmenter, segmenter.stream(video) as stream:
        found = [(r.frame.sequence, r.mask[-1, -1], r.device) for r in stream]
        shares = {tpu.name: tpu.frames for tpu in stream.health.tpus}
    assert found == [(n, n % 3, "edgetpu") for n in range(90)]
    assert sorted(shares) == ["usb:0", "usb:1", "usb:2"] and min(shares.values()) > 0


def test_one_tpu_is_the_default(rig, colors):
    rig.set("tpu_count", 2)
    call(*RUN, "--model", colors.compiled, "--demo", "--frames", 5, "--jsonl", "-")
    assert devices_opened(rig) == [0]


def test_the_cpu_is_used_only_when_every_tpu_is_gone_and_each_rejoins(rig, colors):
    rig.set("tpu_count", 2)
    rig.set("tpu_ms", 50)
    with Segmenter(colors.compiled, tpus=2) as segmenter, segmenter.stream("demo") as stream:

        def read_until(state):
            devices = set()
            wait_for(lambda: devices.add(next(stream).device) or are_up(stream) == state)
            return devices | {next(stream).device for _ in range(5)}

        rig.set("tpu_0_absent")
        assert read_until([False, True]) == {"edgetpu"}
        assert stream.health.problem and stream.health.state == "running"
        rig.set("tpu_1_absent")
        assert "cpu" in read_until([False, False])
        rig.clear("tpu_0_absent")
        rig.clear("tpu_1_absent")
        read_until([True, True])
        before = [tpu.frames for tpu in stream.health.tpus]
        wait_for(lambda: all(t.frames > n for t, n in zip(stream.health.tpus, before)))
        assert (next(stream).device, stream.health.problem) == ("edgetpu", None)


def test_a_video_loses_no_frame_with_a_tpu(rig, colors):
    rig.set("tpu_count", 2)
    video, found = save_video("v.avi", [scene(n % 3) for n in range(60)]), []
    with Segmenter(colors.compiled, tpus=2) as segmenter:
        for result in segmenter.stream(video):
            found.append((result.mask[-1, -1], result.device))
            if len(found) == 10:
                rig.set("tpu_0_absent")
    assert found == [(n % 3, "edgetpu") for n in range(60)]


def test_fewer_tpus_than_asked_for_are_used_and_said(rig, colors):
    done = call(
        *RUN, "--model", colors.compiled, "--tpus", 2, "--demo", "--frames", 3, "--jsonl", "-"
    )
    assert "Using 1 of 2" in done.stderr
    assert {record["device"] for record in records(done.stdout)} == {"edgetpu"}


@pytest.mark.parametrize("tpus", [0, -1, 1.5, "two", True, None])
def test_a_wrong_number_of_tpus(tpus):
    with pytest.raises(UsageError, match="tpus"):
        Segmenter(tpus=tpus)
    assert "--tpus" in error_of(*RUN, "--demo", f"--tpus={tpus}", status=2)


def test_metrics_and_doctor_show_each_tpu(rig, colors):
    rig.set("tpu_count", 2)
    report = call(*CORALSEG, "doctor", "--json").stdout
    assert "usb:0" in report and "usb:1" in report and json.loads(report)
    with Segmenter(colors.compiled, tpus="all") as segmenter, segmenter.stream("demo") as stream:
        url = stream.serve(0).url
        text = urllib.request.urlopen(url + "metrics").read().decode()
    up = re.findall(r'coralseg_tpu_up{.*tpu="(.*)"} 1', text)
    assert sorted(up) == ["usb:0", "usb:1"]


def test_turns_go_round_however_many_threads_each_asks_with():
    leases, runners, order = Leases(), [object()], []
    greedy, modest, holder = (Requester(may_queue=False, patience_s=0) for _ in range(3))

    def ask(requester):
        with leases.lease(requester, lambda: runners):
            order.append(requester)

    threads = [threading.Thread(target=ask, args=(r,)) for r in [greedy] * 3 + [modest] * 2]
    with leases.lease(holder, lambda: runners):
        for count, thread in enumerate(threads, 2):
            thread.start()
            wait_for(lambda count=count: len(leases._slots) == count)
    for thread in threads:
        thread.join()
    assert order == [greedy, modest, greedy, modest, greedy]


@pytest.fixture
def gate(monkeypatch):
    """Holds each frame on the TPU, by its class, until that class's event is set."""
    reached, opened, run = [], [threading.Event() for _ in range(3)], TpuRunner.run

    def held(self, inputs, place):
        class_id = int(np.argmax(inputs.reshape(-1, 3)[0]))
        reached.append(class_id)
        opened[class_id].wait(30)
        return run(self, inputs, place)

    monkeypatch.setattr(TpuRunner, "run", held)
    yield reached, opened
    for event in opened:
        event.set()


def test_a_stream_takes_its_frame_only_when_its_turn_comes(rig, colors, gate):
    (reached, opened), first, second = gate, Feed(), Feed()
    with Segmenter(colors.compiled) as segmenter:
        _, waiting = segmenter.stream(first), segmenter.stream(second)
        first.push(scene(0))
        wait_for(lambda: reached)
        second.push(scene(1))
        wait_for(lambda: len(segmenter._pipeline.engine._leases._slots) > 1)
        second.push(scene(2))
        wait_for(lambda: waiting.health.drops == 1)
        for event in opened:
            event.set()
        assert waiting.latest(max_age_s=60, timeout_s=30).mask[-1, -1] == 2
    assert reached == [0, 2]


def test_a_result_that_was_overtaken_is_never_handed_over(rig, colors, gate):
    rig.set("tpu_count", 2)
    (reached, opened), feed = gate, Feed()
    with Segmenter(colors.compiled, tpus=2) as segmenter, segmenter.stream(feed) as stream:
        feed.push(scene(0))
        wait_for(lambda: reached)
        feed.push(scene(1))
        opened[1].set()
        assert stream.poll(30).mask[-1, -1] == 1
        opened[0].set()
        wait_for(lambda: stream.health.drops == 1 or stream.health.frames > 1)
        assert stream.latest(max_age_s=60).mask[-1, -1] == 1
