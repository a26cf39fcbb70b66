"""The node's ROS parameters, which are its flags by another name."""

from __future__ import annotations

from argparse import ArgumentTypeError
from typing import Any, Mapping

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from ..app.options import Option
from ..app.values import nearest
from ..errors import UsageError

_OF_ROS_ITSELF = ("use_sim_time", "start_type_description_service", "qos_overrides")


def given_parameters(node: Node, options: Mapping[str, Option]) -> dict[str, Any]:
    """Those of -p and --params-file, as their flags would give them. An empty one is not given."""
    values = {}
    for name, parameter in node.get_parameters_by_prefix("").items():
        if name.partition(".")[0] in _OF_ROS_ITSELF:
            continue
        if name not in options:
            is_nested = name.partition(".")[0] in ("zones", "lines", "ground")
            advice = f"Did you mean {nearest(name, options)!r}?"
            raise UsageError(
                f"The node has no parameter {name!r}. "
                + ("Put it in a YAML file, and name that with `config`." if is_nested else advice)
            )
        text = _as_text(parameter.value)
        try:
            value = options[name].parse(text) if text else None
        except ArgumentTypeError as error:
            raise UsageError(f"The parameter {name}: {error}.") from None
        if value is not None:
            values[options[name].sets] = value
    return values


def show_parameters(node: Node, options: Mapping[str, Option], values: Mapping[str, Any]) -> None:
    """What is in force, for `ros2 param`. They are read-only, since a change would do nothing."""
    for name, option in options.items():
        if node.has_parameter(name):  # as it was given, which a flag may have overridden
            node.set_descriptor(name, ParameterDescriptor(dynamic_typing=True))
            node.undeclare_parameter(name)
        value = values.get(name, option.default)
        shown = value if isinstance(value, (bool, int, float)) else _as_text(value)
        descriptor = ParameterDescriptor(description=option.help, read_only=True)
        node.declare_parameter(name, shown, descriptor, ignore_override=True)


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, (str, bool, int, float)):
        return "" if value is None else str(value)
    return ",".join(map(str, value))
