"""The size of the blocks in which large arrays are worked through."""

from collections.abc import Iterator

# Two megabytes of doubles: small enough for the cache, large enough to hide Python's overhead.
BLOCK_VALUES = 1 << 18


def row_blocks(n_rows: int, values_per_row: int) -> Iterator[slice]:
    """Split the rows into runs of about `BLOCK_VALUES` values, and of at least one row."""
    step = max(1, BLOCK_VALUES // max(1, values_per_row))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))
