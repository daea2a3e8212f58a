"""Text for a stream whose encoding lacks some symbols, as a pipe or a file on Windows does."""

import locale
import re
import sys
import unicodedata

_SYMBOLS = {
    **{"−": "-", "–": "-", "…": "...", "×": "x", "·": "*", "±": "+/-", "½": "1/2", "⁻¹": "^-1"},
    **{"≤": "<=", "≥": ">=", "≠": "!=", "≈": "~", "∝": "prop. to", "→": "->", "←": "<-"},
    **{"√": "sqrt ", "∞": "inf", "∫": "int", "∂": "d", "Σ": "sum ", "Π": "prod ", "ᵀ": "'"},
    **{"²": "^2", "³": "^3", "λ": "lambda", "ȳ": "ybar", "\u0304": "bar", "✓": "ok", "✗": "no"},
}


def default_encoding() -> str:
    """That of `print`, or else of a file opened with no encoding, whichever lacks symbols."""
    printing = getattr(sys.stdout, "encoding", None) or "utf-8"
    return locale.getpreferredencoding(False) if "utf" in printing.lower() else printing


def spelled(text: str, encoding: str) -> str:
    """With what the encoding lacks spelled out, so that 1/σ² reads 1/sigma² and not 1/?²."""

    def fitted(match: re.Match[str]) -> str:
        symbol = match[0]
        return (
            symbol
            if symbol.encode(encoding, "ignore").decode(encoding) == symbol
            else _ascii(symbol)
        )

    return re.sub(r"⁻¹|[^\x00-\x7f]", fitted, text)


def _ascii(symbol: str) -> str:
    if symbol in _SYMBOLS:
        return _SYMBOLS[symbol]
    name = unicodedata.name(symbol, "")
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", name):
        return greek[2].lower() if greek[1] == "SMALL" else greek[2].title()
    plain = unicodedata.normalize("NFKD", symbol).replace("−", "-").encode("ascii", "ignore")
    if not plain:
        return symbol.encode("ascii", "backslashreplace").decode()
    raised = "SUPERSCRIPT" in name or "MODIFIER" in name
    return "^" * raised + plain.decode()
