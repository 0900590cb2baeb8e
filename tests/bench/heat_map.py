"""Times DuckDB's query for one heat map over an export, at the zooms of the viewer's benchmark."""

import sys
import timeit
from functools import partial

import duckdb

BINS = 240
SHARES = (1, 0.9, 0.45, 0.045)
CELLS = """
SELECT device, (ts_ns - $since) // $step, floor(2 * log2(q2c_ns)), count(*)
FROM io WHERE ts_ns BETWEEN $since AND $until GROUP BY ALL"""


def draw(since: int, span: int) -> None:
    duckdb.execute(CELLS, {"since": since, "until": since + span, "step": span // BINS}).fetchall()


duckdb.read_parquet(f"{sys.argv[1]}/io/*/*/*.parquet").create_view("io")
[(first, last)] = duckdb.sql("SELECT min(ts_ns), max(ts_ns) FROM io").fetchall()
for share in SHARES:
    length = int((last - first) * share)
    seconds = sorted(timeit.repeat(partial(draw, (first + last - length) // 2, length), repeat=3, number=1))
    print(f"DuckDB, the heat map of {share:.1%}: {1000 * seconds[1]:.0f} ms")
