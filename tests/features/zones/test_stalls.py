"""A stall never counts towards a zone's hold_s, and a steadily slow stream still clears."""

import time

import pytest
from support import scene

from coralseg_runtime import Feed, Zone

RED, EMPTY = scene(0), scene(1)
FAST = [0.1] * 8


def watch(segmenter, seen, missed, **numbers):
    """The results of the looks that miss. Each number is the gap before a look, in seconds."""
    feed, at_s, results = Feed(), time.monotonic() - 60, []
    with segmenter.stream(feed, zones=[Zone("z", "red", **numbers)]) as stream:
        for picture, gap_s in [*((RED, s) for s in seen), *((EMPTY, s) for s in missed)]:
            at_s += gap_s
            feed.push(picture, captured_at=at_s)
            results.append(stream.poll(30))
    return results[len(seen) :]


@pytest.mark.parametrize(
    ("seen", "missed", "expected"),
    [
        (FAST, [0.1, 1.5], "oo"),
        (FAST, [0.1, 1.5, 1.9, 1.2], "oooo"),
        (FAST, [0.1, 0.1, 0.8, *[0.1] * 9], "oooooooooooc"),
        ([0.6] * 4, [0.6, 1.1, 0.6, 0.6], "oooc"),
        ([1.5] * 8 + [0.1] * 4, [0.1, 1.5], "oo"),
        ([], [0, 1.5], "uu"),
        ([1.5] * 4, [1.5, 1.5], "oc"),
        ([], [0, 1.5, 1.5], "uuc"),
        (FAST, [1.5] * 5, "ooooc"),
        (FAST, [0.02, 0.02, 0.02, 0.2] * 4 + [0.02], "o" * 15 + "cc"),
    ],
    ids=[
        "one stall",
        "three stalls",
        "a stall shorter than the hold",
        "a slow stream's stall",
        "once slow",
        "at the start",
        "slow",
        "slow from the start",
        "turns slow",
        "bursts",
    ],
)
def test_only_watched_time_counts(segmenter, seen, missed, expected):
    results = watch(segmenter, seen, missed)
    assert "".join(result.zones["z"].state[0] for result in results) == expected


def test_nobody_departs_in_a_stall(segmenter):
    results = watch(segmenter, FAST, [0.1, 1.5, *[0.1] * 10])
    kinds = [[event.kind for event in result.events] for result in results]
    assert [step for step, own in enumerate(kinds) if "departed" in own] == [11]
