"""Threads, Segmenters, signals and forks around one TPU's process."""

import gc
import os
import signal
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import devices_opened, plain, run_script, wait_for

from coralseg_runtime import DeviceError, Segmenter, UsageError

PRELUDE = """
import multiprocessing, os, signal, threading, time
from support import plain
from coralseg_runtime import Segmenter, UsageError
MODEL = sys.argv[1]
"""


def test_a_segmenter_made_after_a_fork_is_independent(rig, colors):
    rig.set("tpu_count", 2)
    code = """
def begin():
    global own
    own = Segmenter(MODEL, threads=1)
def work(n):
    return int(own.segment(plain(n % 3)).mask[0, 0]), own.device
with Segmenter(MODEL) as parent, multiprocessing.get_context("fork").Pool(2, begin) as pool:
    found = pool.map_async(work, range(60), 1)
    assert all(parent.segment(plain(n % 3)).mask[0, 0] == n % 3 for n in range(60))
    assert [class_id for class_id, _ in found.get(40)] == [n % 3 for n in range(60)]
"""
    run_script(PRELUDE + code, colors.compiled)
    assert devices_opened(rig) == [0, 1] and not rig.events("refused")


def test_an_inherited_tpu_is_refused_and_left_alone(rig, colors):
    code = """
parent = Segmenter(MODEL, device="edgetpu")
stream = parent.stream("demo")
if not os.fork():
    for use in (lambda: parent.segment(plain(0)), lambda: parent.stream("demo"), stream.latest):
        try:
            use()
        except UsageError as error:
            print("fork" in str(error))
    stream.close()
    sys.exit()  # in the ordinary way, with the handlers that run at exit
os.wait()
print(parent.segment(plain(2)).mask[0, 0], stream.latest(timeout_s=20).device)
"""
    assert run_script(PRELUDE + code, colors.compiled).split() == [*["True"] * 3, "2", "edgetpu"]
    assert devices_opened(rig) == [0]


def test_an_inherited_cpu_segmenter_goes_on_working():
    code = """
parent = Segmenter(threads=2)
parent.segment(plain(0))
def work(n):
    return parent.segment(plain(n)).device
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map_async(work, range(2)).get(30))
"""
    assert run_script(PRELUDE + code, "") == "cpu cpu\n"


def test_closing_one_segmenter_under_its_threads_spares_the_other(rig, colors):
    rig.set("tpu_ms", 10)

    def until_closed(segmenter, results):
        with pytest.raises(UsageError, match="closed"):
            while True:
                results.append(segmenter.segment(plain(0)))

    with Segmenter(colors.compiled, device="edgetpu") as kept, ThreadPoolExecutor(4) as pool:
        for _ in range(5):
            closing, results = Segmenter(colors.compiled, device="edgetpu"), []
            callers = [pool.submit(until_closed, closing, results) for _ in range(4)]
            wait_for(lambda results=results: len(results) > 3)
            closing.close()
            for caller in callers:
                caller.result()
            assert kept.segment(plain(1)).mask[0, 0] == 1
    assert devices_opened(rig) == [0]


def test_closing_from_a_signal_handler(rig, colors):
    rig.set("tpu_ms", 20)
    code = """
kept = Segmenter(MODEL, device="edgetpu")
for n in range(8):
    closing = Segmenter(MODEL, device="edgetpu")
    stream = closing.stream("demo")
    signal.signal(signal.SIGALRM, lambda *_: closing.close())
    signal.setitimer(signal.ITIMER_REAL, 0.05 + n / 300)
    try:
        while True:
            closing.segment(plain(0))
    except UsageError:
        print(kept.segment(plain(1)).mask[0, 0], end="")
"""
    assert run_script(PRELUDE + code, colors.compiled) == "1" * 8
    assert devices_opened(rig) == [0]


def test_an_interrupted_call_disturbs_no_other(rig, colors):
    rig.set("tpu_ms", 15)
    code = """
def interrupt(*_):
    raise KeyboardInterrupt
def work(n):
    while not done.is_set():
        right.append(segmenter.segment(plain(n)).mask[0, 0] == n)
    right.append("ended")
segmenter, done, right = Segmenter(MODEL, device="edgetpu"), threading.Event(), []
threads = [threading.Thread(target=work, args=(n,), daemon=True) for n in (1, 2)]
[thread.start() for thread in threads]
signal.signal(signal.SIGALRM, interrupt)
for n in range(40):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.003 + n / 700)
        while True:
            right.append(segmenter.segment(plain(0)).mask[0, 0] == 0)
    except KeyboardInterrupt:
        pass
done.set()
[thread.join() for thread in threads]
print(all(right), right.count("ended"))
"""
    assert run_script(PRELUDE + code, colors.compiled) == "True 2\n"
    assert devices_opened(rig) == [0]


def test_two_names_for_one_tpu_opened_at_once(rig, colors):
    rig.set("tpu_open_ms", 300)
    with ThreadPoolExecutor(3) as pool:
        names = ("edgetpu", "usb:0", ":0")
        for segmenter in list(
            pool.map(lambda name: Segmenter(colors.compiled, device=name), names)
        ):
            assert segmenter.segment(plain(2)).mask[0, 0] == 2
            segmenter.close()
    assert devices_opened(rig) == [0]


def test_a_closed_segmenters_model_leaves_the_shared_process(rig, colors):
    def models_held():
        maps = Path(f"/proc/{rig.events('opened')[0][1]}/maps").read_text()
        return sum("rw-s" in line and "(deleted)" in line for line in maps.splitlines())

    with Segmenter(colors.compiled, device="edgetpu"):
        with Segmenter(colors.compiled, device="edgetpu"):
            assert models_held() == 2
        wait_for(lambda: models_held() == 1)


@pytest.mark.parametrize(
    ("number", "cause"), [(signal.SIGKILL, "memory"), (signal.SIGFPE, "report")]
)
def test_the_cable_is_blamed_only_for_the_devices_faults(rig, colors, number, cause):
    rig.set("tpu_ms", 1000)
    with Segmenter(colors.compiled, device="edgetpu") as segmenter:
        threading.Timer(0.3, os.kill, (rig.events("opened")[0][1], number)).start()
        with pytest.raises(DeviceError, match=cause) as caught:
            segmenter.segment(plain(0))
    assert "cable" not in str(caught.value)


def test_an_interrupt_at_any_step_leaves_no_lock_or_place_taken(rig, colors):
    code = """
import itertools
from coralseg_runtime import Feed
from support import interrupt_at
segmenter, feed, picture = Segmenter(MODEL, device="edgetpu"), Feed(), plain(0)
stream = segmenter.stream(feed)  # which needs every place to be free
segmenter.segment(picture)
for step in itertools.count():
    try:
        interrupt_at(step)
        segmenter.segment(picture)
        sys.setprofile(None)
        break
    except KeyboardInterrupt:
        feed.push(plain(1))
    if not stream.poll(20):
        break
print(step > 50, stream.health.frames == step, flush=True)
os._exit(0)
"""
    assert run_script(PRELUDE + code, colors.compiled) == "True True\n"


@pytest.mark.parametrize("ending", ["pass", "parent.segment(plain(0)); parent.close()"])
def test_a_fork_frees_no_interpreter_of_its_parents(ending):
    """Their threads stay behind, and to free one is to wait for them."""
    code = f"""
parent = Segmenter(threads=2)
parent.segment(plain(0))
if not os.fork():
    signal.alarm(30)
    {ending}
    sys.exit()
print(os.wait()[1])
"""
    assert run_script(PRELUDE + code, "") == "0\n"


def test_a_closed_segmenter_is_freed_without_the_garbage_collector(rig, colors):
    gc.disable()
    try:
        with Segmenter(colors.compiled) as segmenter:
            segmenter.segment(plain(0))
            engine = weakref.ref(segmenter._pipeline.engine)
        del segmenter
        wait_for(lambda: not engine(), 10)
    finally:
        gc.enable()


def test_the_longest_invoke_timeout_works_with_several_callers(rig, colors):
    rig.set("tpu_ms", 600)  # so that the first invoke, with its longer deadline, is seen waiting
    segmenter = Segmenter(colors.compiled, device="edgetpu", invoke_timeout_s=999_999)
    with segmenter, ThreadPoolExecutor(2) as pool:
        results = list(pool.map(segmenter.segment, [plain(1), plain(2)]))
    assert [result.mask[0, 0] for result in results] == [1, 2]
