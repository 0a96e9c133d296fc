"""Figures of a fitted model on data, drawn by matplotlib.

Each function draws on the axes `ax`, or on those of a new figure, and returns them.
"""

from recnet.plot.alignment import attention
from recnet.plot.diagnostics import autocorrelation, quantiles
from recnet.plot.series import forecast, smoothed, states
from recnet.plot.shares import attributions
from recnet.plot.trees import ancestors

__all__ = [
    "ancestors",
    "attention",
    "attributions",
    "autocorrelation",
    "forecast",
    "quantiles",
    "smoothed",
    "states",
]
