"""The base of every preprocessing step, imputer, selector and clusterer.

A method declares its settings once. Widgets, recipe validation, the report and the contract tests all read
that declaration, so a new method is one module in its family's package.
"""

import dataclasses
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import Annotated, Any, ClassVar, Self, dataclass_transform

import numpy as np
import pydantic
from sklearn.base import BaseEstimator

from core.exceptions import InputError
from core.utils.text import format_list


@dataclass(frozen=True)
class Setting:
    """The declaration of one user-configurable parameter of a method.

    Attributes
    ----------
    name : str
        The parameter name.
    annotation : type
        The declared type.
    default : object
        The default value.
    title, help : str
        The widget label and tooltip.
    minimum, maximum : float or None
        Inclusive bounds.
    only_if : tuple of str
        The name of another setting, then the values of it for which this one applies. Empty means always.
    """

    name: str
    annotation: Any
    default: Any
    title: str
    help: str
    minimum: float | None = None
    maximum: float | None = None
    only_if: tuple[str, ...] = ()

    @cached_property
    def _adapter(self) -> pydantic.TypeAdapter[Any]:
        bounds = pydantic.Field(ge=self.minimum, le=self.maximum)
        config = pydantic.ConfigDict(allow_inf_nan=False)
        bounded_type: Any = Annotated[self.annotation, bounds]
        return pydantic.TypeAdapter(bounded_type, config=config)

    def check(self, value: Any, owner_title: str) -> Any:
        """Validate a value, and convert it to the declared type.

        Parameters
        ----------
        value : object
            The value to validate.
        owner_title : str
            The prefix of the error message.

        Returns
        -------
        object
            The converted value. Lists become tuples, so it is hashable and equal after a JSON round trip.

        Raises
        ------
        InputError
            If `value` has the wrong type, is not finite, or is out of bounds.
        """
        try:
            return self._adapter.validate_python(
                value.tolist() if isinstance(value, np.ndarray | np.generic) else value
            )
        except pydantic.ValidationError as error:
            reason = error.errors()[0]["msg"].replace("Input should", "It should")
            raise InputError(f"{owner_title}: {self.name} cannot be {value!r:.60}. {reason}.") from None


_SETTINGS: dict[type, dict[str, Setting]] = {}


def declare_setting[T](
    default: T,
    title: str,
    help: str,
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    only_if: tuple[str, ...] = (),
) -> T:
    """Declare a user-configurable field of a `Method`.

    Parameters
    ----------
    default : object
        The default value.
    title : str
        The widget label.
    help : str
        The tooltip, which states the effect of changing the value.
    minimum, maximum : float, optional
        Inclusive bounds.
    only_if : tuple of str, default=()
        The name of another setting, then the values of it for which this one applies.

    Returns
    -------
    dataclasses.Field
        Typed as `default`, so that the class attribute type-checks.
    """
    metadata = {"title": title, "help": help, "minimum": minimum, "maximum": maximum, "only_if": only_if}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass_transform(kw_only_default=True, eq_default=False)
class Method(BaseEstimator):
    """A scikit-learn estimator whose annotated class attributes are its parameters.

    Parameters declared with `declare_setting` are settings, and are stored in a recipe. The others (`axis`,
    `n_clusters`, `random_state`) are context, which `run` supplies. Fitted attributes end in an underscore
    and are not annotated on the class.

    Attributes
    ----------
    name : str
        The identifier in a recipe. Defining it registers the class.
    title, description, citation : str
        Text for menus and reports.
    kind : str
        The name of the family in messages, such as "preprocessing step".
    position : int
        The sort key in menus, ascending.
    is_registered : bool
        False keeps a method that only a pipeline creates out of menus and recipes.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    description: ClassVar[str]
    citation: ClassVar[str] = ""
    kind: ClassVar[str]
    position: ClassVar[int] = 100
    is_registered: ClassVar[bool] = True

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        dataclass(cls, kw_only=True, eq=False, repr=False)

    @classmethod
    def get_registry(cls) -> dict[str, type[Self]]:
        """Import the family's package, and collect the subclasses that define `name`.

        Returns
        -------
        dict of str to type
            The classes by name, sorted by `position`.
        """
        _import_sibling_modules(cls.__module__)
        methods, pending = [], [cls]
        while pending:
            method = pending.pop()
            pending += method.__subclasses__()
            if "name" in vars(method) and method.is_registered:
                methods.append(method)
        return {method.name: method for method in sorted(methods, key=lambda m: (m.position, m.name))}

    @classmethod
    def get_by_name(cls, name: str) -> type[Self]:
        """Look up a method of this family.

        Parameters
        ----------
        name : str
            The registered name.

        Returns
        -------
        type
            The method class.

        Raises
        ------
        InputError
            If `name` is not registered.
        """
        registry = cls.get_registry()
        if name not in registry:
            raise InputError(f"There is no {cls.kind} {name!r}. Choose from {', '.join(registry)}.")
        return registry[name]

    @classmethod
    def get_declared_settings(cls) -> dict[str, Setting]:
        """Return the setting declarations.

        Returns
        -------
        dict of str to Setting
            By name, in declaration order.
        """
        if cls not in _SETTINGS:
            _SETTINGS[cls] = {
                field.name: Setting(field.name, field.type, field.default, **field.metadata)
                for field in dataclasses.fields(cls)
                if field.metadata
            }
        return _SETTINGS[cls]

    @classmethod
    def check_settings(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Validate setting values.

        Parameters
        ----------
        values : mapping of str to object
            Values by setting name.

        Returns
        -------
        dict of str to object
            The values in their declared types.

        Raises
        ------
        InputError
            If a name is unknown or a value is invalid.
        """
        settings = cls.get_declared_settings()
        if unknown := values.keys() - settings.keys():
            hint = f"It has {format_list(settings, 20)}." if settings else "It has none."
            raise InputError(f"{cls.title} has no setting {format_list(sorted(unknown))}. {hint}")
        return {name: settings[name].check(value, cls.title) for name, value in values.items()}

    def get_settings(self) -> dict[str, Any]:
        """Return the validated setting values of this instance.

        Returns
        -------
        dict of str to object
            Values by setting name.

        Raises
        ------
        InputError
            If a value is invalid.
        """
        return self.check_settings({name: getattr(self, name) for name in self.get_declared_settings()})

    def set_context(self, **context: Any) -> Self:
        """Set context parameters in place.

        Parameters
        ----------
        **context : object
            Values by parameter name. Names that the method does not declare are ignored.

        Returns
        -------
        self
            This instance.
        """
        fields = vars(type(self))["__dataclass_fields__"]
        for name in context.keys() & fields.keys():
            setattr(self, name, context[name])
        return self


@cache
def _import_sibling_modules(module_name: str) -> None:
    package = import_module(module_name.rpartition(".")[0])
    for sibling in pkgutil.iter_modules(package.__path__):
        import_module(f"{package.__name__}.{sibling.name}")


# "emsc", {"name": "emsc", "order": 3}, ("emsc", {"order": 3}) or EMSC(order=3).
type MethodSpecLike = str | Mapping[str, Any] | tuple[str, Mapping[str, Any]] | Method | MethodSpec[Any]


@dataclass(frozen=True, eq=False)
class MethodSpec[M: Method]:
    """An immutable specification of a method and its settings. With default settings it equals its name.

    Attributes
    ----------
    method : type
        The method class.
    changed : tuple of (str, object)
        The settings that differ from their defaults, in declaration order.
    """

    method: type[M]
    changed: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def parse(cls, family: type[M], spec: MethodSpecLike) -> Self:
        """Parse and validate a method specification.

        Parameters
        ----------
        family : type
            The base class whose registry is searched.
        spec : MethodSpecLike
            A name, a mapping with "name", a (name, settings) pair, a `Method` or a `MethodSpec`.

        Returns
        -------
        MethodSpec
            The normalised specification.

        Raises
        ------
        InputError
            If the form, the name or a setting is invalid.
        """
        match spec:
            case MethodSpec():
                name, settings = spec.name, dict(spec.changed)
            case Method():
                name, settings = spec.name, spec.get_settings()
            case str():
                name, settings = spec, {}
            case {"name": str(name), **rest}:
                settings = {str(key): value for key, value in rest.items()}
            case [str(name), {**rest}]:
                settings = {str(key): value for key, value in rest.items()}
            case _:
                raise InputError(
                    f'A {family.kind} is a name, or a mapping such as {{"name": ..., "setting": ...}}, '
                    f"not {spec!r:.60}."
                )
        method = family.get_by_name(name.strip().lower())
        validated = method.check_settings(settings)
        defaults = {key: setting.default for key, setting in method.get_declared_settings().items()}
        return cls(
            method,
            tuple(
                (key, validated[key])
                for key in defaults
                if validated.get(key, defaults[key]) != defaults[key]
            ),
        )

    @property
    def name(self) -> str:
        """The registered name of the method."""
        return self.method.name

    @property
    def settings(self) -> dict[str, Any]:
        """The value of every setting, including defaults."""
        return {key: setting.default for key, setting in self.method.get_declared_settings().items()} | dict(
            self.changed
        )

    def build(self, **context: Any) -> M:
        """Create the estimator.

        Parameters
        ----------
        **context : object
            Passed to `Method.set_context`.

        Returns
        -------
        Method
            An unfitted instance.
        """
        return self.method(**dict(self.changed)).set_context(**context)

    def but(self, **settings: Any) -> Self:
        """Copy the specification with different settings.

        Parameters
        ----------
        **settings : object
            New values by setting name.

        Returns
        -------
        MethodSpec
            The same method with those values.

        Raises
        ------
        InputError
            If a name is unknown or a value is invalid.
        """
        return self.parse(self.method, {"name": self.name, **dict(self.changed), **settings})

    def to_compact(self) -> str | dict[str, Any]:
        """Serialise to the shortest form that `parse` accepts.

        Returns
        -------
        str or dict
            The name, or a mapping of "name" and the changed settings.
        """
        return {"name": self.name, **dict(self.changed)} if self.changed else self.name

    def __eq__(self, other: object) -> bool:
        return self.to_compact() == (other.to_compact() if isinstance(other, MethodSpec) else other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return repr(self.to_compact())
