"""The node's ROS parameters, which are its flags by another name."""

from __future__ import annotations

import contextlib
import logging
import re
from argparse import ArgumentTypeError
from pathlib import Path
from typing import Any, Iterator, Mapping

import yaml
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from ...core.settings import Option
from ...engine.options import tpu_name
from ...errors import UsageError
from ...system.values import nearest

log = logging.getLogger("coralseg")

_OF_ROS_ITSELF = ("use_sim_time", "start_type_description_service", "qos_overrides")


def given_parameters(
    node: Node, options: Mapping[str, Option], ros_arguments: list[str]
) -> dict[str, Any]:
    """Those of -p and --params-file, as their flags would give them. An empty one is not given."""
    values, own, ignored = {}, set(_own_names(node.get_name(), ros_arguments)), []
    for name, parameter in node.get_parameters_by_prefix("").items():
        if name.partition(".")[0] in _OF_ROS_ITSELF:
            continue
        try:
            value = _parsed(name, parameter.value, options)
        except UsageError as error:
            if name in own:
                raise
            if name in options:
                log.warning("%s It is under a wildcard, so it is left to other nodes.", error)
            else:
                ignored.append(name)
            continue
        if value is not None:
            values[options[name].sets] = value
    if ignored:
        log.warning(
            "The node leaves these parameters to other nodes: %s.", ", ".join(sorted(ignored))
        )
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


def _parsed(name: str, value: Any, options: Mapping[str, Option]) -> Any:
    if name not in options:
        is_nested = name.partition(".")[0] in ("zones", "lines", "ground")
        advice = f"Did you mean {nearest(name, options)!r}?"
        raise UsageError(
            f"The node has no parameter {name!r}. "
            + ("Put it in a YAML file, and name that with `config`." if is_nested else advice)
        )
    text = _as_text(value)
    if text and name == "device":  # a driver's is a path
        tpu_name(text)
    try:
        return options[name].parse(text) if text else None
    except ArgumentTypeError as error:
        raise UsageError(f"The parameter {name}: {error}.") from None


def _own_names(node_name: str, ros_arguments: list[str]) -> Iterator[str]:
    """Those that were typed, or filed under this node's name. rclpy mixes them with `/**:`'s."""
    for flag, word in zip(ros_arguments, ros_arguments[1:]):
        if flag in ("-p", "--param"):
            target, _, name = word.partition(":=")[0].rpartition(":")
            if target in ("", node_name):
                yield name
        elif flag == "--params-file":
            with contextlib.suppress(OSError, yaml.YAMLError):  # ROS has accepted it
                tree = yaml.load(Path(word).read_bytes(), yaml.BaseLoader)
                for path in _paths(tree):
                    target, _, name = path.partition(".ros__parameters.")
                    if re.split("[./]", target)[-1] == node_name:
                        yield name


def _paths(tree: Any) -> list[str]:
    """To each value of nested mappings, as their keys with dots between."""
    branches = tree.items() if isinstance(tree, dict) else ()
    return [key + rest for key, sub in branches for rest in [f".{p}" for p in _paths(sub)] or [""]]


def _as_text(value: Any) -> str:
    if isinstance(value, (str, bool, int, float)):
        return str(value)
    return ",".join(map(str, value or ()))
