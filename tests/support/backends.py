"""A model's back end, called directly: it has more to say than `Model` passes on."""

from functools import partial


class Bound:
    """`bound.posteriors()` is the back end's `posteriors(params, data)`, and likewise for the others."""

    def __init__(self, model, structures, *, mean_field=False):
        state = model._state
        self.model, self.params, self.data = model, state.arrays, state.bind(structures)
        self.backend = state.engine.backend.mean_field() if mean_field else state.engine.backend

    def __getattr__(self, name):
        return partial(getattr(self.backend, name), self.params, self.data)
