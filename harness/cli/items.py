"""`paperspec items`: shows a question file as the studies read it."""

import json
import sys
from typing import Annotated, Literal

from typer import Argument, Option


def items(
    source: Annotated[
        str, Argument(metavar="FILE", help="A question file, or a Hugging Face data set's name.")
    ],
    question: Annotated[str | None, Option(help="The column of questions.")] = None,
    options: Annotated[str | None, Option(help="A column of lists, or several columns: A,B,C,D.")] = None,
    answer: Annotated[str | None, Option(help="The column of answers.")] = None,
    first_index: Annotated[int | None, Option(min=0, max=1, help="The first option's number.")] = None,
    answer_as: Annotated[Literal["letter", "index", "text"] | None, Option(help="What answers are.")] = None,
    config: Annotated[str | None, Option(help="A data set's configuration.")] = None,
    split: Annotated[str | None, Option(help="A data set's split; by default test, or the only one.")] = None,
    revision: Annotated[str | None, Option(help="A data set's commit, branch or tag.")] = None,
) -> None:
    """Print questions as read: JSON Lines of question, options and answer (an index from 0)."""
    from harness.inputs.questions import Columns, as_rows, read_questions

    columns = Columns.model_validate(
        {
            "question": question,
            "options": options,
            "answer": answer,
            "first_index": first_index,
            "answer_as": answer_as,
            "config": config,
            "split": split,
            "revision": revision,
        }
    )
    sys.stdout.writelines(json.dumps(row) + "\n" for row in as_rows(read_questions(source, columns)))
