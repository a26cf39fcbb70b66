"""`coralseg models`: list the catalogue, or download from it."""

from __future__ import annotations

from ...core.command.parser import Parser
from ...errors import ModelError, UsageError
from ...model.catalogue import KnownModel, catalogue, fetch, find_file
from ...system.console import print_table


def main(argv: list[str]) -> int:
    parser = Parser("models", "List the catalogue's models, or download them for use offline.")
    parser.add_argument("action", nargs="?", choices=("list", "pull"), default="list")
    parser.add_argument(
        "names", nargs="*", default=[], metavar="NAME", help="what to pull (default: all)"
    )
    arguments = parser.parse(argv)
    for name in arguments.names:
        if name not in catalogue():
            raise UsageError(
                f"The catalogue has no model {name!r}. Use one of {', '.join(catalogue())}."
            )
    models = [catalogue()[name] for name in arguments.names or catalogue()]
    if arguments.action == "list":
        print_table(
            [("NAME", "FILES", "DESCRIPTION")]
            + [(m.name, _presence(m), m.description) for m in models]
        )
        return 0
    for model in models:
        for file in model.files:
            print(fetch(model, file))
    return 0


def _presence(model: KnownModel) -> str:
    try:
        found = [bool(find_file(file)) for file in model.files]
    except ModelError:
        return "wrong checksum"
    return (
        "built in"
        if not model.url
        else "here"
        if all(found)
        else "one of two"
        if any(found)
        else "not downloaded"
    )
