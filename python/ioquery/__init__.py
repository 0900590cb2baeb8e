"""SQL, analyses and a diagnosis over iorec's recordings of Linux storage.

import ioquery

with ioquery.open("/run/iorec", since="10m") as recording:
    print(recording.diagnose())
    frame = recording.latency(by="cgroup", op="read").to_pandas()
"""

from ._diagnosis import Diagnosis, Evidence, Finding, RunnerUp
from ._errors import Error, QueryError, RecordingError, RecordingWarning, UsageError
from ._heatmap import Heatmap
from ._native import __version__
from ._recording import Recording, open
from ._result import Result

__all__ = [
    "Diagnosis",
    "Error",
    "Evidence",
    "Finding",
    "Heatmap",
    "QueryError",
    "Recording",
    "RecordingError",
    "RecordingWarning",
    "Result",
    "RunnerUp",
    "UsageError",
    "__version__",
    "open",
]
