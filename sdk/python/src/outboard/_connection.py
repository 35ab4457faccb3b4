"""Requests to one server, or to one run of the engine. Each is safe to repeat, so a lost one is sent again."""

import asyncio
import uuid
from collections.abc import Callable, Container
from typing import Any
from urllib.parse import quote

import httpx

from ._errors import ApiError, BudgetError, EngineError, UnreachableError

# In seconds. Together they outlast a replica's lease.
RETRY_DELAYS = (0.05, 0.2, 0.5, 1, 2, 4, 8, 8, 8)
# For a server that has never answered, whose URL may be wrong.
FIRST_RETRIES = 3
PASSING = (429, 502, 503, 504)
TIMEOUT_SECONDS = 120

Json = Any


def path(*segments: str | int) -> str:
    if any(segment in ("", ".", "..") for segment in segments):
        raise ApiError(400, "an id cannot be empty, `.` or `..`")
    return "/".join(quote(str(segment), safe="") for segment in segments)


class Connection:
    def __init__(self, url: str, key: str, ended: Callable[[], EngineError | None] | None = None) -> None:
        """For an engine, `ended` gives the error once that has ended."""
        self.url = url
        self.ended = ended or (lambda: None)
        self.turns = 0
        # The turns that this process has asked for and will take further, each with its session.
        self.at_work: dict[object, str] = {}
        self._has_answered = False
        # An engine is on loopback, so it needs no proxy and no certificates, which are slow to load.
        self._http = httpx.AsyncClient(
            base_url=f"{url}/v1/",
            headers={"authorization": f"Bearer {key}"},
            timeout=TIMEOUT_SECONDS,
            limits=httpx.Limits(max_connections=None),
            trust_env=ended is None,
            verify=ended is None,
        )

    async def json(self, method: str, route: str, body: Json = None, *, unless: Container[int] = ()) -> Json:
        """The answer's JSON. It is `True` if there is none, and `None` for a status in `unless`."""
        try:
            response = await self.request(method, route, json=body)
        except ApiError as error:
            if error.status in unless:
                return None
            raise
        return response.json() if response.content else True

    async def request(self, method: str, route: str, *, stream: bool = False, **fields: Any) -> httpx.Response:
        request = self._http.build_request(method, route, **fields)
        if method == "POST":
            request.headers["idempotency-key"] = uuid.uuid4().hex
        failures = 0
        while True:
            try:
                if ended := self.ended():
                    raise ended
                response = await self._http.send(request, stream=stream)
                self._has_answered = True
                if response.is_success:
                    return response
                await response.aread()
                failure: Exception = _refusal(response)
                if response.status_code not in PASSING:
                    raise failure
            except httpx.TransportError as error:
                failure = error
            await self.pause(failures, failure)
            failures += 1

    async def pause(self, failures: int, cause: Exception) -> None:
        """Waits before the next try, or raises if there should be none."""
        if failures >= (len(RETRY_DELAYS) if self._has_answered else FIRST_RETRIES):
            if isinstance(cause, ApiError):
                raise cause
            raise UnreachableError(f"cannot reach {self.url}: {cause!r}") from cause
        await asyncio.sleep(RETRY_DELAYS[failures])

    async def close(self) -> None:
        await self._http.aclose()


def _refusal(response: httpx.Response) -> ApiError:
    is_problem = response.headers.get("content-type") == "application/problem+json"
    detail = response.json()["detail"] if is_problem else f"the server answered with status {response.status_code}"
    return (BudgetError if response.status_code == 402 else ApiError)(response.status_code, detail)
