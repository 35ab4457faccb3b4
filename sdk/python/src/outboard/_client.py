from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self
from urllib.parse import urlencode

from . import models
from ._connection import Connection, Json
from ._engine import Engine
from ._errors import OutboardError
from ._loop import wait, wait_async

if TYPE_CHECKING:
    from ._agent import Agent
    from ._tool import AnyTool


class Outboard:
    """Where agents run: in an engine of this process's own, or on a shared server.

    Args:
        url: A shared server. Without one, the engine that came with this package is started.
        key: For that server: a key, a session's token, or the server's own token.
        store: For the engine: a SQLite file or a `postgres://` URL. By default, sessions last as long as this process.
        env: For the engine: its whole environment, in place of this process's.
    """

    default: ClassVar[Outboard | None] = None
    """The client of agents that name none. If unset, it uses `OUTBOARD_SERVER` and `OUTBOARD_TOKEN`, or an engine."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        store: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] = os.environ,
    ) -> None:
        if url and not key:
            raise OutboardError(f"the server at {url} needs a key")
        self._server = (url.rstrip("/").removesuffix("/v1"), key.strip()) if url and key else None
        self._store, self._env = None if store is None else os.fspath(store), env
        # By process, since a forked child cannot use its parent's.
        self._places: dict[int, Engine | Connection] = {}

    def agent(self, slug: str, tools: Sequence[AnyTool] = ()) -> Agent[Any]:
        """One of the server's agents. `tools` gives the code for those of its functions that the caller runs."""
        from ._agent import Agent

        agent: Agent[Any] = Agent(slug=slug, tools=tools, client=self)
        agent._behind.agent = slug
        return agent

    def sessions(self, *, metadata: Mapping[str, str] | None = None, **filters: str) -> Iterator[models.Session]:
        """Most recently updated first. The filters are `q`, `agent`, `status`, `tenant`, `since` and `until`."""
        query = filters | {f"metadata[{name}]": value for name, value in (metadata or {}).items()}
        while True:
            page = wait(self._json("GET", f"sessions?{urlencode(query)}"))
            yield from map(models.Session.model_validate, page["sessions"])
            if "next" not in page:
                return
            query["after"] = page["next"]

    def close(self) -> None:
        """Ends the engine, which otherwise ends with this process. A temporary store is deleted."""
        wait(self._close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await wait_async(self._close())

    async def _close(self) -> None:
        if place := self._places.pop(os.getpid(), None):
            await place.close()

    async def _connect(self) -> Connection:
        if os.getpid() not in self._places:
            self._places[os.getpid()] = Connection(*self._server) if self._server else Engine(self._store, self._env)
        place = self._places[os.getpid()]
        return place if isinstance(place, Connection) else await place.connect()

    async def _json(self, method: str, route: str, body: Json = None) -> Json:
        return await (await self._connect()).json(method, route, body)


def default_client() -> Outboard:
    if Outboard.default is None:
        Outboard.default = Outboard(os.environ.get("OUTBOARD_SERVER"), os.environ.get("OUTBOARD_TOKEN"))
    return Outboard.default
