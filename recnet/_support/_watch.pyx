"""Lets Python's signal handlers run while compiled code works, and stops the work if one of them raises."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

import threading

PERIOD = 0.1
"""The seconds between two runs of the handlers. Each takes the GIL, and may have to wait for it."""


def run_handlers():
    PyErr_CheckSignals()


cdef class Watcher:
    """The `watch` of one call that releases the GIL."""

    def __cinit__(self):
        watch_begin(&self.watch, PERIOD, _attend, <void*>self)

    cdef finish(self):
        """Raise what a handler raised."""
        if self.error is not None:
            try:
                raise self.error
            finally:
                self.error = None


cdef bint _attend(Watch* watch) noexcept with gil:
    try:
        run_handlers()
        if threading.get_ident() != threading.main_thread().ident:
            watch.period = INFINITY
    except BaseException as error:
        (<Watcher>watch.owner).error = error
        return True
    return False
