"""A model compiled by recnet. Edit the model and compile it again, not these files."""

from recnet.package import PackagedModel, open_package

__all__ = ["Model"]


class Model(PackagedModel):
    _library = open_package(__file__)
