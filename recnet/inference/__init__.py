"""Inference on factor graphs whose shapes are known only at run time: junction trees and mean field."""
