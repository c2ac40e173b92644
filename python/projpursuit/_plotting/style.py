"""The colors, markers and line styles of all plots.

Results are blue, reference data gray and outliers vermilion. A cutoff is a dashed line.
"""

from typing import Any

# The Okabe-Ito palette, which is distinguishable with color vision deficiency.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442", "#000000")
PRIMARY_COLOR, HIGHLIGHT_COLOR, BACKGROUND_COLOR = PALETTE[0], PALETTE[3], "#999999"
MARKERS = "os^Dv"
REFERENCE_LINE_STYLE: dict[str, Any] = {"color": "0.3", "linewidth": 1, "linestyle": "--"}
"""The line style of a cutoff or a threshold."""
