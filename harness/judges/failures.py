"""How a grade fails. Each message gives the cause and the way out."""

import os

from harness.errors import InstrumentError

SECRET_VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "OPENAI_API_KEY",
)


class JudgeError(InstrumentError):
    """The judge gave no verdict."""


class Transient(JudgeError):
    """The same request may succeed if it is sent again."""


class Unreadable(Transient):
    """The judge replied, but not with a verdict."""


class Throttled(Transient):
    def __init__(self, detail: str) -> None:
        super().__init__(f"it is throttled ({detail}). Lower its `concurrency` or raise the quota.")


def excerpt(text: object, *secrets: str) -> str:
    """The start of a server's words, without credentials: servers echo the ones they reject."""
    shown = str(text)
    for secret in (*secrets, *(os.environ.get(name, "").strip() for name in SECRET_VARIABLES)):
        # Local servers are given keys such as "x", which would blot out ordinary words.
        if len(secret) > 4:
            shown = shown.replace(secret, "***")
    shown = " ".join(shown.split())
    return shown if len(shown) <= 300 else shown[:300] + "…"
