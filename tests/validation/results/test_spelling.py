import io
import locale
import sys

import pytest

from bayescheck.terminal import show
from bayescheck.validation.results.display import Displayable, Heading, Table
from bayescheck.validation.results.spelling import spelled


class Symbols(Displayable):
    def blocks(self):
        rows = [["θ", 1.5], ["größe", None], ["温度", 2.5]]
        return [Heading("log joint − log claim ≤ 1"), Table(["name", "σ"], rows), "1/√lam"]

    def to_dict(self):
        return {}


def printed(monkeypatch, encoding, how):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    with monkeypatch.context() as patched:
        patched.setattr(sys, "stdout", stream)
        how(Symbols())
    stream.seek(0)
    return stream.read()


@pytest.mark.parametrize("how", [print, lambda result: show(result, as_json=False)])
def test_a_result_prints_legibly_in_any_encoding(monkeypatch, how):
    text = printed(monkeypatch, "cp1252", how)
    for part in ["log joint - log claim <= 1", "größe", "\\u6e29", "1/sqrt lam"]:
        assert part in text
    assert not {"?", "|"} & set(text)
    header, row = (line for line in text.splitlines() if "sigma" in line or "theta" in line)
    assert header.index("sigma") + len("sigma") == row.index("1.5") + len("1.5")
    assert "1.5" in printed(monkeypatch, "ascii", how)
    assert "θ" in printed(monkeypatch, "utf-8", how)


def test_a_result_prints_to_a_file_opened_as_windows_does(monkeypatch):
    monkeypatch.setattr(locale, "getpreferredencoding", lambda _=True: "cp1252")
    assert b"theta" in str(Symbols()).encode("cp1252")


def test_formulas_stay_readable():
    assert spelled("Σᵢ x̄₁ ∝ A⁻¹ τ⁴", "ascii") == "sum i xbar1 prop. to A^-1 tau^4"
