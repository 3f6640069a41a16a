"""Yes/no grades of saved text, from Bedrock, an OpenAI-compatible server or a local classifier.

A grade that could not be had raises `JudgeError`. It is never stored, and never read as "no".
"""

from harness.judges.failures import JudgeError
from harness.judges.grading import check, grade
from harness.judges.rubric import Rubric, read_rubric
from harness.judges.spec import Judge, parse

__all__ = ["Judge", "JudgeError", "Rubric", "check", "grade", "parse", "read_rubric"]
