"""Grades from Amazon Bedrock's Converse API."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from harness.judges import prompt
from harness.judges.failures import JudgeError, Throttled, Transient, excerpt
from harness.judges.remote import ask_all
from harness.judges.rubric import Rubric
from harness.judges.spec import Judge

TOOL = "record_verdict"
NAME_A_MODEL = (
    "Name a current model with --judge bedrock:MODEL, or in the `judge` setting of study.yaml; "
    "its id needs an inference-profile prefix such as `us.`."
)


def bedrock_grades(
    rows: Sequence[Mapping[str, Any]], *, judge: Judge, rubric: Rubric
) -> Iterator[tuple[int, dict[str, bool]]]:
    with closing(_client(judge)) as client:
        yield from ask_all(partial(_ask, client, judge, rubric), rows, judge)


def _client(judge: Judge) -> Any:
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError

    config = Config(
        # Adaptive mode paces all threads once throttled. Retrying is left to `ask_all`, because boto3
        # would not retry a model timeout, a model error or an unreadable reply.
        retries={"mode": "adaptive" if judge.backoff else "standard", "total_max_attempts": 1},
        max_pool_connections=judge.concurrency,
        connect_timeout=min(judge.timeout, 5),
        read_timeout=judge.timeout,
    )
    try:
        return boto3.Session(region_name=judge.region).client("bedrock-runtime", config=config)
    except (BotoCoreError, ValueError) as error:
        raise _not_set_up(error) from None


def _ask(client: Any, judge: Judge, rubric: Rubric, row: Mapping[str, Any]) -> dict[str, bool]:
    from botocore import exceptions, parsers

    try:
        reply = client.converse(**_request(judge, rubric, row))
    except exceptions.ClientError as error:
        raise _refusal(error.response) from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError, parsers.ResponseParserError) as error:
        raise Transient(
            f"it cannot be reached ({excerpt(error)}). Check the network, its `region` and its `timeout`."
        ) from None
    except exceptions.BotoCoreError as error:
        raise _not_set_up(error) from None

    reason = reply.get("stopReason")
    if reason not in ("end_turn", "tool_use"):
        raise prompt.stopped_early(reason, at_limit=reason == "max_tokens")
    blocks = reply.get("output", {}).get("message", {}).get("content", [])
    calls = [block["toolUse"].get("input") for block in blocks if "toolUse" in block]
    if len(calls) > 1:
        raise prompt.unreadable(f"holds {len(calls)} verdicts")
    if calls:
        return prompt.read_answer(rubric, calls[0])
    return prompt.read_text(rubric, "".join(block.get("text", "") for block in blocks))


def _request(judge: Judge, rubric: Rubric, row: Mapping[str, Any]) -> dict[str, Any]:
    request: dict[str, Any] = {
        "modelId": judge.model,
        "system": [{"text": prompt.system_text(rubric)}],
        "messages": [{"role": "user", "content": [{"text": prompt.user_text(row)}]}],
        "inferenceConfig": {"maxTokens": judge.max_tokens},
    }
    if judge.temperature is not None:
        request["inferenceConfig"]["temperature"] = judge.temperature
    if judge.structured:
        tool = {
            "name": TOOL,
            "description": "Record the answer to each question.",
            "inputSchema": {"json": prompt.schema(rubric)},
        }
        request["toolConfig"] = {"tools": [{"toolSpec": tool}], "toolChoice": {"tool": {"name": TOOL}}}
    return request


def _refusal(response: Mapping[str, Any]) -> JudgeError:
    status = response["ResponseMetadata"]["HTTPStatusCode"]
    code = response["Error"].get("Code")
    # After its first line, a signature error repeats the request's headers, the session token among them.
    message = str(response["Error"].get("Message", "")).partition("\n")[0]
    detail = f"{code}: {excerpt(message)}"
    if status == 429 or code == "ThrottlingException":
        return Throttled(detail)
    if status in (408, 424) or status >= 500:
        return Transient(f"the service is down or failing ({detail}). Try again later.")
    if status == 404:
        return JudgeError(f"the model is retired, or not served in this region ({detail}). {NAME_A_MODEL}")
    if status in (401, 403):
        return JudgeError(
            f"access was denied ({detail}). Check that the AWS credentials are current "
            "and allow bedrock:InvokeModel on this model."
        )
    if "identifier" in message or "inference profile" in message:
        return JudgeError(f"the model id was rejected ({detail}). {NAME_A_MODEL}")
    return JudgeError(prompt.rejected(detail))


def _not_set_up(error: Exception) -> JudgeError:
    return JudgeError(
        f"AWS is not set up ({excerpt(error)}). Run `aws configure`, or set AWS_ACCESS_KEY_ID, "
        "AWS_SECRET_ACCESS_KEY and AWS_DEFAULT_REGION; `--judge local` needs no account."
    )
