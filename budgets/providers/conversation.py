"""What is said to a model and what it says back, whichever provider serves it. Text and tool calls only."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]  # The JSON Schema of an object.


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any] | None  # None when the model wrote something other than a JSON object.


@dataclass(frozen=True)
class UserMessage:
    text: str


@dataclass(frozen=True)
class AssistantMessage:
    text: str
    tool_calls: Sequence[ToolCall] = ()


@dataclass(frozen=True)
class ToolResult:
    """Each tool call needs one, right after the message that made it."""

    call_id: str
    text: str


Message: TypeAlias = UserMessage | AssistantMessage | ToolResult


@dataclass(frozen=True, kw_only=True)
class Request:
    model: str
    max_output_tokens: int
    messages: Sequence[Message]
    system: str = ""
    tools: Sequence[Tool] = ()
    may_call_tools: bool = True  # False asks for a final answer, while the history still names the tools.


@dataclass(frozen=True)
class Answer:
    message: AssistantMessage
    is_cut_short: bool  # By the output cap.
