"""Invents logos, draws spoilt copies of them, and finds the tree of nested contours in an image."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

SIZE = 112
PLANE = np.add.outer(1j * np.linspace(-1, 1, SIZE), np.linspace(-1, 1, SIZE))
DISC = 0
FEATURES = 7
SMALLEST = 12  # pixels; a contour around fewer is noise


class Shape(NamedTuple):
    """A disc or a regular polygon. Its centre and its outer radius are fractions of the logo's."""

    sides: int
    centre: complex
    radius: float
    dark: bool
    within: tuple[int, ...] = ()
    """The sides of the shapes around it."""


def catalogue(count: int, random: np.random.Generator) -> list[list[Shape]]:
    """Random logos, none of which is another one turned or mirrored."""
    logos = {}
    while len(logos) < count:
        logo = invent(random)
        logos[tuple(sorted((*shape.within, shape.sides) for shape in logo))] = logo
    return list(logos.values())


def invent(random: np.random.Generator) -> list[Shape]:
    """A shape that holds one to three others, and so on inwards while there is room."""
    shapes = [Shape(random.choice([DISC, 6]), 0, 1, True)]
    for outer in shapes:
        room = outer.radius * (np.cos(np.pi / outer.sides) if outer.sides else 1)
        if room < 0.25 or (len(shapes) > 1 and random.random() < 0.25):
            continue
        count = random.integers(1, 4) if room > 0.5 else 1
        offset, radius = [(0, 0.65), (0.48, 0.39), (0.53, 0.36)][count - 1]
        for turn in np.exp(2j * np.pi * np.arange(count) / count):
            centre = outer.centre + offset * room * turn
            sides, within = random.choice([DISC, 3, 4]), (*outer.within, outer.sides)
            shapes.append(Shape(sides, centre, radius * room, not outer.dark, within))
    return shapes


def draw(logo: list[Shape], random: np.random.Generator) -> np.ndarray:
    """The logo at a random angle and size, with up to four blots and a tenth of its pixels flipped."""
    plane = PLANE * np.exp(2j * np.pi * random.random()) / random.uniform(0.75, 0.95)
    blots = [
        Shape(DISC, complex(*random.uniform(-0.7, 0.7, 2)), random.uniform(0.04, 0.1), random.random() < 0.5)
        for _ in range(random.integers(5))
    ]
    image = np.zeros(plane.shape, bool)
    for shape in logo + blots:
        z = (plane - shape.centre) / shape.radius
        inside = np.abs(z) < 1
        for side in range(shape.sides):
            inside &= (z * np.exp(2j * np.pi * side / shape.sides)).real < np.cos(np.pi / shape.sides)
        image[inside] = shape.dark
    return image ^ (random.random(image.shape) < 0.1)


def contours(image: np.ndarray) -> dict:
    """A record with a node per contour, over those just inside it. The root is the frame."""
    smooth = np.pad(ndimage.gaussian_filter(image.astype(float), 1) > 0.5, 1)
    # With corners joining dark pixels but not light ones, every region lies within exactly one other.
    regions, light = ndimage.label(~smooth)
    regions[smooth] = ndimage.label(smooth, np.ones((3, 3)))[0][smooth] + light
    labels, firsts = np.unique(regions, return_index=True)
    rows, columns = np.indices(regions.shape)
    points = columns + 1j * rows
    children, features, inner = [], [], {label: [] for label in labels}
    enclosed = {label: [points[regions == label]] for label in labels}
    # The pixel above a region's first belongs to the region around it, so later regions are further in.
    for first in np.sort(firsts)[:0:-1]:
        label, around = regions.flat[first], regions.flat[first - regions.shape[1]]
        pixels = np.concatenate(enclosed[label])
        enclosed[around].append(pixels)
        if len(pixels) >= SMALLEST:
            inner[around].append(len(children))
            children.append(inner[label])
            features.append(describe(pixels, label > light))
    return {
        "children": [*children, inner[regions[0, 0]]],
        "nodes": {"features": [*features, [0.0] * FEATURES]},
    }


def describe(pixels: np.ndarray, dark: bool) -> list[float]:
    """What no rotation changes: size, colour, distance from the middle, and four rotational symmetries."""
    z = pixels - pixels.mean()
    symmetries = [2 * abs(np.sum(z**k)) / np.sum(np.abs(z) ** k) for k in (2, 3, 4, 6)]
    distance = abs(pixels.mean() - (SIZE + 1) / 2 * (1 + 1j))
    return [np.log(len(pixels)) / 2 - 2, 2.0 * dark - 1, 4 * distance / SIZE, *symmetries]
