"""The types of target. Each is imported only when a bundle uses it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name

from gates.targets.definitions import TargetDefinition, TargetKind
from gates.targets.protocol import Launch, Target
from gates.targets.rules import RuledTarget

# Each takes (definition, launch) and returns a context manager of a Target.
OPENERS: dict[TargetKind, str] = {
    "builtin": "gates.targets.python:open_builtin",
    "command": "gates.targets.command:open_command",
    "python": "gates.targets.python:open_python",
    "url": "gates.targets.url:open_url",
}


@contextmanager
def open_target(definition: TargetDefinition, launch: Launch) -> Iterator[Target]:
    """Start the target without waiting for it. Nothing of it outlives the `with` block."""
    with resolve_name(OPENERS[definition.kind])(definition, launch) as target:
        yield RuledTarget(target, definition, launch)
