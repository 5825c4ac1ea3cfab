"""The one reader of tables and JSON, on files as people and spreadsheets save them."""

import json
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mien.errors import InputError, MienWarning
from mien.io.tables import encode_csv
from mien.io.tables.cells import loose, rough
from mien.io.tables.json_file import read_json
from mien.io.tables.reading import read_table

LINES = ["id,bmi,height,sex", "007,22.5,1712,male", "b,-3.25,950,female", "c,30.25,1650,female"]
HEAD, *ROWS = LINES
FORMS = {
    "title": ["Results, March, site A, final, v2", "", *LINES],
    "a title as wide": ["Results, March, site A, final", *LINES],
    "export details": ["Name,My study", "Exported by,Bob", "", *LINES],
    "remarks": ["# one, two, three, four", HEAD, ROWS[0], "# second day", *ROWS[1:]],
    "numpy": [f"# {HEAD}", *ROWS],
    "sep": ["sep=;", *(line.replace(",", ";") for line in LINES)],
    "tabs": [line.replace(",", "\t") for line in LINES],
    "spaces": [line.replace(",", "  ") for line in LINES],
    "groups": ["Who,Values,,", *LINES],
    "units": [HEAD, ",kg/m²,mm,", *ROWS],
    "no units": [HEAD, ",-,-,", *ROWS],
    "total": [*LINES, "Total,49.5,4312,"],
    "mean": [*LINES, "", "Average,16.5,1437,", "Max,30.25,1712,"],
    "footnote": [*LINES, "", "Exported on Monday"],
    "joined": [*LINES[:2], f"\ufeff{HEAD}", *ROWS[1:], "\x1a"],
    "markdown": ["```", *(f"| {line.replace(',', ' | ')} |" for line in [HEAD, "---,--:,---,---", *ROWS]), "```"],
    "pandas": [f",{HEAD}", *(f"{n},{row}" for n, row in enumerate(ROWS))],
    "R": [HEAD, *(f'"{n}",{row}' for n, row in enumerate(ROWS, 1))],
    "one cell": [f'"{line}"' for line in LINES],
    "formulas": [HEAD, '="007",22.5,1712,male', *ROWS[1:]],
    "thousands": [HEAD, '007,22.5,"1,712",male', "b,(3.25),950,female", 'c,30.25,"1,650",Female.'],
    "German": ["ID;BMI;Height;Sex", "007;22,5;1.712;male", "b;−3,25;950;female", "c;30,25;1.650;female"],
    "French": ["id;bmi;height;sex", "007;22,5;1\xa0712;male", "b;3,25-;950;female", "c;3025%;１６５０;female"],
}


def table_of(tmp_path, lines, **options):
    (path := tmp_path / "t.csv").write_text("\r\n".join(lines), "utf-8", newline="")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MienWarning)
        return read_table(path, **options)


@pytest.mark.parametrize("having", [(), ("bmi",)])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(tmp_path, form, having):
    table = table_of(tmp_path, FORMS[form], having=having)
    assert table.column("id") == ["007", "b", "c"]
    assert table.matrix(["bmi", "height"]).tolist() == [[22.5, 1712], [-3.25, 950], [30.25, 1650]]
    assert table.labels("sex") == ["male", "female", "female"]


@pytest.mark.parametrize(
    ("lines", "values"),
    [
        (["id,x", "a,1", "b,2", "average,9"], [1, 2, 9]),
        (["id,x", "a,1", "b,2", "Max,2"], [1, 2, 2]),
        (["id,x", "total,1", "b,2", "total,3"], [1, 2, 3]),
        (["who,x", "a,NA", "b,2", "c,3"], [np.nan, 2, 3]),
        (["who,x", "", "a,1"], [1]),
        (["id,x", "#1,1", "#2,2"], [1, 2]),
        (["y,x", "NA,NA", "1,2", "3,4"], [np.nan, 2, 4]),
        (["id,x", "a,1", "b"], [1, np.nan]),
        (["id;x", "a;1,234", "b;0,5"], [1.234, 0.5]),
        (["id;x", "a;1.234", "b;2.345"], [1.234, 2.345]),
        (["id;x", "a;1.234,5", "b;1.000.000"], [1234.5, 1e6]),
    ],
)
def test_data_that_looks_like_clutter_stays(tmp_path, lines, values):
    np.testing.assert_array_equal(table_of(tmp_path, lines).numbers("x", missing=True), values)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["id;x", "a;1,234", "b;2,345"], "line 2: x is '1,234', which may be 1234 or 1.234"),
        (["id;x", "a;1,5", "b;1.234"], "line 3: x is '1.234', which may be"),
        (["id,x", "a,1,5", "b,2,5"], "line 2 has more cells"),
        (["id,x", "a,1", '"b,2', "c,3"], "line 3 opens a quote"),
        (["id,x,X", "a,1,2"], "two columns named 'x'"),
        (["id,x", "a,1", "b,#DIV/0!"], "line 3: x is '#DIV/0!'"),
        (["id,x", "a,1", "b,inf"], "not a number"),
        (["1,2", "3,4"], "no header"),
        (["id" + ",x" * 100_000], "over 100,000 cells"),
        (["PK\x03\x04"], "spreadsheet"),
    ],
)
def test_what_is_in_doubt_is_named(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        table_of(tmp_path, lines).numbers("x")


def test_labels_are_alike_only_where_people_would_say_so():
    assert len(set(map(rough, ["007", "7", "7.0", "７"]))) == len(set(map(rough, ["Zoe\u0308", "zoë.", " ZOË"]))) == 1
    assert len(set(map(rough, ["7", "70", "7.5", "7.000", "7a", "."]))) == 6
    assert len(set(map(loose, ["007", "7", "7.0", "Ann.", "ann", " ANN"]))) == 5


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.text("ab1 ,;\"'=+-@#|\né", max_size=6), st.floats(-1e12, 1e12)), min_size=1, max_size=5))
def test_what_we_write_reads_back(tmp_path_factory, rows):
    records = [{"x": value, "id": f"{text.lstrip()}z".lstrip("'")} for text, value in rows]
    (path := tmp_path_factory.getbasetemp() / "t.csv").write_bytes(encode_csv(["x", "id"], records))
    table = read_table(path, having=("id",))
    assert table.numbers("x").tolist() == [value for _, value in rows]
    assert table.column("id") == [record["id"].strip() for record in records]


def test_json_as_corrected_by_hand(tmp_path):
    (path := tmp_path / "a.json").write_text('// mine\n{"a": [1, 2,], /* b */ "b": "x//y, ]",\n}')
    assert read_json(path) == {"a": [1, 2], "b": "x//y, ]"}
    for text, message in (('{"a": 1, "A": 2}', "a is given twice"), ('/*\n*/{"a" 1}', "line 2"), ("[" * 9999, "deep")):
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            read_json(path, key=str.lower)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.dictionaries(st.text('a"\\/*#,]}`\n'), st.lists(st.text('a"\\/*#,]}`\n'), max_size=3), max_size=3))
def test_valid_json_is_left_as_it_is(tmp_path_factory, content):
    (path := tmp_path_factory.getbasetemp() / "a.json").write_text(json.dumps(content, indent=1))
    assert read_json(path) == content
