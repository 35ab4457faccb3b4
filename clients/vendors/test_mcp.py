"""The official MCP client on `outboard mcp`."""

import asyncio
import json
import os
from pathlib import Path

from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.types import TextContent

from fake import Fake

PAGE = ("https://example.com/releases", "Releases")


async def search(server: StdioServerParameters) -> tuple[list[str], str]:
    """The names of the server's tools, and the text of one search."""
    async with stdio_client(server) as (reader, writer), ClientSession(reader, writer) as session:
        await session.initialize()
        tools = await session.list_tools()
        [content] = (await session.call_tool("web_search", {"query": "newest release"})).content
        assert isinstance(content, TextContent)
        return [tool.name for tool in tools.tools], content.text


def test_a_search(fake: Fake, home: Path) -> None:
    fake.add_page(*PAGE, "The newest is 2.0.0.")
    variables = {"HOME": str(home), "SEARXNG_BASE_URL": f"{fake.url}/searxng"}
    server = StdioServerParameters(command=os.environ["OUTBOARD_BINARY"], args=["mcp", "--via=searxng"], env=variables)

    names, text = asyncio.run(search(server))

    assert names == ["web_search"]
    assert json.loads(text)["results"] == [{"url": PAGE[0], "title": PAGE[1], "snippet": "The newest is 2.0.0."}]
