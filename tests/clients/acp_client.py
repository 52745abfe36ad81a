"""Drives `coder-tui acp` with the protocol's official client, and prints what an editor would draw.

Usage: acp_client.py BINARY TASK. It allows everything, and then loads the session in a second process.
It fails if the client logs an error, as it does for a message that does not fit its schema.
"""

import asyncio
import logging
import os
import sys
from logging.handlers import BufferingHandler
from typing import Any, cast

import acp
from acp import schema


class Editor:
    """The part of a client that the agent uses."""

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        print(f"asked: {tool_call.title}")
        once = next(option for option in options if option.kind == "allow_once")
        outcome = schema.AllowedOutcome(outcome="selected", option_id=once.option_id)
        return schema.RequestPermissionResponse(outcome=outcome)

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        if isinstance(update, schema.UserMessageChunk) and isinstance(update.content, schema.TextContentBlock):
            print(f"replayed: {update.content.text}")
        else:
            print(update.model_dump_json(exclude_none=True))


async def main(binary: str, task: str) -> None:
    editor = cast(acp.Client, Editor())
    async with acp.spawn_agent_process(editor, binary, "acp", env=os.environ) as (agent, _):
        await agent.initialize(protocol_version=1)
        session = (await agent.new_session(cwd=os.getcwd(), mcp_servers=[])).session_id
        await agent.set_config_option(session_id=session, config_id="effort", value="low")
        response = await agent.prompt(session_id=session, prompt=[schema.TextContentBlock(type="text", text=task)])
        print(f"stopped: {response.stop_reason}")
        await agent.close_session(session_id=session)
    async with acp.spawn_agent_process(editor, binary, "acp", env=os.environ) as (agent, _):
        await agent.initialize(protocol_version=1)
        listed = await agent.list_sessions(cwd=os.getcwd())
        await agent.load_session(cwd=os.getcwd(), session_id=listed.sessions[0].session_id, mcp_servers=[])
        await agent.set_session_mode(session_id=session, mode_id="plan")


if __name__ == "__main__":
    complaints = BufferingHandler(capacity=sys.maxsize)
    logging.basicConfig(level=logging.WARNING, handlers=[complaints, logging.StreamHandler()])
    asyncio.run(main(*sys.argv[1:]))
    sys.exit(1 if complaints.buffer else 0)
