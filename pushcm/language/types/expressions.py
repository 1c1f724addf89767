"""Types from the syntax tree: the right side of an alias, made only of literals and names."""

from __future__ import annotations

from pushcm.diagnostics import PushcmError, did_you_mean, error
from pushcm.language import tree
from pushcm.language.types.base import AliasType, Type
from pushcm.language.types.core import core_type, core_type_names
from pushcm.language.types.normalization import normalized
from pushcm.language.types.object_definitions import define_object
from pushcm.language.types.objects import OBJECT
from pushcm.language.types.parameters import TypeResolver, parameterize
from pushcm.language.values import DEFAULT, Regexp, Value, make_hash


def named_type(name: str, resolver: TypeResolver | None) -> Type:
    found = core_type(name) or (resolver(name) if resolver else None)
    if found is None:
        hint = did_you_mean(name, core_type_names())
        raise error("unknown-type", f"unknown type '{name}'", hint=hint)
    return found


def resolve_type(node: tree.Node, resolver: TypeResolver | None) -> Type:
    type_ = _evaluate(node, resolver)
    if not isinstance(type_, Type):
        raise error("invalid-type", "this is not a type", node.location)
    return type_


def define_alias(name: str, node: tree.Node, resolver: TypeResolver | None) -> AliasType:
    """The type that `type name = node` defines. The node is resolved on first use."""

    def resolve() -> Type:
        match node:
            case tree.Hash():
                return define_object({"name": name} | _evaluate(node, resolver))
            case tree.Access(target=tree.TypeName(value=base), keys=(tree.Hash() as body,)):
                if core_type(base) is OBJECT:
                    return define_object({"name": name} | _evaluate(body, resolver))
        return normalized(resolve_type(node, resolver))

    return AliasType(name, resolve)


def _evaluate(node: tree.Node, resolver: TypeResolver | None) -> Value:
    try:
        return _literal(node, resolver)
    except PushcmError as failure:
        if failure.diagnostic.location:
            raise
        raise PushcmError(failure.diagnostic._replace(location=node.location)) from None


def _literal(node: tree.Node, resolver: TypeResolver | None) -> Value:
    match node:
        case tree.TypeName():
            return named_type(node.value, resolver)
        case tree.Access():
            parameters = [_evaluate(key, resolver) for key in node.keys]
            return parameterize(resolve_type(node.target, resolver), parameters)
        case tree.String() | tree.Name() | tree.Integer() | tree.Float() | tree.Boolean():
            return node.value
        case tree.Regex():
            return Regexp(node.pattern)
        case tree.Default():
            return DEFAULT
        case tree.Undef():
            return None
        case tree.Negate(operand=tree.Integer(value=number) | tree.Float(value=number)):
            return -number
        case tree.Array():
            return [_evaluate(item, resolver) for item in node.items]
        case tree.Hash():
            return make_hash(
                (_evaluate(pair.key, resolver), _evaluate(pair.value, resolver))
                for pair in node.pairs
            )
    raise error("invalid-type", "a type is made only of literal values and other types")
