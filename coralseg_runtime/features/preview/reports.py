"""What the routes say of a camera, as JSON."""

from __future__ import annotations

from typing import Any

from ...core.result import Result
from .channel import Channel

_LEAST_SHARE_IN_LEGEND = 0.0005


def result_report(channel: Channel) -> dict[str, Any]:
    health, result = channel.stream.health, channel.current()
    report: dict[str, Any] = {
        "state": channel.state,
        "problem": health.problem,
        "fps": round(health.fps, 1),
        "opacity": channel.style.opacity,
    }
    if result:
        colors = {name: found[0] for name, found in _colors(channel, result, "mask").items()}
        report.update(result.to_dict(), colors=colors)
        report.update(latency_ms=round(channel.latency_ms, 2), age_s=round(result.age_s, 3))
    return report


def camera_report(channel: Channel) -> dict[str, Any]:
    """As of now. Zones are a list, since JavaScript reorders keys that look like numbers."""
    health = channel.stream.health
    return {
        "name": channel.name,
        "state": channel.state,
        "problem": health.problem,
        "fps": round(health.fps, 1),
        "zones": [{"name": name, **zone.to_dict()} for name, zone in channel.stream.zones.items()],
        "lines": [{"name": name, **counts} for name, counts in channel.stream.lines.items()],
    }


def picture_report(channel: Channel, result: Result, view_name: str) -> dict[str, Any]:
    """What the page shows beside a picture."""
    colors = _colors(channel, result, view_name)
    return {
        "device": result.device,
        "obscured": result.obscured,
        "latency_ms": round(channel.latency_ms, 2),
        "legend": [
            {"name": name, "share": round(share, 4), "colors": colors.get(name, [])}
            for name, share in result.coverages().items()
            if share >= _LEAST_SHARE_IN_LEGEND
        ],
        "age_s": round(result.age_s, 3),
    }


def _colors(channel: Channel, result: Result, view_name: str) -> dict[str, list[str]]:
    """Each name's colours in the picture, the commonest first: classes may share a name."""
    classes, colored = result.classes, channel.colored_ids(result, view_name)
    colors: dict[str, list[str]] = {}
    for class_id, _ in result.shares():
        if class_id in colored:
            color = "#" + classes.palette[class_id].tobytes().hex()
            colors.setdefault(classes.name_of(class_id), []).append(color)
    return colors
