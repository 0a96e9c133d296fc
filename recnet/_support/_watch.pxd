cdef extern from "watch.h" nogil:
    ctypedef struct Watch:
        double period
        void* owner

    void watch_begin(Watch* watch, double period, bint (*attend)(Watch*) noexcept nogil, void* owner)
    bint watch_stopped(const Watch* watch)
    bint watch_look(Watch* watch)


cdef class Watcher:
    cdef Watch watch
    cdef object error

    cdef finish(self)
