"""EM on dynamax's filter, differentiated: the fastest way found to its counts. Compiling is not timed."""

import jax
import jax.numpy as jnp
from dynamax.hidden_markov_model import hmm_filter

from contenders import Base
from hidden_workload import HiddenWorkload

jax.config.update("jax_enable_x64", True)


@jax.jit
def _log_likelihood(tables: dict[str, jax.Array], symbols: jax.Array) -> jax.Array:
    move, scores = tables["move"], jnp.log(tables["emit"]).T
    return jax.vmap(lambda row: hmm_filter(move[-1], move[:-1], scores[row]).marginal_loglik)(symbols).sum()


@jax.jit
def _iteration(tables: dict[str, jax.Array], symbols: jax.Array) -> dict[str, jax.Array]:
    counts = jax.tree.map(jnp.multiply, tables, jax.grad(_log_likelihood)(tables, symbols))
    return {name: table / table.sum(-1, keepdims=True) for name, table in counts.items()}


class Runner(Base):
    def __init__(self, workload: HiddenWorkload, _: int) -> None:
        self.tables = self.first = jax.tree.map(jnp.asarray, workload.tables())
        self.symbols = jnp.asarray(workload.symbols())

    def loss(self) -> float:
        return -float(_log_likelihood(self.tables, self.symbols))

    def steps(self, count: int | None) -> None:
        self.tables = self.first
        for _ in range(count or 1):
            self.tables = _iteration(self.tables, self.symbols)
        jax.block_until_ready(self.tables)

    def train(self, passes: int) -> None:
        self.steps(passes)
