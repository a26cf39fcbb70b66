"""What the routes say of a camera, as JSON."""

from __future__ import annotations

from typing import Any

from ...results.segmentation import Segmentation
from .feed import Feed

_LEAST_SHARE_IN_LEGEND = 0.0005


def result_report(feed: Feed) -> dict[str, Any]:
    health, result = feed.stream.health, feed.current()
    report: dict[str, Any] = {
        "state": feed.state,
        "problem": health.problem,
        "fps": round(health.fps, 1),
        "opacity": feed.style.opacity,
    }
    if result:
        colors = {name: found[0] for name, found in _colors(feed, result, "mask").items()}
        report.update(result.to_dict(), colors=colors)
        report.update(latency_ms=round(feed.latency_ms, 2), age_s=round(result.age_s, 3))
    return report


def camera_report(feed: Feed) -> dict[str, Any]:
    """As of now. Zones are a list, since JavaScript reorders keys that look like numbers."""
    health = feed.stream.health
    return {
        "name": feed.name,
        "state": feed.state,
        "problem": health.problem,
        "fps": round(health.fps, 1),
        "zones": [{"name": name, **zone.to_dict()} for name, zone in feed.stream.zones.items()],
    }


def picture_report(feed: Feed, result: Segmentation, view_name: str) -> dict[str, Any]:
    """What the page shows beside a picture."""
    colors = _colors(feed, result, view_name)
    return {
        "device": result.device,
        "obscured": result.obscured,
        "latency_ms": round(feed.latency_ms, 2),
        "legend": [
            {"name": name, "share": round(share, 4), "colors": colors.get(name, [])}
            for name, share in sorted(result.coverages().items(), key=lambda pair: -pair[1])
            if share >= _LEAST_SHARE_IN_LEGEND
        ],
        "age_s": round(result.age_s, 3),
    }


def _colors(feed: Feed, result: Segmentation, view_name: str) -> dict[str, list[str]]:
    """Each name's colours in the picture, the commonest first: classes may share a name."""
    classes, colored = result._classes, feed.colored_ids(result, view_name)
    colors: dict[str, list[str]] = {}
    for class_id, _ in result._shares():
        if class_id in colored:
            color = "#" + classes.palette[class_id].tobytes().hex()
            colors.setdefault(classes.name_of(class_id), []).append(color)
    return colors
