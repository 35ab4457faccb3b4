from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._report import Report


class OutboardError(Exception):
    """Every error of this package."""


class ApiError(OutboardError):
    """The engine or the server refused a request, such as for an agent that is not valid."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class BudgetError(ApiError):
    """The key's budget is spent."""


class UnreachableError(OutboardError, ConnectionError):
    """The server could not be reached, even after several tries. A turn that had begun goes on there."""


class EngineError(OutboardError):
    """The engine did not start, or it ended. The next call starts it again, and `session.resume()` continues the turn."""


class WithdrawnError(OutboardError):
    """The turn was cancelled while its message was queued, so it never began and has no report."""


class TurnError(OutboardError):
    """No model gave an answer. `report.session.resume()` tries again."""

    def __init__(self, report: Report[Any]) -> None:
        causes = [error for error in report.errors if error.fatal]
        super().__init__(causes[-1].message if causes else "the turn failed")
        self.kind = causes[-1].kind if causes else "request_failed"
        self.report = report


class OutputError(OutboardError):
    """The typed answer fits its JSON Schema, but your own validators refuse it."""

    def __init__(self, report: Report[Any], message: str) -> None:
        super().__init__(message)
        self.report = report
