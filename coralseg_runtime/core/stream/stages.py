"""What follows the model in a stream: a look at whether the camera sees, then features' stages."""

from __future__ import annotations

from typing import Callable

from ...frames.frame import Size
from ...imaging.obscured import LEAST_HW, Sight, sight_of
from ...imaging.trail import Trail
from ...model.description import Description
from ..result import Event, Result
from ..seams import Finding, Stage, features
from ..settings import Settings


class Stages:
    def __init__(self, settings: Settings, model: Description) -> None:
        """Raises UsageError unless the settings suit the model."""
        self.model = model
        self._stages: dict[str, Stage] = {}  # replaced whole, so it is read without a lock
        self._trail = Trail()
        self._size_hw: Size | None = None  # of the last frame
        self.prepare(settings)()

    def prepare(self, settings: Settings) -> Callable[[], None]:
        """Checks them and changes nothing. Gives the commit, which cannot fail."""
        for key in ("classes", "blur"):
            with settings.citing(key):
                if getattr(settings, key):
                    self.model.classes.ids_of(getattr(settings, key))
        offered = {
            name: self._stages.get(name) or feature.stage(settings, self.model)
            for name, feature in features().items()
        }
        stages = {name: stage for name, stage in offered.items() if stage}
        commits = [stage.prepare(settings, self._size_hw) for stage in stages.values()]

        def commit() -> None:
            for each in commits:
                each()
            self.settings, self._stages = settings, stages

        return commit

    def finish(self, result: Result, at_s: float, age_s: float, doubt: str | None = None) -> None:
        """For one result at a time, in order. `doubt` says why the source cannot be trusted."""
        frame, self._size_hw = result.frame, result.frame.size_hw
        sight = sight_of(frame.at_least(LEAST_HW), is_turned=frame.rotate in (90, 270))
        result.judged = sight = Sight.blind(doubt) if doubt and not sight.blindness else sight
        result.camera = self.settings.name
        result.problems = (sight.blindness,) if sight.blindness else ()
        for name, stage in self._stages.items():
            finding = stage.update(result, at_s, age_s)
            if finding:
                result.findings[name] = finding
                result.events += finding.events
                result.problems += finding.problems
        if not frame.path:  # still pictures have nothing to do with each other
            result.trail = self._trail.before(result.prediction, frame.size_hw, at_s)

    def publish(self, result: Result, age_s: float) -> None:
        for stage in self._stages.values():
            result.events = stage.publish(result, age_s) + result.events

    def as_of(self, age_s: float) -> dict[str, Finding]:
        findings = {name: stage.as_of(age_s) for name, stage in self._stages.items()}
        return {name: finding for name, finding in findings.items() if finding}

    def lapses(self, age_s: float) -> tuple[Event, ...]:
        return tuple(event for stage in self._stages.values() for event in stage.lapses(age_s))

    def next_lapse_s(self, age_s: float) -> float | None:
        left_s = (stage.next_lapse_s(age_s) for stage in self._stages.values())
        return min((each for each in left_s if each is not None), default=None)
