import json
from typing import Any

from django.db import models


class JsonText(models.Field[Any, Any]):
    """JSON kept as ASCII text, exactly as it was written.

    A case may test a NUL or a lone surrogate on purpose, and may rely on the order of keys. `jsonb` keeps none of them.
    """

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str:
        return json.dumps(value, separators=(",", ":"))

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return None if value is None else json.loads(value)
