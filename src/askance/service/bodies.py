"""Reading a request's body, within the service's limits."""

from typing import Any

from fastapi import Request
from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

MOST_ITEMS = 1000
MOST_BYTES = 4_000_000


async def body_of(request: Request) -> bytearray:
    content = bytearray()
    try:
        async for chunk in request.stream():
            content += chunk
            if len(content) > MOST_BYTES:
                raise HTTPException(413, f"The body is over {MOST_BYTES // 10**6} MB. Send smaller arrays.")
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut off.") from None
    return content


async def json_of(request: Request) -> Any:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send JSON, with the header 'Content-Type: application/json'.")
    try:
        body = from_json((await body_of(request)).removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise HTTPException(400, f"The body is not JSON: {error}.") from None
    if isinstance(body, list) and len(body) > MOST_ITEMS:
        raise HTTPException(413, f"The array has over {MOST_ITEMS:,} items. Send smaller ones.")
    return body
