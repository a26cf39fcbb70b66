"""Prometheus metrics. All but the histograms are worked out when they are asked for."""

from __future__ import annotations

from typing import Any, Iterator, Mapping

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from ...core.result import Result
from ...core.seams import Metric
from ...core.stream.health import Health
from ...engine.tpu.sysfs import temperatures
from .channel import Channel
from .viewers import Viewers

_BUCKETS_S = (0.001, 0.002, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.2, 0.5, 1, 2, 5)


class Metrics:
    def __init__(self, viewers: Viewers) -> None:
        self._viewers = viewers
        self._stages: dict[Channel, Histogram] = {}
        self._registry = CollectorRegistry()
        self._registry.register(self)

    def add_camera(self, channel: Channel) -> None:
        self._stages[channel] = Histogram(
            "coralseg_stage_seconds",
            "Time in each stage.",
            ["stage"],
            buckets=_BUCKETS_S,
            registry=None,
        )

    def observe(self, channel: Channel, result: Result) -> None:
        for key, milliseconds in result.timings.items():
            self._stages[channel].labels(key[: -len("_ms")]).observe(milliseconds / 1000)

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Any]:
        """Samples get the label `camera` only where there are several."""
        families: dict[str, Any] = {}
        for channel in self._stages:
            label = {"camera": channel.name} if len(self._stages) > 1 else {}
            for family in self._of_camera(channel):
                samples = [s._replace(labels={**label, **s.labels}) for s in family.samples]
                family.samples = []
                families.setdefault(family.name, family).samples += samples
        yield from families.values()
        yield from _of_tpus(next(iter(self._stages)).stream.health)  # the cameras share them

    def _of_camera(self, channel: Channel) -> Iterator[Any]:
        health, result = channel.stream.health, channel.current()
        yield from self._stages[channel].collect()
        yield CounterMetricFamily("coralseg_frames", "Results made.", health.frames)
        yield CounterMetricFamily("coralseg_drops", "Frames dropped.", health.drops)
        yield CounterMetricFamily(
            "coralseg_camera_restarts", "Times the camera was lost.", health.camera_restarts
        )
        yield GaugeMetricFamily(
            "coralseg_result_age_seconds",
            "Age of the newest result, or time since the start.",
            channel.age_s,
        )
        yield GaugeMetricFamily(
            "coralseg_viewers", "Open pages and video streams.", self._viewers.count(channel.name)
        )
        yield GaugeMetricFamily(
            "coralseg_obscured",
            "1 while the picture shows nothing.",
            float(bool(result and result.obscured)),
        )
        in_use = {
            device: float(bool(result and result.device == device)) for device in ("edgetpu", "cpu")
        }
        yield _gauges("device", "1 for the device that results come from.", "device", in_use)
        # While blind there are no samples: zeros would look like an empty scene.
        shares = (
            {**dict.fromkeys(result.classes.names, 0.0), **result.coverages()} if result else {}
        )
        yield _gauges("coverage_ratio", "Share of the frame.", "class", shares)
        for finding in channel.stream.findings.values():
            yield from map(_family_of, finding.metrics())


def _family_of(metric: Metric) -> Any:
    kind = CounterMetricFamily if metric.is_counter else GaugeMetricFamily
    family = kind(f"coralseg_{metric.name}", metric.help, labels=metric.labels)
    for labels, value in metric.values.items():
        if value is not None:
            family.add_metric(labels, value)
    return family


def _of_tpus(health: Health) -> Iterator[Any]:
    yield CounterMetricFamily(
        "coralseg_tpu_restarts", "Times the TPU was lost.", health.tpu_restarts
    )
    labels = ["number", "tpu"]  # a lost stick's name may pass to another, so it is not enough
    up = GaugeMetricFamily("coralseg_tpu_up", "1 while it works.", labels=labels)
    frames = CounterMetricFamily("coralseg_tpu_frames", "Inferences on it.", labels=labels)
    losses = CounterMetricFamily("coralseg_tpu_losses", "Times it was lost.", labels=labels)
    for number, tpu in enumerate(health.tpus):
        for family, value in ((up, tpu.is_up), (frames, tpu.frames), (losses, tpu.restarts)):
            family.add_metric([str(number), tpu.name], float(value))
    yield from (up, frames, losses)
    yield _gauges("tpu_temperature_celsius", "PCIe TPUs only.", "tpu", temperatures())


def _gauges(name: str, description: str, label: str, values: Mapping[str, float | None]) -> Any:
    return _family_of(Metric(name, description, [label], {(k,): v for k, v in values.items()}))
