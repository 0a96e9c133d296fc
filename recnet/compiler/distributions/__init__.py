"""The distributions, each defined once over tensors: its checks, log density, mean, draw and EM counts.

To add one, give it a row in `recnet_dsl.network.families` and a class of the same name here. Importing this
package fills `LAWS`.
"""

from recnet.compiler.distributions import categorical, counts, inflated, multivariate, positive, real
from recnet.compiler.distributions.law import LAWS

__all__ = ["LAWS", "categorical", "counts", "inflated", "multivariate", "positive", "real"]
