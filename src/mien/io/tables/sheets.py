"""A file's sheets as text. A workbook may have several, and a text file is one without a name."""

import csv
import io
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from mien.errors import InputError
from mien.io.files import PathLike, read_bytes, read_text

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_sheets(path: PathLike) -> dict[str, str]:
    if Path(path).suffix.lower() in WORKBOOKS:
        return _worksheets(path)
    text = read_text(path)
    if text.startswith(("PK\x03\x04", "\ufffd\ufffd\x11")):
        raise InputError("is a spreadsheet or an archive; give a workbook its own ending, such as .xlsx")
    if "\0" in text:
        raise InputError("is not UTF-8 text; save it as CSV UTF-8")
    return {"": text.replace("\ufeff", "").rstrip("\x1a")}  # what joining files leaves, on Windows


def _worksheets(path: PathLike) -> dict[str, str]:
    """Each by its name, with a line for each row and tabs between the cells. A hidden one is empty."""
    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        for sheet in book.sheets_metadata:
            text = io.StringIO()
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
                cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                rows = cells.to_python(skip_empty_area=False, preserve_errors=True)
                csv.writer(text, delimiter="\t").writerows(map(_typed, row) for row in rows)
            sheets[sheet.name] = text.getvalue()
    except CalamineError as error:
        raise InputError(f"cannot be read as a workbook ({error}); save it again, without a password") from error
    return sheets


def _typed(cell: object) -> str:
    """A cell as one would type it on one line. Workbooks hold whole numbers as floats."""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return " ".join((cell.value if isinstance(cell, CellError) else str(cell)).splitlines())
