"""A checkpoint of recnet 0.2.0 goes on as it began: with that release's defaults, and no standardising."""

from dataclasses import replace

import numpy as np

from recnet.learning.settings import LEARNING_RATES, Options
from recnet.storage import Resumable


def migrated(stored: Resumable) -> Resumable:
    """Add the notes and the arrays that a checkpoint of 0.2.0 lacks."""
    if "raw" in stored.notes:
        return stored
    facts = dict(stored.notes["facts"]) | {"`freeze`": None, "`schedule`": "constant"}
    arrays = {section: dict(groups) for section, groups in stored.arrays.items()}
    for groups in (groups for section, groups in arrays.items() if section != "origin"):
        course = groups["course"]
        merits = np.full(len(course["objective"]) + 1, -np.inf)
        if best := int(course["best_epoch"].item()):
            merits[best] = course["merit"].item()
        groups["stage"] = {"merits": merits, "handed_over": np.array(-1), "collapsed": np.array(0)}
    return Resumable({**stored.notes, "facts": facts, "automatic": [], "raw": True}, arrays)


def first_options(options: Options, hidden: bool) -> Options:
    """Fill in the options that were left out with the defaults of 0.2.0."""
    method = options.method or ("em" if hidden else "gradient")
    options = replace(options, method=method, restarts=options.restarts or 1)
    if method != "gradient" or options.learning_rate is not None:
        return options
    rates = {str(name): rate for name, rate in LEARNING_RATES.items()}
    return replace(options, learning_rate=rates[options.optimizer or "adam"])
