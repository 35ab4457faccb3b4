"""The strict fake of the providers, for your own tests. It needs no key and no network."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias

from ._client import Outboard
from ._engine import binary
from ._errors import OutboardError

Step: TypeAlias = Mapping[str, Any] | str
"""One thing that a model does in a response, such as `{"text": "Hello."}`."""


class Fake:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [binary(), "fake"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        self._output.readline()
        self.variables: dict[str, str] = self._exchange([])["variables"] | {"OUTBOARD_CONFIG": os.devnull}
        """An environment in which the providers are this fake."""
        self.client = Outboard(env=self.variables)
        """Its engine has only those variables, so no real key and none of your configuration."""

    def script(self, *replies: Sequence[Step]) -> None:
        """Queues one reply for each of the next requests, to whichever provider."""
        self._exchange(replies)

    @property
    def requests(self) -> list[dict[str, Any]]:
        """The body of each request so far."""
        return [request["body"] for request in self._exchange([])["requests"]]

    @property
    def rejections(self) -> list[str]:
        """Why the real provider would have refused any of them."""
        return list(self._exchange([])["rejections"])

    def close(self) -> None:
        self.client.close()
        self._process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _exchange(self, replies: Sequence[Sequence[Step]]) -> Any:
        print(json.dumps(replies), file=self._input, flush=True)
        answer = json.loads(self._output.readline())
        if "error" in answer:
            raise OutboardError(answer["error"])
        return answer
