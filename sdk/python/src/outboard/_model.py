from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Model(BaseModel):
    """Reads the server's camelCase JSON. Its validator is built on first use, so that importing stays quick."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, defer_build=True)
