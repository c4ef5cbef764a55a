"""The limits on the size of an input, which every reader keeps."""

from askance.basics.errors import AskanceError

MOST_COLUMNS = 10_000
LONGEST_CELL = 1_000_000  # Bytes.
DEEPEST_JSON = 32
LARGEST_WORKBOOK = 2_000_000_000  # Bytes, unpacked.
MOST_WORKBOOK_CELLS = 100_000_000


def require_few_columns(name: str, count: int) -> None:
    if count > MOST_COLUMNS:
        raise AskanceError(f"{name} has over {MOST_COLUMNS:,} columns, which is the limit. Keep those that matter.")


def cell_too_long(where: str) -> AskanceError:
    remedy = "Shorten it, or close its quote."
    return AskanceError(f"{where} has a cell of over {LONGEST_CELL:,} bytes, which is the limit. {remedy}")
