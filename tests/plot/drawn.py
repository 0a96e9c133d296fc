"""What a figure holds, read back from its artists."""

import numpy as np

import recnet


def model_of(text, **params):
    model = recnet.compile_source(text, backend="reference")
    model.params.update(params)
    return model


def artist(ax, label):
    (found,) = [each for each in ax.get_children() if each.get_label() == label]
    return found


def edges(band, places):
    """The lower and the upper edge of a filled band at these places."""
    corners = np.concatenate([path.vertices for path in band.get_paths()])
    heights = [corners[np.isclose(corners[:, 0], place), 1] for place in places]
    return np.array([[own.min(), own.max()] for own in heights]).T


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]
