from typing import Any

from django import template

register = template.Library()


@register.filter
def in_words(value: Any) -> str:
    """Write a JSON value without its quotes and braces. The export and the API have it exactly."""
    if value in (None, "", [], {}):
        return "none"
    if isinstance(value, dict):
        return "; ".join(f"{name}: {in_words(item)}" for name, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(in_words, value))
    return str(value)
