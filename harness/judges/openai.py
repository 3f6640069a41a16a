"""Grades from any server that speaks OpenAI's chat-completions protocol."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from harness.judges import prompt
from harness.judges.failures import JudgeError, Throttled, Transient, excerpt
from harness.judges.remote import ask_all
from harness.judges.rubric import Rubric
from harness.judges.spec import Judge

OPENAI = "https://api.openai.com/v1"


def server_address() -> str:
    """The server without its credentials. Two servers may give one name to different models."""
    url = _base_url()
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"


def openai_grades(
    rows: Sequence[Mapping[str, Any]], *, judge: Judge, rubric: Rubric, address: str
) -> Iterator[tuple[int, dict[str, bool]]]:
    import httpx

    url, key = _base_url(), os.environ.get("OPENAI_API_KEY", "").strip()
    if address == OPENAI and not key:
        raise JudgeError("no server is set up. Set OPENAI_API_KEY, or OPENAI_BASE_URL for your own server.")
    if not (key.isascii() and key.isprintable()):
        raise JudgeError("OPENAI_API_KEY holds a character that no key has. Set it again.")
    with httpx.Client(
        headers={"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {}),
        auth=(unquote(url.username), unquote(url.password or "")) if url.username else None,
        timeout=httpx.Timeout(judge.timeout, connect=min(judge.timeout, 5)),
        limits=httpx.Limits(max_connections=judge.concurrency, max_keepalive_connections=judge.concurrency),
    ) as client:
        yield from ask_all(partial(_ask, client, address, judge, rubric), rows, judge)


def _base_url() -> SplitResult:
    try:
        url = urlsplit(os.environ.get("OPENAI_BASE_URL", "").strip() or OPENAI)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not url.query:
            return url
    except ValueError:
        pass
    # The value is not shown, since it may hold a password.
    raise JudgeError("OPENAI_BASE_URL must look like http://HOST:PORT/v1, with no query.")


def _ask(client: Any, address: str, judge: Judge, rubric: Rubric, row: Mapping[str, Any]) -> dict[str, bool]:
    import httpx

    body = json.dumps(_request(address, judge, rubric, row))
    try:
        response = client.post(f"{address}/chat/completions", content=body)
    except httpx.RequestError as error:
        raise Transient(
            f"{address} cannot be reached ({type(error).__name__}: {excerpt(error)}). "
            "Check that the server is up, OPENAI_BASE_URL and the judge's `timeout`."
        ) from None
    if response.status_code != 200:
        raise _refusal(address, response.status_code, _said(response))
    try:
        choice = response.json()["choices"][0]
        reason, message = choice["finish_reason"], dict(choice["message"])
    except (ValueError, LookupError, TypeError):
        raise Transient(
            f"{address} did not send a chat completion ({_said(response)!r}). Check OPENAI_BASE_URL."
        ) from None
    if reason != "stop" or message.get("refusal"):
        raise prompt.stopped_early(message.get("refusal") or reason, at_limit=reason == "length")
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return prompt.read_text(rubric, str(content))


def _request(address: str, judge: Judge, rubric: Rubric, row: Mapping[str, Any]) -> dict[str, Any]:
    # OpenAI's reasoning models reject `max_tokens`; several other servers silently ignore its successor.
    hosted = (urlsplit(address).hostname or "").endswith((".openai.com", ".azure.com"))
    request: dict[str, Any] = {
        "model": judge.model,
        "messages": [
            {"role": "system", "content": prompt.system_text(rubric)},
            {"role": "user", "content": prompt.user_text(row)},
        ],
        "max_completion_tokens" if hosted else "max_tokens": judge.max_tokens,
    }
    if judge.temperature is not None:
        request["temperature"] = judge.temperature
    if judge.structured:
        shape = {"name": "verdict", "strict": True, "schema": prompt.schema(rubric)}
        request["response_format"] = {"type": "json_schema", "json_schema": shape}
    return request


def _said(response: Any) -> str:
    sent = response.request.headers.get("Authorization", "").partition(" ")[2]
    return excerpt(response.text, sent, unquote(_base_url().password or ""))


def _refusal(address: str, status: int, said: str) -> JudgeError:
    detail = f"HTTP {status} from {address}: {said}"
    if "insufficient_quota" in said:
        return JudgeError(f"the account is out of credit ({detail}). Add credit, or use another judge.")
    if status == 429:
        return Throttled(detail)
    if status in (408, 409) or status >= 500:
        return Transient(f"the service is down or failing ({detail}). Try again later.")
    if status in (401, 403):
        return JudgeError(f"access was denied ({detail}). Check OPENAI_API_KEY.")
    if status in (400, 422):
        return JudgeError(prompt.rejected(detail))
    return JudgeError(
        f"the model or address is wrong ({detail}). Check MODEL in openai:MODEL, "
        "and OPENAI_BASE_URL, which usually ends in /v1."
    )
