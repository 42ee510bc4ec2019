"""Fail unless the report in a folder reached every planned bin and kernel variant."""

import sys
from pathlib import Path

from opconform.reports.store import read_report
from opconform.reports.terminal import gap_lines

sys.exit("\n".join(gap_lines(read_report(Path(sys.argv[1])))) or 0)
