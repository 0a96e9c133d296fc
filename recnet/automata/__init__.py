"""Frontier-to-root tree automata, their injection into trainable models, and their extraction from them."""

from recnet.automata.automaton import Automaton
from recnet.automata.extraction import extract
from recnet.automata.injection import inject

__all__ = ["Automaton", "extract", "inject"]
