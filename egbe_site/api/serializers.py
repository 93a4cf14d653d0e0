"""Serializers whose fields are snake_case in Python and camelCase on the wire.

Only declared fields are renamed. The keys inside a JSONField or DictField are the user's, and stay as they are.
"""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from django.db.models import Model
from rest_framework import serializers

ModelT = TypeVar("ModelT", bound=Model)


def camel_case(name: str) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), name)


class Serializer(serializers.Serializer[Any]):
    def get_fields(self) -> dict[str, "serializers.Field[Any, Any, Any, Any]"]:
        fields = super().get_fields()
        for name, field in fields.items():
            if "_" not in name:
                continue
            # DRF derives these three from the field's name.
            field.source = field.source or name
            if isinstance(field, serializers.SerializerMethodField):
                field.method_name = field.method_name or f"get_{name}"
            if validate := getattr(self, f"validate_{name}", None):
                setattr(self, f"validate_{camel_case(name)}", validate)
        return {camel_case(name): field for name, field in fields.items()}

    def to_internal_value(self, data: Any) -> Any:
        """Refuse unknown fields: a misspelt option that is ignored would quietly do something else."""
        known = [name for name, field in self.fields.items() if not field.read_only]
        if isinstance(data, Mapping) and (unknown := [name for name in data if name not in known]):
            hint = f"Unknown field. The fields are: {', '.join(known) or 'none'}."
            raise serializers.ValidationError({name: [hint] for name in unknown})
        return super().to_internal_value(data)


class ModelSerializer(Serializer, serializers.ModelSerializer[ModelT]):
    pass
