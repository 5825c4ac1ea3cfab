"""A full row is data, whatever is passed over or merged is said, and a line with two readings is an error."""

import numpy as np
import openpyxl
import pytest

from mien.curate.acceptability.ratings import read_ratings
from mien.curate.server.answers import COLUMNS
from mien.errors import InputError, collected_warnings
from mien.expression.reading.training import read_labels
from mien.io.tables import encode_csv
from mien.io.tables.reading import has_column, read_table
from mien.quality.evaluation.samples import read_samples
from mien.quality.recognition.labelled import labelled_photos
from mien.shape.data.attributes import read_attributes
from mien.shape.data.landmark_tables import ENDINGS, read_landmark_table
from mien.study.analysis.trials import read_trials

pytestmark = pytest.mark.filterwarnings("ignore::mien.errors.MienWarning")
TRIALS = "observer,condition_A,condition_B,is_A_selected"


@pytest.fixture
def saved(tmp_path):
    def save(*lines, name="t.csv"):
        (tmp_path / name).write_text("\n".join(lines), "utf-8")
        return tmp_path / name

    return save


def said(function, *arguments, **options):
    with collected_warnings() as messages:
        result = function(*arguments, **options)
    return result, "\n".join(messages)


def workbook(path, hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("first", ["filename", "picture"])
def test_a_failed_first_score_is_not_a_heading(cli, saved, first):
    scores = saved(f"{first},sharpness", "img00.jpg,failed", *(f"img{k:02}.jpg,{k}" for k in range(1, 9)))
    pairs = saved("a,b,similarity", *(f"img{k:02}.jpg,img{k + 1:02}.jpg,0.{k}" for k in range(8)), name="p.csv")
    assert "line 2: sharpness is 'failed'" in cli("quality", "edc", "--quality", scores, "--pairs", pairs).errors[0]


@pytest.mark.parametrize("first", ["filename", "picture"])
@pytest.mark.parametrize("noted", [[29], range(40)])
def test_a_note_in_a_column_without_a_heading_moves_no_header(saved, first, noted):
    rows = [f"img{k}.jpg,{'NA' if k == 29 else k},{'retake' * (k in noted)}" for k in range(40)]
    table, words = said(read_table, saved(f"{first},sharpness,", *rows))
    assert (table.names, len(table)) == ([first, "sharpness"], 40)
    assert "column 3 (it has no heading)" in words


def test_observers_named_like_remarks_keep_their_trials(saved):
    rows = [f"{who},x,y,{k % 2}" for who in ("# 1", "# 2", "3", "4") for k in range(6)]
    trials, words = said(read_trials, saved(TRIALS, *rows))
    assert len(trials) == 24 and set(trials.column("observer")) == {"# 1", "# 2", "3", "4"}
    assert "read as data" in words


@pytest.mark.parametrize("first", ["NA,NA,NA", "NA,,", "NA,NA,", ",NA,NA", "NA,failed,failed", "a,mm,mm"])
def test_a_first_row_without_numbers_stays(saved, first):
    assert read_table(saved("x,y,z", first, "1,2,3", "4,5,6")).lines == [2, 3, 4]


def test_what_is_passed_over_is_said(saved):
    lines = ["My study", "id,x", ",mm", "a,1", "# later", "id,x", "b,2"]
    assert "line 1 ('My study'), line 3 ('mm'), line 5 ('# later'), line 6" in said(read_table, saved(*lines))[1]
    assert "line 4 ('Total 3'), line 6" in said(read_table, saved("id,x", "a,1", "b,2", "Total,3", "", "Bye"))[1]
    assert said(read_table, saved("id,x", "a,1", "", "b,2"))[1] == ""
    samples, words = said(read_samples, saved("id,x,y", "a,1,bad", "a,1,bad", "b,2,bad", "c,3,1"))
    assert "line 3" in words and "column y" in said(samples.score_columns)[1]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["who,x,", "a,failed,retake", "b,2,fine", "c,3,fine"], "line 1 or line 2"),
        (["a,1", "id,x", "b,2"], "line 1 or line 2"),
        (["id,x,note", "a,1,", "# 2,5"], "line 3 could be a remark or a row"),
        (["id,x", "a,1", "b,2", "Total,7"], "line 4 is not the sum"),
    ],
)
def test_two_readings_stop(saved, lines, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(*lines))


@pytest.mark.parametrize(("one", "other"), [("007", "7"), ("Ann.", "ann")])
def test_people_whose_names_differ_stay_two(saved, one, other):
    rows = [dict(zip(COLUMNS, row, strict=True)) for row in [(one, "h", 1, "random"), (other, "h", 0, "random")]]
    ratings, words = said(read_ratings, saved(encode_csv(COLUMNS, rows).decode().replace("\r", "")), ["h"], one)
    assert (ratings.raters, ratings.votes.tolist()) == ((one, other), [[1], [0]]) and "kept apart" in words
    first, second = (saved(TRIALS, f"{who},x,y,1", name=f"{k}.csv") for k, who in enumerate((one, other)))
    assert read_trials([first, second]).column("observer").tolist() == [one, other]
    labels = saved("file,identity,AU12", f"a.jpg,{one},1", f"b.jpg,{other},0")
    assert [photo.identity for photo in labelled_photos(labels)] == [one, other]
    assert len(set(read_labels(labels)[1])) == 2


def test_letter_case_merges_raters_aloud_and_overwrites_no_vote(saved):
    ratings, words = said(read_ratings, saved("rater,id,accept", "Ann,a,0", "ann,b,0", "Ann,a,1"), ["a", "b"], "Ann")
    assert ratings.votes.tolist() == [[1, 0]] and "'ann' is taken as 'Ann'" in words and "line 2" in words
    with pytest.raises(InputError, match="lines 2 and 3"):
        read_ratings(saved("rater,id,accept", "Ann,a,1", "ann,a,0"), ["a"], "Ann")


def test_ids_that_lost_their_zeros_match_only_if_nothing_else_could(saved):
    ratings, words = said(read_ratings, saved("rater,id,accept", "a,7,1"), ["007", "008"], "a")
    assert ratings.votes[0, 0] == 1 and "'7' is taken as '007'" in words
    both = saved("rater,id,accept", "a,007,1", "a,7,0")
    assert read_ratings(both, ["007"], "a", strict=False).votes.tolist() == [[1]]
    assert read_ratings(both, ["7", "007"], "a").votes.tolist() == [[0, 1]]
    found, words = said(read_attributes, saved("id,age", "007,1", "7,2", "8,3"), ["007", "008"], target="age")
    assert found.target.values.ravel().tolist() == [1, 3] and "'8' is taken as '008'" in words


def test_a_workbook_reads_as_its_table(tmp_path):
    rows = [["Scores"], [], ["id", "x", "ok"], ["007", 1.234, True], [7, "#N/A", False], ["c\nd", "#DIV/0!", True]]
    path = workbook(tmp_path / "a.XLSX", Notes=[["Made by hand"], ["on a Monday"]], Data=rows)
    table, words = said(read_table, path)
    assert table.column("id") == ["007", "7", "c d"] and table.flags("ok").tolist() == [True, False, True]
    assert "'Data' is read" in words and has_column(path, "ok")
    np.testing.assert_array_equal(table.take([0, 1]).numbers("x", missing=True), [1.234, np.nan])
    with pytest.raises(InputError, match="line 6: x is '#DIV/0!'"):
        table.numbers("x", missing=True)


def test_a_workbook_with_two_tables_stops_unless_one_is_meant(tmp_path, saved):
    sheets = {"One": [["id", "x"], ["a", 1]], "Two": [["id", "y"], ["b", 2]]}
    with pytest.raises(InputError, match="sheets One, Two"):
        read_table(path := workbook(tmp_path / "a.xlsx", **sheets))
    assert read_table(path, having=("y",)).column("id") == ["b"]
    assert read_table(workbook(path, hidden=["One"], **sheets)).column("id") == ["b"]
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read_table(saved("id,x", name="b.xlsx"))


def test_landmarks_in_a_workbook(tmp_path):
    names = [f"{axis}_{k}" for axis in "xyXYZ" for k in range(3)]
    path = workbook(tmp_path / "a.xlsx", OpenFace=[["frame", *names], [1, *range(15)]])
    assert read_landmark_table(path, pixels=True).points.tolist() == [[[0, 3], [1, 4], [2, 5]]]
    assert path.suffix in ENDINGS
