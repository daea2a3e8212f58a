"""xlsx files for tests."""

import io
import zipfile

import openpyxl


def workbook(**sheets):
    """As openpyxl saves it, and so pandas: a formula has no stored value."""
    book, content = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def resaved(content, *changes):
    """With each (old, new) replaced in its XML, to store what another program would."""
    source, result = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    parts = {name: source.read(name).decode() for name in source.namelist()}
    for old, new in changes:
        assert any(old in part for part in parts.values()), old
        parts = {name: part.replace(old, new) for name, part in parts.items()}
    with zipfile.ZipFile(result, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return result.getvalue()
