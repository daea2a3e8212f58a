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
    rows: dict[type, list[str]] = {}
    for case in CASES.values():
        if isinstance(case.prior, analytic.Family):
            rows.setdefault(type(case.prior), []).append(case.name)
    sections = ["## Every family", *(_family(kind, names) for kind, names in rows.items())]
    builders = [getattr(models, name) for name in models.__all__]
    table = [
        f"| `{_call(builder)}` | {_paragraphs(builder)[0]} |"
        for builder in builders
        if getattr(signature(builder).return_annotation, "__name__", "") == "Model"
    ]
    sections += ["## Every builder", "\n".join(["| In `models` | Model |", "|---|---|", *table])]
    return "\n\n".join([page.partition(MARK)[0] + MARK, *sections]) + "\n"


def _family(kind: Any, cases: list[str]) -> str:
    model, update, *_ = _paragraphs(kind)
    references = [name for name in ("flat", "jeffreys", "haldane") if hasattr(kind, name)]
    lines = [
        f"Parameters: {_code(kind.names)}",
        f"Model: {model}",
        f"`{_call(kind.update)}`: {update}",
        f"Ready-made priors: {_code(references)}",
        f"Cases: {_code(cases)}",
    ]
    return f"### `{_call(kind)}`\n\n" + "\n".join(f"- {line}" for line in lines)


def _paragraphs(thing: Any) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in str(getdoc(thing)).split("\n\n")]


def _call(thing: Any) -> str:
    arguments = signature(thing).parameters.values()
    bare = Signature([a.replace(annotation=a.empty) for a in arguments if a.name != "self"])
    return f"{thing.__name__}{bare}"


def _code(names: Any) -> str:
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    write_whole(path, refreshed(path.read_text(encoding="utf-8")).encode())
