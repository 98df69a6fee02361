"""Small logs of tool calls, in OpenAI's spelling."""

import json


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


def tool(name, description="", required=(), **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


def user(text):
    return {"role": "user", "content": text}


def assistant(*calls, text="OK."):
    listed = [
        {
            "id": f"c{at}",
            "type": "function",
            "function": {"name": one["name"], "arguments": json.dumps(one["arguments"])},
        }
        for at, one in enumerate(calls)
    ]
    return (
        {"role": "assistant", "content": None, "tool_calls": listed}
        if calls
        else {"role": "assistant", "content": text}
    )


def result(content):
    return {"role": "tool", "tool_call_id": "c0", "content": content}


PROMPT = {"role": "system", "content": "Today is Monday."}
TOOLS = [
    tool("find", "Find a booking", ["code"], code={"type": "string"}),
    tool(
        "move",
        "Move a booking",
        ["code", "day"],
        code={"type": "string"},
        day={"type": "string"},
        seats={"type": "integer", "default": 1},
    ),
]
MESSAGES = [
    PROMPT,
    user("Move QX to Friday"),
    assistant(call("find", code="QX")),
    result('{"day": "Sunday"}'),
    assistant(call("move", code="QX", day="Friday")),
    result("moved"),
    assistant(text="It is on Friday now."),
    user("Thanks"),
    assistant(text="You are welcome."),
]
LOG = [{"id": "d", "tools": TOOLS, "messages": MESSAGES}]
ANSWERS = [at for at, message in enumerate(MESSAGES) if message["role"] == "assistant"]
"""The positions of the steps' answers among the messages."""
CALLS = [[call("find", code="QX")], [call("move", code="QX", day="Friday")], [], []]
