from recnet.verify.random_data import random_structures

__all__ = ["random_structures"]
