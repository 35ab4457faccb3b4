import re

from pydantic import BaseModel, ConfigDict


def to_camel(name: str) -> str:
    """Pydantic's own would also raise the letter after a digit, as in `cache_write1h_tokens`."""
    return re.sub("_(.)", lambda match: match[1].upper(), name)


class Model(BaseModel):
    """Reads the server's camelCase JSON. Its validator is built on first use, so that importing stays quick."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, defer_build=True)
