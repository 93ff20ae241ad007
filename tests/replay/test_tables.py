import math

import numpy as np
import pytest

from replay import tables
from replay.tables import read_table, write_table
from streams.errors import InputError
from tests.support.files import save

CLEAN = "onset\ttrial_type\n0.5\tface\n1234.25\thouse\n"


def read(tmp_path, content):
    table = read_table(save(tmp_path / "t.tsv", content), ["onset", "trial_type"])
    return table.numbers("onset").tolist(), table.text("trial_type")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").strip(),
        CLEAN.replace("\t", ", "),
        CLEAN.replace("\t", "   "),
        CLEAN.replace("\t", ";").replace(".", ","),
        CLEAN.replace("\n", "\t\t\n\t\n\n"),
        CLEAN.replace("onset\ttrial_type", " ONSET \tTrial Type"),
        CLEAN.replace("1234", "1,234"),
        CLEAN.replace("face", '"face"'),
        "Study 4, onset list\n\n" + CLEAN + "# checked, twice\n",
        CLEAN.replace("face\n", "face\nonset\ttrial_type\n"),
        "trial_type\tnote\tonset\tspare\nface\t\t.5\nhouse\t'\t1.23425E3\n",
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == ([0.5, 1234.25], ["face", "house"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "It is empty"),
        ("onset\tkind\n1\ta\n", "no column named trial_type.*onset, kind"),
        ("title\n" + CLEAN + "\nsoon\tcat\n", "line 6: onset 'soon' is not a number"),
        (CLEAN + "1_0\tcat\n", "line 4: onset '1_0'"),
        (CLEAN + "1e999\tcat\n", "line 4: onset '1e999'"),
        (CLEAN + "1,500\tcat\n", "line 4.*decimal or a thousands"),
        ("onset;trial_type\n0,5;a\n1.500;b\n", "line 3.*decimal comma"),
        ("onset,trial_type\n0,5,face\n", "line 2: 3 cells under 2"),
        (CLEAN + "7", "line 4: 1 cells under 2"),
        (CLEAN.replace("face", '"face'), "line 2.*quotes"),
        ("onset\tonset\ttrial_type\n1\t2\ta\n", "2 columns named onset"),
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        ("onset\ttrial_type" + "\tx" * 3000, "2,000 columns"),
        ("onset\ttrial_type" + "\tx" * 1000 + "\n1\ta" * 30_000, "20,000,000 cells"),
        ("onset\ttrial_type\n1\ta\t2\nb\n", "line 2: 3 cells under 2"),
    ],
    ids=lambda value: ascii(value[-30:]),
)
def test_faults_are_named(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


def test_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        read(tmp_path, CLEAN)


def test_written_text_is_never_a_formula_and_reads_back(tmp_path):
    labels = ["=1+1", "-ve", "@x", "'=a", "+", "-1", 'a\t"b"\nc', "Zoë", "#1", ""]
    numbers = [math.nan, -2.5, 0.1 + 0.2, *range(7)]
    write_table(tmp_path / "t.tsv", ["label", "number"], zip(labels, numbers, strict=True))
    lines = (tmp_path / "t.tsv").read_text("utf-8").splitlines()
    assert lines[1:4] == ["'=1+1\tn/a", "'-ve\t-2.5", "'@x\t0.3"]
    table = read_table(tmp_path / "t.tsv", ["label", "number"])
    assert table.text("label") == labels
    np.testing.assert_allclose(table.numbers("number"), numbers)
