"""The generated end of docs/families.md. To refresh it, run this module with that file's path."""

import sys
from inspect import Signature, getdoc, signature
from pathlib import Path
from typing import Any

from bayescheck import analytic, models
from bayescheck.inputs.files import write_whole
from bayescheck.validation.catalogue import CASES

MARK = "<!-- Generated: python -m bayescheck.validation.catalogue.reference docs/families.md -->"


def refreshed(page: str) -> str:
    """The page, with everything after the mark written anew."""
    kinds = {type(c.prior): None for c in CASES.values() if isinstance(c.prior, analytic.Family)}
    builders = (getattr(models, name) for name in models.__all__)
    calls = [
        f"`{_call(builder)}`"
        for builder in builders
        if getattr(signature(builder).return_annotation, "__name__", "") == "Model"
    ]
    sections = ["## Every family", "\n".join(map(_family, kinds)), "## Every builder"]
    return "\n\n".join([page.partition(MARK)[0] + MARK, *sections, ", ".join(calls)]) + "\n"


def _family(kind: Any) -> str:
    model, update, *_ = _paragraphs(kind)
    call = "" if _call(kind.update) == "update(data)" else f" `{_call(kind.update)}`:"
    return f"- **`{_call(kind)}`** {model}\n {call} {update}"


def _paragraphs(thing: Any) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in str(getdoc(thing)).split("\n\n")]


def _call(thing: Any) -> str:
    arguments = signature(thing).parameters.values()
    bare = Signature([a.replace(annotation=a.empty) for a in arguments if a.name != "self"])
    return f"{thing.__name__}{bare}"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    write_whole(path, refreshed(path.read_text(encoding="utf-8")).encode())
