"""This module ties a checkpoint's file to a model: it restores where the fit began, and checks the rest."""

from dataclasses import replace

from recnet.engine.state import State
from recnet.engine.training import Training
from recnet.learning.settings import Options
from recnet.model.resumption import Facts, check_facts, check_model, circumstances, warn_of_move
from recnet.storage.checkpoints import CheckpointFile
from recnet.storage.migration import first_options


class Checkpoint(CheckpointFile):
    """A fit calls `origin`, `recall` and `begin`, in this order, before its first epoch."""

    def origin(self, state: State) -> State:
        """Return the model as it was when the fit first began. `state` changes only a dtype left open."""
        if self._read is None:
            return state
        saved, engine = self._read[0], state.engine
        if engine.default_dtype and saved.dtype != engine.dtype.name and saved.text == engine.text:
            state.recast(saved.dtype)
        check_model(self._file, saved, state)
        with self.reading():
            return State.restored(replace(state.engine, default_dtype=False), self._restore(*self._read))

    def recall(self, options: Options, training: Training) -> Options:
        """Tell `training` what its parameters do not show of the fit's start. Return the options to use."""
        if self._read is None:
            return options
        with self.reading():
            notes = self._read[1].notes
            training.automatic, training.raw = list(map(str, notes["automatic"])), bool(notes["raw"])
        return first_options(options, training.state.engine.hidden) if training.raw else options

    def begin(self, training: Training, facts: Facts, epochs: int) -> None:
        """Start to follow a fit from its prepared model, or refuse to resume under other `facts`."""
        machine = circumstances(training.state.engine)
        if self._read is not None:
            with self.reading():
                stored_facts, stored_machine = (
                    dict(self._read[1].notes[key]) for key in ("facts", "machine")
                )
            check_facts(self._file, stored_facts, facts)
            self._require_at_most(epochs)
            self.moved = warn_of_move(self._file, stored_machine, machine)
        notes = {"facts": facts, "machine": machine, "automatic": training.automatic, "raw": training.raw}
        self._follow(training.state.saved(), notes)
