"""Agents whose tools run at the model provider: web search, code execution, file search and hosted MCP."""

from . import models
from ._agent import Agent
from ._client import Outboard
from ._errors import (
    ApiError,
    BudgetError,
    EngineError,
    OutboardError,
    OutputError,
    TurnError,
    UnreachableError,
    WithdrawnError,
)
from ._options import Attachment
from ._report import ProducedFile, Report
from ._session import Session
from ._tool import Tool, ToolContext, provider_tool, tool
from ._turn import Turn
from .models import Event

__all__ = [
    "Agent",
    "ApiError",
    "Attachment",
    "BudgetError",
    "EngineError",
    "Event",
    "Outboard",
    "OutboardError",
    "OutputError",
    "ProducedFile",
    "Report",
    "Session",
    "Tool",
    "ToolContext",
    "Turn",
    "TurnError",
    "UnreachableError",
    "WithdrawnError",
    "models",
    "provider_tool",
    "tool",
]
