from __future__ import annotations

import html
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import models
from ._connection import Json, path
from ._events import with_own_spans
from ._loop import wait, wait_async

if TYPE_CHECKING:
    from ._session import Session

Output = TypeVar("Output")


@dataclass(frozen=True)
class ProducedFile:
    """A file that a hosted tool made."""

    id: str
    name: str
    """The model's choice, so do not use it as a path."""
    media_type: str | None
    size: int | None
    _session: Session[Any] = field(repr=False)

    def read(self) -> bytes:
        return wait(self._read())

    async def read_async(self) -> bytes:
        return await wait_async(self._read())

    def save(self, folder: str | os.PathLike[str] = ".") -> Path:
        """Writes it into `folder` under a safe form of its name, and never over another file."""
        name = Path(re.sub(r"[^\w. -]", "_", re.split(r"[/\\]", self.name)[-1]).strip(". ")[-120:] or "file")
        content, target, copies = self.read(), Path(folder) / name, 1
        target.parent.mkdir(parents=True, exist_ok=True)
        while os.path.lexists(target):
            copies += 1
            target = target.with_name(f"{name.stem}-{copies}{name.suffix}")
        with target.open("xb") as file:
            file.write(content)
        return target

    async def _read(self) -> bytes:
        connection = await self._session._behind.client()._connect()
        return (await connection.request("GET", f"sessions/{path(self._session.id, 'files', self.id)}")).content


class Report(Generic[Output]):
    """What a turn came to."""

    def __init__(self, json: Json, session: Session[Output]) -> None:
        report = models.Report.model_validate(with_own_spans(json))
        self.session = session
        """To go on, or to answer the `pending` calls."""
        self.status = report.status
        self.text = report.text
        self.markdown = report.markdown
        """The text with a footnote after each cited passage."""
        self.sources = report.sources
        """Their `start` and `end` index `text`."""
        self.files = [ProducedFile(each.id, each.name, each.media_type, each.size, session) for each in report.files]
        self.usage = report.usage
        self.cost = report.cost
        """Its amounts are exact, as `Decimal`."""
        self.pending = report.pending
        self.errors = report.errors
        self.trips = report.trips
        self.messages = report.messages
        """What the turn added, as plain JSON to append to your own history."""
        self.output: Output | None = json["output"]
        """The typed answer. It is `None` if the turn gave none."""

    def __str__(self) -> str:
        return self.markdown

    def __repr__(self) -> str:
        return f"<Report {self._summary()}: {self.text[:60]!r}>"

    def _summary(self) -> str:
        usd, is_partial = self.cost.usd, self.cost.status == "partial"
        cost = "cost unknown" if usd is None else f"{'≥' * is_partial}${usd:.4f}"
        return (
            f"{self.status}, {self.usage.input_tokens or 0:,} tokens in, {self.usage.output_tokens or 0:,} out, {cost}"
        )

    def _repr_html_(self) -> str:
        """For a notebook. What the model wrote stays text, so it can neither run nor load anything."""
        names = list(dict.fromkeys((each.url, each.title) for each in self.sources if each.url or each.title))
        cited = [each for each in self.sources if each.end is not None and (each.url or each.title)]
        text, done = "", 0
        for end, number in sorted({(each.end or 0, names.index((each.url, each.title)) + 1) for each in cited}):
            text, done = f"{text}{html.escape(self.text[done:end])}<sup>[{number}]</sup>", end
        notes = [f"File: {file.name}" for file in self.files] + [f"Waiting: {call.name}" for call in self.pending]
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f'<p dir="auto" style="white-space: pre-wrap">{text}{html.escape(self.text[done:])}</p>'
            f"<ol>{''.join(f'<li>{_link(url, title)}</li>' for url, title in names)}</ol>"
            f'<p style="opacity: 0.7">{"<br>".join(map(html.escape, [*notes, self._summary()]))}</p></div>'
        )


def _link(url: str | None, title: str | None) -> str:
    label = html.escape(title or url or "")
    if not url or not url.lower().startswith(("http://", "https://")):
        return label
    return f'<a href="{html.escape(url)}" target="_blank" rel="noopener noreferrer">{label}</a>'
