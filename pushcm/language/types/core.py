"""The types that Puppet knows by name."""

from __future__ import annotations

from typing import Final

from pushcm.language.types import base, containers, objects, references, scalars
from pushcm.language.types.base import UNDEF, AliasType, Expanding, OptionalType, Type, VariantType
from pushcm.language.types.containers import ArrayType, HashType
from pushcm.language.types.objects import attribute
from pushcm.language.types.scalars import STRING
from pushcm.language.values import Regexp, Value


class _CoreAlias(AliasType):
    """An alias that is always shown by its name."""

    __slots__ = ()

    def spelling(self, expanding: Expanding) -> str:
        return self.name


class _Data(_CoreAlias):
    __slots__ = ()

    def is_instance(self, value: Value) -> bool:
        if isinstance(value, list):
            return all(map(self.is_instance, value))
        if isinstance(value, dict):
            return all(isinstance(k, str) and self.is_instance(v) for k, v in value.items())
        return value is None or isinstance(value, (str, int, float))

    def __reduce__(self) -> str:
        return "DATA"


def _data() -> Type:
    return VariantType([SCALAR_DATA, UNDEF, HashType(STRING, DATA), ArrayType(DATA)])


def _rich_data() -> Type:
    names = "scalar semverrange binary sensitive type uri object undef default"
    members = [_BY_NAME[name] for name in names.split()]
    return VariantType([*members, HashType(RICH_DATA_KEY, RICH_DATA), ArrayType(RICH_DATA)])


SCALAR: Final = scalars.ScalarType()
SCALAR_DATA: Final = scalars.ScalarDataType()
NUMERIC: Final = scalars.NumericType()
DATA: Final[Type] = _Data("Data", _data)
RICH_DATA: Final[Type] = _CoreAlias("RichData", _rich_data)
RICH_DATA_KEY: Final = _CoreAlias("RichDataKey", lambda: VariantType([STRING, NUMERIC]))

_NOT_EMPTY: Final = scalars.StringType((1, None))
_FUNCTION_NAME: Final = Regexp(r"\A[$]?[a-z][a-z0-9_]*(?:::[a-z][a-z0-9_]*)*\z")
DEFERRED: Final = objects.ObjectType(
    "Deferred",
    {
        "name": attribute(scalars.PatternType([_FUNCTION_NAME])),
        "arguments": attribute(OptionalType(ArrayType())),
    },
)
ERROR: Final = objects.ErrorType(
    {
        "msg": attribute(_NOT_EMPTY),
        "kind": attribute(OptionalType(_NOT_EMPTY)),
        "details": attribute(OptionalType(HashType(_NOT_EMPTY, DATA))),
        "issue_code": attribute(OptionalType(_NOT_EMPTY)),
    }
)

_BY_NAME: Final[dict[str, Type]] = {
    type_.name.lower(): type_
    for type_ in (
        base.ANY,
        base.UNDEF,
        base.DefaultType(),
        base.NotUndefType(),
        base.OptionalType(),
        base.TypeType(),
        base.VariantType(),
        scalars.STRING,
        scalars.INTEGER,
        scalars.BinaryType(),
        scalars.BooleanType(),
        scalars.EnumType(),
        scalars.FloatType(),
        scalars.PatternType(),
        scalars.RegexpType(),
        scalars.SemVerRangeType(),
        scalars.SemVerType(),
        scalars.TimespanType(),
        scalars.TimestampType(),
        scalars.URIType(),
        containers.ArrayType(),
        containers.CollectionType(),
        containers.HashType(),
        containers.IterableType(),
        containers.IteratorType(),
        containers.StructType(),
        containers.TupleType(),
        references.CatalogEntryType(),
        references.ClassType(),
        references.ResourceType(),
        objects.OBJECT,
        objects.CallableType(),
        objects.InitType(),
        objects.RuntimeType(),
        objects.SensitiveType(),
        objects.TypeSetType(),
        # For the signatures of Hiera's backends.
        objects.ObjectType("Puppet::LookupContext"),
        _CoreAlias("Puppet::LookupKey", lambda: RICH_DATA_KEY),
        _CoreAlias("Puppet::LookupValue", lambda: RICH_DATA),
        DATA,
        DEFERRED,
        ERROR,
        NUMERIC,
        RICH_DATA,
        RICH_DATA_KEY,
        SCALAR,
        SCALAR_DATA,
    )
}


def core_type(name: str) -> Type | None:
    """The core type of that name, in any case, without parameters."""
    return _BY_NAME.get(name.lower().removeprefix("::"))


def core_type_names() -> list[str]:
    return [type_.name for type_ in _BY_NAME.values()]
