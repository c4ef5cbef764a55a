"""Small files that would unpack to gigabytes are refused quickly."""

import gzip
import zipfile
from unittest.mock import patch

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import askance
from askance import AskanceError
from askance.sources.formats import sheet
from askance.sources.frames import Frame

ROW = b"1," + b"x" * 1000 + b"\n"


def packed(path):
    path.write_bytes(gzip.compress(b"a,b\n" + ROW * 9000))


def zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.csv", b"a,b\n" + ROW * 9000)


def shared_text(path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet().write_column(0, 0, ["note", *["x" * 30_000] * 300])


def own_fields(path):
    path.write_text("".join(f'{{"field{number}": 1}}\n' for number in range(2000)))


@pytest.mark.parametrize("write", [packed, zipped, shared_text, own_fields])
def test_a_file_that_grows_a_hundredfold_is_refused_by_name(tmp_path, monkeypatch, write):
    monkeypatch.setattr(sheet, "_ANY_GROWTH_UP_TO", 5_000_000)
    write(tmp_path / "small.dat")
    with pytest.raises(AskanceError, match=r"small.dat would take over 5 MB and over 100 times its size"):
        askance.profile(tmp_path / "small.dat")


def test_pandas_own_types_need_no_pyarrow():
    frame = pd.DataFrame({"card": pd.array(["a", None], "string"), "count": pd.array([1, None], "Int64")})
    with (
        patch("polars._utils.construction.other._PYARROW_AVAILABLE", False, create=True),
        patch("polars._utils.construction.series._PYARROW_AVAILABLE", False),
    ):
        assert Frame.open(frame)[0].frame.cast(pl.String).rows() == [("a", "1"), (None, None)]
