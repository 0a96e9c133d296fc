"""Frontier-to-root tree automata, and rules in and out of trainable models."""

from recnet.automata.automaton import Automaton
from recnet.automata.extraction import extract
from recnet.automata.injection import inject

__all__ = ["Automaton", "extract", "inject"]
