# cython: boundscheck=False, wraparound=False, cdivision=True
"""The closed step of a table. In NumPy it is a dozen calls, which on small tables rival the E-step."""

from libc.float cimport DBL_MIN


def normalise(double[:, ::1] rows, const double[:, ::1] present, double slot, double least, bint covered):
    """Turn counts into probabilities, in place. See `table_rows`.

    `slot` is the pseudo-count of each row's last entry, or 0. No entry falls below `least` that has counts
    or, if it is `covered` by a prior, that is above zero at present.
    """
    if rows.shape[0] != present.shape[0] or rows.shape[1] != present.shape[1]:
        raise ValueError("the counts do not have the shape of the table")
    cdef Py_ssize_t i, j, width = rows.shape[1]
    cdef double total, kept, others
    for i in range(rows.shape[0] if width else 0):
        total = 0
        for j in range(width):
            total += rows[i, j]
        if not total > DBL_MIN:
            for j in range(width):
                rows[i, j] = present[i, j]
            continue
        for j in range(width):
            rows[i, j] /= total
        if slot:
            kept, others = max(rows[i, width - 1], min(present[i, width - 1], slot / (total + slot))), 0
            for j in range(width - 1):
                others += rows[i, j]
            for j in range(width - 1 if others > 0 else 0):
                rows[i, j] *= (1 - kept) / others
            rows[i, width - 1] = kept
        for j in range(width):
            if rows[i, j] < least:
                rows[i, j] = least if (present[i, j] if covered else rows[i, j]) > 0 else 0
