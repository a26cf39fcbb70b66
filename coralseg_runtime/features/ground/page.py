"""The ground's part of the page: it works out the pitch from one measured spot on the floor."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Sequence

from aiohttp import web

from ...core.seams import PagePart
from ...core.stream.base import StreamCore
from ...errors import UsageError
from ...frames.frame import Frame
from .ground import GivenGround, Ground

_PITCHES_DEG = -89.0, 90.0
_FINEST_DEG = 1e-4


class GroundPart(PagePart):
    folder = Path(__file__).parent / "static"
    frame_of: Callable[[StreamCore], Frame | None]  # the preview gives it

    def __init__(self, streams: Sequence[StreamCore]) -> None:
        self._streams = {stream.name: stream for stream in streams}

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/pitch.json", self._pitch)]

    def layout(self, stream: StreamCore) -> dict[str, Any]:
        given = stream.stages.settings.ground
        if given is None:
            return {"ground": None}
        keys = given.keywords if isinstance(given, GivenGround) else vars(given)
        return {"ground": {key: float(keys[key]) for key in ("height_m", "pitch_deg")}}

    async def _pitch(self, request: web.Request) -> web.Response:
        try:
            stream = self._streams[request.query["camera"]]
            x, y, distance_m = (float(request.query[key]) for key in ("x", "y", "distance_m"))
        except (KeyError, ValueError):
            raise web.HTTPBadRequest(
                text="Give camera, x and y as shares, and distance_m."
            ) from None
        given, frame = stream.stages.settings.ground, self.frame_of(stream)
        if given is None or frame is None:
            raise web.HTTPConflict(text="This needs a camera that has a ground, and its picture.")
        try:
            ground = Ground(**given.keywords) if isinstance(given, GivenGround) else given
            return web.json_response({"pitch_deg": pitch_for(ground, frame, (x, y), distance_m)})
        except UsageError as error:
            raise web.HTTPConflict(text=str(error)) from None


def pitch_for(ground: Ground, frame: Frame, spot: tuple[float, float], distance_m: float) -> float:
    """With which this spot, in shares, lies ahead and that far from the floor below the lens."""
    pixel = spot[0] * frame.size_hw[1] - 0.5, spot[1] * frame.size_hw[0] - 0.5

    def metres(pitch_deg: float) -> Any:
        return replace(ground, pitch_deg=pitch_deg).to_metres(pixel, frame)

    # As the camera tilts down, the spot comes from over the horizon (NaN) to under the lens.
    low, high = _PITCHES_DEG
    while high - low > _FINEST_DEG:
        middle = (low + high) / 2
        ahead, left = metres(middle)
        is_too_near = ahead < 0 or math.hypot(ahead, left) < distance_m
        low, high = (low, middle) if is_too_near else (middle, high)
    if not math.isclose(math.hypot(*metres(high)), distance_m, rel_tol=0.01):
        raise UsageError(
            f"No pitch puts this spot {distance_m:g} m away. Check the distance and the lens's "
            "height, or tap nearer the middle."
        )
    return round(high, 2)
