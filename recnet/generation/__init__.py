"""Generation: a model's target is made node by node, for many sources and hypotheses at once."""
