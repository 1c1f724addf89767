"""What each rule of grammar.lark builds. An action gets the rule's parts, tokens included."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

from pushcm.diagnostics import Location, error
from pushcm.language import tree
from pushcm.language.lexer import Token
from pushcm.language.tree import Body, Node

T = TypeVar("T")
Attributes = tuple[tree.Attribute, ...]
Parameters = tuple[tree.Parameter, ...]
#: An index or a call, waiting for what it follows.
Suffix = Callable[[Node], Node]

#: The actions by the names that the grammar gives after `->`.
ACTIONS: dict[str, Callable[..., Any]] = {}

#: The functions that can be called without parentheses.
STATEMENT_CALLS = frozenset(
    {"include", "require", "contain", "realize", "tag", "fail", "break", "next", "return"}
    | {"debug", "info", "notice", "warning", "err", "import"}
)

_LOOSEST_FIRST = ("or", "and", "?", "< <= > >=", "== !=", "<< >>", "+ -", "* / %", "=~ !~", "in")
_PRECEDENCE = {name: rank for rank, names in enumerate(_LOOSEST_FIRST) for name in names.split()}
_UNARY = {"!": tree.Not, "-": tree.Negate, "*": tree.Splat}
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+)|(0[0-7]+)|0|[1-9]\d*")
_FLOAT = re.compile(r"(?:0(?=\.)|[1-9]\d*)(?:\.\d+)?(?:[eE]-?\d+)?")


def action(function: Callable[..., T]) -> Callable[..., T]:
    ACTIONS[function.__name__] = function
    return function


# Lists


@action
def nothing(*_: object) -> tuple[()]:
    return ()


@action
def first(item: T) -> list[T]:
    return [item]


@action
def adjacent(items: list[T], item: T) -> list[T]:
    items.append(item)
    return items


@action
def following(items: list[T], _separator: Token, item: T) -> list[T]:
    items.append(item)
    return items


@action
def finished(items: list[T], _comma: object) -> tuple[T, ...]:
    return tuple(items)


@action
def second(_keyword: Token, value: T) -> T:
    return value


@action
def enclosed(_open: Token, value: T, _close: Token) -> T:
    return value


@action
def items(listed: list[Node], _comma: object = None) -> tuple[Node, ...]:
    """Among items and arguments, each run of `key => value` is one hash."""
    if tree.Pair not in map(type, listed):
        return tuple(listed)
    merged: list[Node] = []
    for are_pairs, group in groupby(listed, lambda item: isinstance(item, tree.Pair)):
        run: tuple[Any, ...] = tuple(group)
        merged += [tree.Hash(run[0].location, run)] if are_pairs else run
    return tuple(merged)


# Statements


class CommaList(NamedTuple):
    """`a, b` as a statement, which is legal only after the name of a statement call."""

    first_comma: Location
    items: list[Node]


@action
def comma_list(left: Node | CommaList, comma: Token, item: Node) -> CommaList:
    listed = left if isinstance(left, CommaList) else CommaList(comma.location, [left])
    listed.items.append(item)
    return listed


@action
def body(statements: list[Node | CommaList]) -> Body:
    folded: list[Node] = []
    remaining = iter(statements)
    for statement in remaining:
        if isinstance(statement, CommaList):
            before = folded[-1] if folded else None
            hint = f"write {before.value}(...)" if isinstance(before, tree.Name) else None
            message = "a comma cannot separate statements, and most calls need parentheses"
            raise error("syntax", message, statement.first_comma, hint=hint)
        if (
            isinstance(statement, tree.Name)
            and statement.value in STATEMENT_CALLS
            and (rest := next(remaining, None))
        ):
            arguments = rest.items if isinstance(rest, CommaList) else [rest]
            statement = _statement_call(statement, arguments)
        folded.append(statement)
    return tuple(folded)


def _statement_call(name: tree.Name, arguments: Iterable[Node]) -> Node:
    if name.value == "import":
        hint = "every file in the manifests folder is read, and modules load by name"
        raise error("syntax", "there is no 'import'", name.location, hint=hint)
    return tree.Call(name.location, name.value, tuple(arguments), None)


@action
def plain_template(statements: Body) -> tuple[None, Body]:
    return None, statements


@action
def template(_open: Token, parameters: Parameters, _close: Token, statements: Body) -> object:
    return parameters, statements


@action
def render_text(token: Token) -> Node:
    return tree.RenderText(token.location, token.text)


@action
def render_expression(tag: Token, expression: Node, _close: Token) -> Node:
    return tree.RenderExpression(tag.location, expression)


# Literals


@action
def variable(token: Token) -> Node:
    return tree.Variable(token.location, token.text)


@action
def name(token: Token) -> Node:
    return tree.Name(token.location, token.text)


@action
def type_name(token: Token) -> tree.TypeName:
    return tree.TypeName(token.location, token.text)


@action
def string(token: Token) -> Node:
    return tree.String(token.location, token.text)


@action
def regex(token: Token) -> Node:
    return tree.Regex(token.location, token.text)


@action
def boolean(token: Token) -> Node:
    return tree.Boolean(token.location, token.kind == "true")


@action
def undef(token: Token) -> Node:
    return tree.Undef(token.location)


@action
def default(token: Token) -> Node:
    return tree.Default(token.location)


@action
def number(token: Token) -> Node:
    text, at = token.text, token.location
    if integer := _INTEGER.fullmatch(text):
        radix = 16 if integer[1] else 8 if integer[2] else 10
        if len(text) < 100 and (value := int(text, radix)) < 2**63:
            return tree.Integer(at, value, radix)
    elif not _FLOAT.fullmatch(text):
        hint = "a leading 0 means octal" if text[0] == "0" and text[1].isdigit() else "quote it"
        raise error("syntax", f"'{text}' is not a number", at, hint=hint)
    elif math.isfinite(float(text)):
        return tree.Float(at, float(text))
    raise error("syntax", "this number does not fit in 64 bits", at)


@action
def interpolated(parts: list[Node], middle: Token, expression: Node) -> list[Node]:
    parts += (string(middle), expression)
    return parts


@action
def interpolation(start: Token, parts: list[Node], end: Token) -> Node:
    every = (string(start), *parts, string(end))
    kept = [part for part in every if not isinstance(part, tree.String) or part.value]
    return tree.Interpolation(start.location, tuple(kept))


@action
def heredoc(syntax: Token, text: Node) -> Node:
    return tree.Heredoc(syntax.location, syntax.text, text)


@action
def array(bracket: Token, elements: tuple[Node, ...], _close: Token) -> Node:
    return tree.Array(bracket.location, elements)


@action
def pair(key: Node, arrow: Token, value: Node) -> Node:
    return tree.Pair(arrow.location, key, value)


@action
def empty_hash(brace: Token, _close: Token) -> Node:
    return tree.Hash(brace.location, ())


@action
def hash_(brace: Token, pairs: list[tree.Pair], *_: object) -> Node:
    return tree.Hash(brace.location, tuple(pairs))


# Operators


@action
def parenthesized(paren: Token, inner: Node, _close: Token) -> Node:
    return tree.Parenthesized(paren.location, inner)


@action
def unary(operator: Token, operand: Node) -> Node:
    return _UNARY[operator.kind](operator.location, operand)


@action
def assignment(target: Node, operator: Token, value: Node) -> Node:
    return tree.Assignment(operator.location, target, value)


@action
def relationship(left: Node, arrow: Token, right: Node) -> Node:
    return tree.Relationship(arrow.location, arrow.kind, left, right)


def _bind(chain: Node, operator: str, build: Suffix) -> Node:
    """Apply `build` to as much of the chain's right end as `operator` takes for its operand."""
    if isinstance(chain, tree.Binary) and _PRECEDENCE[chain.operator] < _PRECEDENCE[operator]:
        chain.right = _bind(chain.right, operator, build)
        return chain
    return build(chain)


@action
def binary(chain: Node, operator: Token, right: Node) -> Node:
    kind = operator.kind
    return _bind(chain, kind, lambda left: tree.Binary(operator.location, kind, left, right))


@action
def selector(chain: Node, _mark: Token, _open: object, options: list[tree.Pair], *_: Any) -> Node:
    return _bind(chain, "?", lambda left: tree.Selector(left.location, left, tuple(options)))


@action
def braceless_selector(chain: Node, mark: Token, key: Node, arrow: Token, value: Node) -> Node:
    return selector(chain, mark, None, [pair(key, arrow, value)])


@action
def suffixed_selector(chain: Node, suffix: Suffix) -> Node:
    return _bind(chain, "?", suffix)


# Indexes and calls


@action
def suffixed(target: Node, suffix: Suffix) -> Node:
    return suffix(target)


@action
def index(_open: Token, keys: list[Node], *_: object) -> Suffix:
    return lambda target: tree.Access(target.location, target, items(keys))


@action
def parameterized_type(token: Token, _open: Token, keys: list[Node], *_: object) -> Node:
    return tree.Access(token.location, type_name(token), items(keys))


@action
def call(paren: Token, arguments: Body, _close: Token, block: tree.Lambda | None) -> Suffix:
    def of(callee: Node) -> Node:
        if isinstance(callee, tree.Name):
            return tree.Call(callee.location, callee.value.removeprefix("::"), arguments, block)
        named = callee.target if isinstance(callee, tree.Access) else callee
        if isinstance(named, tree.TypeName):
            return tree.Call(callee.location, "new", (callee, *arguments), block)
        message = "only the name of a function or a type can be called"
        hint = "if the '(' starts a new statement, put it first on its line"
        raise error("syntax", message, callee.location, hint=hint)

    return of


@action
def method(
    dot: Token, token: Token, _open: object, arguments: Body, _close: object, block: Any
) -> Suffix:
    function = token.text.removeprefix("::")
    return lambda receiver: tree.Call(dot.location, function, (receiver, *arguments), block)


@action
def bare_method(dot: Token, token: Token, block: tree.Lambda | None) -> Suffix:
    return method(dot, token, None, (), None, block)


@action
def lambda_(
    pipe: Token, parameters: Parameters, _close: Token, returns: Node | None, block: Body
) -> Node:
    return tree.Lambda(pipe.location, parameters, returns, block)


@action
def parameter(type_: Node | None, star: Token | None, token: Token, value: Node | None) -> Node:
    return tree.Parameter(token.location, token.text, type_, value, star is not None)


# Conditionals


@action
def if_(keyword: Token, test: Node, then: Body, otherwise: Body) -> Node:
    return tree.If(keyword.location, test, then, otherwise)


@action
def elsif(keyword: Token, test: Node, then: Body, otherwise: Body) -> Body:
    return (tree.If(keyword.location, test, then, otherwise),)


@action
def unless(keyword: Token, test: Node, then: Body, otherwise: Body) -> Node:
    return tree.Unless(keyword.location, test, then, otherwise)


@action
def case(keyword: Token, subject: Node, _open: Token, options: list[Any], _close: Token) -> Node:
    return tree.Case(keyword.location, subject, tuple(options))


@action
def case_option(patterns: list[Node], _colon: Token, block: Body) -> Node:
    return tree.CaseOption(patterns[0].location, tuple(patterns), block)


# Resources


@action
def attribute(token: Token, operator: Token, value: Node) -> Node:
    return tree.Attribute(token.location, token.text, value, operator.kind == "+>")


@action
def resource_body(title: Node, _colon: Token, attributes: Attributes) -> Node:
    return tree.ResourceBody(title.location, title, attributes)


@action
def resource(type_: Node, _open: Token, bodies: list[tree.ResourceBody], *_: object) -> Node:
    return tree.Resource(type_.location, type_, tuple(bodies), False, False)


@action
def class_resource(keyword: Token, *parts: object) -> Node:
    return resource(name(keyword), *parts)


@action
def untitled_resource(left: Node, brace: Token, attributes: Attributes, _close: Token) -> Node:
    match left:
        case tree.TypeName() | tree.Access(target=tree.TypeName(value="Resource"), keys=(_,)):
            return tree.ResourceDefaults(left.location, left, attributes)
        case tree.Access():
            return tree.ResourceOverride(left.location, left, attributes)
        case tree.Name(value=word) if word not in STATEMENT_CALLS:
            hint = f"write {word} {{ 'title': ... }}, or {word.title()} {{ ... }} to set defaults"
            raise error("syntax", f"this {word} has no title", left.location, hint=hint)
        case tree.Name() if not any(each.appends or each.name == "*" for each in attributes):
            pairs = [
                tree.Pair(each.location, tree.Name(each.location, each.name), each.value)
                for each in attributes
            ]
            return _statement_call(left, [hash_(brace, pairs)])
    message = "attributes without a title must follow a type, or a reference such as File['/a']"
    raise error("syntax", message, left.location)


@action
def virtual(mark: Token, declared: Node) -> Node:
    if not isinstance(declared, tree.Resource):
        message = f"'{mark.kind}' needs a resource with a title, not defaults or an override"
        raise error("syntax", message, mark.location)
    exported = mark.kind == "@@"
    return tree.Resource(mark.location, declared.type, declared.bodies, not exported, exported)


@action
def collector(
    token: Token, opening: Token, query: Node | None, _close: Token, attributes: Attributes
) -> Node:
    exported = opening.kind == "<<|"
    return tree.Collector(token.location, type_name(token), query, attributes, exported)


# Definitions


@action
def class_definition(
    keyword: Token, token: Token, parameters: Parameters, parent: Token | None, block: Body
) -> Node:
    inherited = parent.text.removeprefix("::") if parent else None
    return tree.ClassDefinition(keyword.location, token.text, parameters, inherited, block)


@action
def defined_type(keyword: Token, token: Token, parameters: Parameters, block: Body) -> Node:
    return tree.DefinedType(keyword.location, token.text, parameters, block)


@action
def function_definition(
    keyword: Token, token: Token, parameters: Parameters, returns: Node | None, block: Body
) -> Node:
    return tree.FunctionDefinition(keyword.location, token.text, parameters, returns, block)


@action
def node_definition(
    keyword: Token, hosts: list[Node], _comma: object, parent: Node | None, block: Body
) -> Node:
    return tree.NodeDefinition(keyword.location, tuple(hosts), parent, block)


@action
def dotted_name(start: tree.String, _dot: Token, label: Token) -> Node:
    if len(start.value) > 255:
        raise error("limit", "this is too long for a host's name", start.location)
    return tree.String(start.location, f"{start.value}.{label.text}")


@action
def type_alias(_keyword: Token, token: Token, _equals: Token, aliased: Node) -> Node:
    return tree.TypeAliasDefinition(token.location, token.text, aliased)


@action
def object_type(members: tree.Hash) -> Node:
    return tree.Access(members.location, tree.TypeName(members.location, "Object"), (members,))


@action
def derived_object_type(token: Token, members: tree.Hash) -> Node:
    at = token.location
    if token.text in ("Object", "TypeSet"):
        return tree.Access(at, type_name(token), (members,))
    parent = tree.Pair(at, tree.Name(at, "parent"), type_name(token))
    return object_type(tree.Hash(at, (parent, *members.pairs)))
