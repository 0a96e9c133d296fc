"""EM on dynamax's filter, differentiated: the fastest way found to its counts. Compiling is not timed."""

import jax
import jax.numpy as jnp
from dynamax.hidden_markov_model import hmm_filter

from contenders import InParts
from hidden_workload import CHECKED_ITERATIONS, HiddenWorkload

jax.config.update("jax_enable_x64", True)


@jax.jit
@jax.value_and_grad
def _log_likelihood(tables: dict[str, jax.Array], symbols: jax.Array) -> jax.Array:
    move, scores = tables["move"], jnp.log(tables["emit"]).T
    return jax.vmap(lambda row: hmm_filter(move[-1], move[:-1], scores[row]).marginal_loglik)(symbols).sum()


class Runner(InParts):
    """The sequences go in batches, which may fit a cache. Only the E-step is timed."""

    def __init__(self, workload: HiddenWorkload, *, batch: int) -> None:
        self.tables, symbols = jax.tree.map(jnp.asarray, workload.tables()), workload.symbols()
        self.batches = [jnp.asarray(symbols[at : at + batch]) for at in range(0, len(symbols), batch)]
        self.sizes = [rows.size for rows in self.batches]

    def check(self) -> list[float]:
        tables, losses = self.tables, []
        for _ in range(CHECKED_ITERATIONS + 1):
            parts = [_log_likelihood(tables, rows) for rows in self.batches]
            log_likelihood, slopes = jax.tree.map(lambda *terms: sum(terms), *parts)
            counts = jax.tree.map(jnp.multiply, tables, slopes)
            tables = {name: table / table.sum(-1, keepdims=True) for name, table in counts.items()}
            losses.append(-float(log_likelihood))
        return [losses[0], losses[-1]]

    def run_part(self, index: int) -> None:
        jax.block_until_ready(_log_likelihood(self.tables, self.batches[index]))
