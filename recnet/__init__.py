"""A modelling language and compiler for learning on sequences, trees and DAGs."""
