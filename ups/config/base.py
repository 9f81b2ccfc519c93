"""The base class of the sections of params.yaml."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ups.errors import ConfigError


class BaseConfig(BaseModel):
    """An immutable section that rejects unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Any, section_name: str) -> Self:
        """Validate `values`, and raise one ConfigError that lists every invalid key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            messages = [cls._format_error(details, section_name) for details in error.errors()]
            raise ConfigError("\n".join(messages)) from None

    @classmethod
    def _format_error(cls, details: Mapping[str, Any], section_name: str) -> str:
        key = ".".join(str(part) for part in (section_name, *details["loc"][:1]))
        if details["type"] == "extra_forbidden":
            return f"{key}: unknown key. Allowed: {', '.join(cls.model_fields)}."
        actual = f" Found {details['input']!r}." if details["loc"] else ""
        return f"{key}: {details['msg'].removeprefix('Value error, ')}.{actual}"
