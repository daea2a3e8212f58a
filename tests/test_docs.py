"""The examples in the manual run, and the output that it shows is real."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)


def shows(shown, printed):
    """Line breaks may differ, and an ellipsis stands for any text."""
    pieces = (re.escape(" ".join(piece.split())) for piece in shown.split("…"))
    return re.search(".*".join(pieces), " ".join(printed.split()))


def test_a_wrong_output_is_noticed():
    assert shows("mean 4.4\n…\nsd 3", "mean  4.4 and sd 3")
    assert not shows("mean 4.5\n…\nsd 3", "mean  4.4 and sd 3")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(), {"__name__": "__main__"}
    for code, shown in EXAMPLE.findall(text):
        exec(compile(code, page.name, "exec"), namespace)
        printed = capsys.readouterr().out
        assert shows(shown, printed), printed
    prose = re.sub(r"```.*?```|`.*?`|\$\$.*?\$\$", "", text, flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], anchor
