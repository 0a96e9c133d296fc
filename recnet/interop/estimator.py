"""What the scikit-learn estimators share: their settings, and the model that these describe."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

import recnet_dsl
from recnet._support.arguments import ArgumentError, file_name, listing
from recnet.learning.history import History
from recnet.model import FilePath, Model
from recnet.model.compiling import compile_source
from recnet.structures import Structures
from recnet_dsl import ModelError, Network

_NESTED = "constants__"
_FIT_OPTIONS = tuple(
    name for name, p in inspect.signature(Model.fit).parameters.items() if p.kind is p.KEYWORD_ONLY
)


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Settings are kept as given and checked by `fit`, as scikit-learn asks."""

    _other_target = False
    """Whether the fit's `y` was at odds with what the training data held."""

    def __init__(
        self,
        path: FilePath | Model | Network,
        *,
        constants: Mapping[str, float] | None = None,
        target: str | None = None,
        given: tuple[str, ...] | None = None,
        dtype: DTypeLike | None = None,
        seed: int = 0,
        random_state: Any = None,
        threads: int | None = None,
        share: bool = True,
        backend: str = "compiled",
        validation: Structures | tuple[Structures, Any] | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        method: str | None = None,
        optimizer: str | None = None,
        learning_rate: float | None = None,
        schedule: str | Callable[[float], float] | None = None,
        weight_decay: float = 0.0,
        clip: float | None = None,
        patience: int | None = None,
        tolerance: float | None = None,
        watch: str | None = None,
        restarts: int | None = None,
        weights: str | None = None,
        class_weights: str | Mapping[str, Mapping[Any, float]] | None = None,
        freeze: Iterable[str] = (),
        callback: Callable[[Model, History], object] | None = None,
        inference: str = "exact",
        exact_objective: bool = True,
        progress: bool | None = False,
        **named: float,
    ) -> None:
        settings = dict(locals())
        self.__dict__.update({name: settings[name] for name in Estimator._get_param_names()})
        self._named = named

    def __init_subclass__(cls, **options: Any) -> None:
        """List, in the signature of a subclass's `__init__`, the settings that it passes on to this one."""
        super().__init_subclass__(**options)
        if (init := vars(cls).get("__init__")) is not None:
            own, inherited = inspect.signature(init), inspect.signature(super(cls, cls).__init__).parameters
            *listed, last = own.parameters.values()
            if last.kind is last.VAR_KEYWORD:
                added = [p for p in inherited.values() if p.kind >= p.KEYWORD_ONLY]
                init.__signature__ = own.replace(
                    parameters=listed
                    + [p for p in added if p.name not in own.parameters or p.kind is last.kind]
                )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A setting that is newer than the pickle takes its default."""
        listed = inspect.signature(Estimator.__init__).parameters.values()
        super().__setstate__({p.name: p.default for p in listed if p.kind is p.KEYWORD_ONLY} | state)

    def __getattr__(self, name: str) -> Any:
        if name in (named := self.__dict__.get("_named", {})):
            return named[name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__.get("_named", {}):
            name, value = "_named", self._named | {name: value}
        super().__setattr__(name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings. With `deep`, also each constant that was set, as `n` and as `constants__n`."""
        settings: dict[str, Any] = super().get_params(deep=False) | self._named
        if not deep or not isinstance(self.constants, Mapping | None):
            return settings
        constants = self._constants()
        return constants | {f"{_NESTED}{name}": value for name, value in constants.items()} | settings

    def set_params(self, **params: Any) -> Self:
        """Change settings. A constant goes by its own name, by `constants__NAME`, or inside `constants`."""
        own = self._get_param_names()
        self.__dict__.update({name: value for name, value in params.items() if name in own})
        others = {name: value for name, value in params.items() if name not in own}
        self._check_constants([name.removeprefix(_NESTED) for name in others])
        for name, value in others.items():
            if name.startswith(_NESTED):
                self.__dict__["constants"] = {**(self.constants or {}), name.removeprefix(_NESTED): value}
        # The spelling that was used last holds.
        replaced = {name.removeprefix(_NESTED) for name in others}
        if isinstance(params.get("constants"), Mapping):
            replaced |= set(params["constants"])
        kept = {k: v for k, v in self._named.items() if k.removeprefix(_NESTED) not in replaced}
        self._named = kept | {k: v for k, v in others.items() if not k.startswith(_NESTED)}
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_target" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _constants(self) -> dict[str, Any]:
        if not isinstance(self.constants, Mapping | None):
            raise ArgumentError(
                f"`constants` must map names to numbers, as {{'n': 128}} does, not {self.constants!r}"
            )
        return {**(self.constants or {}), **{k.removeprefix(_NESTED): v for k, v in self._named.items()}}

    def _source(self) -> tuple[str, str, dict[str, float]]:
        """The model's text, its name in messages, and the constants that it comes with."""
        source = self.path.network if isinstance(self.path, Model) else self.path
        if isinstance(source, Network):
            return source.text, source.file, dict(source.overrides)
        return recnet_dsl.read_model(file := file_name(source)), file, {}

    def _check_constants(self, names: list[str]) -> None:
        if not names:
            return
        try:
            text, file, overrides = self._source()
            known = dict(recnet_dsl.parse(text, file=file, constants=overrides).signature.constants)
        except (ModelError, ArgumentError):
            return  # A bad model is for `fit` to report.
        for name in names:
            if name not in known:
                raise ArgumentError(
                    f"Invalid parameter {name!r} for {type(self).__name__}: the constants of {file} are "
                    f"{listing(known)}, and the settings are {listing(self._get_param_names(), most=40)}"
                )

    def _compile(self) -> Model:
        self._check_constants([name.removeprefix(_NESTED) for name in self._named])
        text, file, overrides = self._source()
        seed = self.seed if self.random_state is None else self.random_state
        if hasattr(seed, "randint"):
            seed = int(check_random_state(seed).randint(2**31))
        model = compile_source(
            text,
            file=file,
            constants=overrides | self._constants(),
            dtype=self.dtype,
            seed=seed,
            threads=self.threads,
            share=self.share,
            backend=self.backend,
        )
        if (generator := model._state.engine.signature.generator) and generator.sources:
            raise ArgumentError(
                f"{file} generates trees, but an estimator predicts classes or numbers\n"
                "help: use the model's own `fit`, `generate` and `score`, and `data.folds` to cross-validate"
            )
        return model

    def _fit_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords for `Model.fit`, where those given to this call of `fit` come first."""
        for name in options:
            if name not in _FIT_OPTIONS:
                raise ArgumentError(f"`fit` takes no `{name}`; it takes {listing(_FIT_OPTIONS, most=40)}")
        own = [name for name in Estimator._get_param_names() if name in _FIT_OPTIONS and name != "seed"]
        return {name: getattr(self, name) for name in own} | dict(options)
