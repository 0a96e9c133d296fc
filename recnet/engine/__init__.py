"""An engine is a model's back end, with the alphabets, parameters and data that it computes on."""
