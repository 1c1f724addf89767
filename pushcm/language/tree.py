"""The syntax tree of the Puppet language, for manifests and EPP templates alike.

Nodes compare and hash by identity, and are never changed once parsed. Each one's `location` is the
place that Puppet reports for it: the operator of a binary form, otherwise where the node starts.
Statements are expressions, so a body is a tuple of nodes whose value is that of the last.
"""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, ClassVar, TypeAlias, TypeVar, cast, dataclass_transform

from pushcm.diagnostics import Location

_Instance = TypeVar("_Instance")


@contextmanager
def collector_paused() -> Iterator[None]:
    """For making a tree. It has no cycles, and looking for them would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclass_transform(eq_default=False)
def _node(cls: type[_Instance]) -> type[_Instance]:
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` writes one, which slows start-up
    made: Any = dataclass(slots=True, eq=False, repr=False)(cls)
    made.fields_of = attrgetter("__class__", *made.__match_args__)
    return cast("type[_Instance]", made)


@_node
class Node:
    #: The names of the fields, which `dataclass` fills in.
    __match_args__: ClassVar[tuple[str, ...]]
    #: Gives a node's class, its location and then its other fields, faster than a loop would.
    fields_of: ClassVar[attrgetter[tuple[Any, ...]]]

    location: Location

    def __repr__(self) -> str:
        fields = ", ".join(repr(getattr(self, name)) for name in self.__match_args__[1:])
        return f"{type(self).__name__}({fields})"

    def __reduce_ex__(self, protocol: object) -> tuple[type[Node], tuple[object, ...]]:
        # A call of the constructor is about twice as fast as pickle's own way with slots.
        fields = self.fields_of(self)
        return fields[0], fields[1:]

    def children(self) -> list[Node]:
        """The nodes directly below this one."""
        found = []
        for value in self.fields_of(self)[2:]:
            if isinstance(value, Node):
                found.append(value)
            elif isinstance(value, tuple):
                found += [item for item in value if isinstance(item, Node)]
        return found


Body: TypeAlias = tuple[Node, ...]


# Literals


@_node
class Undef(Node):
    pass


@_node
class Default(Node):
    pass


@_node
class Boolean(Node):
    value: bool


@_node
class Integer(Node):
    """`radix` is 8, 10 or 16, as written. A sign is a `Negate` around the literal."""

    value: int
    radix: int


@_node
class Float(Node):
    value: float


@_node
class String(Node):
    """A quoted string or a heredoc that interpolates nothing, with its escapes resolved."""

    value: str


@_node
class Interpolation(Node):
    """Each part, turned into text, joined. `${name}` has already become a `Variable`."""

    parts: tuple[Node, ...]


@_node
class Heredoc(Node):
    """A heredoc that names a syntax, as in `@(END:json)`. Any other is just its `text`."""

    syntax: str
    text: Node


@_node
class Regex(Node):
    """`pattern` is Ruby's syntax, with `\\/` already turned into `/`."""

    pattern: str


@_node
class Name(Node):
    """A bare word, whose value is the string."""

    value: str


@_node
class TypeName(Node):
    """A capitalised name, as written: `Integer`, `Apache::Vhost`, `::File`."""

    value: str


@_node
class Variable(Node):
    """`name` is without the `$`, and as written: `x`, `::x`, `a::b`, `0`."""

    name: str


@_node
class Array(Node):
    items: tuple[Node, ...]


@_node
class Pair(Node):
    key: Node
    value: Node


@_node
class Hash(Node):
    pairs: tuple[Pair, ...]


# Operators


@_node
class Parenthesized(Node):
    inner: Node


@_node
class Not(Node):
    operand: Node


@_node
class Negate(Node):
    operand: Node


@_node
class Splat(Node):
    """`*operand`."""

    operand: Node


@_node
class Binary(Node):
    """One of `and or in =~ !~ == != < <= > >= << >> + - * / %`."""

    operator: str
    left: Node
    right: Node


@_node
class Assignment(Node):
    """`target` is a `Variable`, or an `Array` of targets."""

    target: Node
    value: Node


@_node
class Relationship(Node):
    """One of `-> ~> <- <~`. A chain leans left: `(a -> b) -> c`."""

    operator: str
    left: Node
    right: Node


@_node
class Access(Node):
    """`target[keys]`."""

    target: Node
    keys: tuple[Node, ...]


# Calls


@_node
class Parameter(Node):
    """`name` is without the `$`. `captures_rest` is the `*` of `*$rest`."""

    name: str
    type: Node | None
    default: Node | None
    captures_rest: bool


@_node
class Lambda(Node):
    parameters: tuple[Parameter, ...]
    return_type: Node | None
    body: Body


@_node
class Call(Node):
    """`f(a, b)`, the statement `f a, b`, and `a.f(b)`, whose receiver is the first argument.

    A type that is called, `Integer('1')`, is a call of `new` with the type as first argument.
    """

    name: str
    arguments: tuple[Node, ...]
    block: Lambda | None


# Conditionals


@_node
class If(Node):
    """An `elsif` is an `If` that is alone in `otherwise`."""

    test: Node
    then: Body
    otherwise: Body


@_node
class Unless(Node):
    test: Node
    then: Body
    otherwise: Body


@_node
class CaseOption(Node):
    patterns: tuple[Node, ...]
    body: Body


@_node
class Case(Node):
    subject: Node
    options: tuple[CaseOption, ...]


@_node
class Selector(Node):
    """`subject ? { key => value }`."""

    subject: Node
    options: tuple[Pair, ...]


# Resources


@_node
class Attribute(Node):
    """`name => value`, or `name +> value` if `appends`. The name of `* => $hash` is `*`."""

    name: str
    value: Node
    appends: bool


@_node
class ResourceBody(Node):
    title: Node
    attributes: tuple[Attribute, ...]


@_node
class Resource(Node):
    """`type { title: ...; ... }`. In `class { ... }` the type is `Name('class')`.

    `virtual` is `@` and `exported` is `@@`; at most one is set.
    """

    type: Node
    bodies: tuple[ResourceBody, ...]
    virtual: bool
    exported: bool


@_node
class ResourceDefaults(Node):
    """`File { ... }`, where `type` is a `TypeName`, or an `Access` as in `Resource[file]`."""

    type: Node
    attributes: tuple[Attribute, ...]


@_node
class ResourceOverride(Node):
    """`File['a'] { ... }`."""

    target: Node
    attributes: tuple[Attribute, ...]


@_node
class Collector(Node):
    """`Type <| query |> { ... }`, or `<<| |>>` if `exported`.

    `query` is made of `Parenthesized`, and `Binary` with `and`, `or`, `==` and `!=`.
    """

    type: TypeName
    query: Node | None
    attributes: tuple[Attribute, ...]
    exported: bool


# Definitions


@_node
class ClassDefinition(Node):
    """`name` is in full: `b` nested in `class a` is `a::b`. It has no leading `::`."""

    name: str
    parameters: tuple[Parameter, ...]
    parent: str | None
    body: Body


@_node
class DefinedType(Node):
    """`define`. `name` is in full, as for a class."""

    name: str
    parameters: tuple[Parameter, ...]
    body: Body


@_node
class NodeDefinition(Node):
    """Each match, and the parent, is a `String`, a `Regex` or `Default`."""

    matches: tuple[Node, ...]
    parent: Node | None
    body: Body


@_node
class FunctionDefinition(Node):
    name: str
    parameters: tuple[Parameter, ...]
    return_type: Node | None
    body: Body


@_node
class TypeAliasDefinition(Node):
    """`type Name = type`."""

    name: str
    type: Node


Definition: TypeAlias = (
    ClassDefinition | DefinedType | NodeDefinition | FunctionDefinition | TypeAliasDefinition
)


@_node
class Program(Node):
    """A manifest. Definitions stay in the bodies that hold them, where they do nothing.

    `definitions` lists them all again, nested ones included, in the order they start.
    """

    body: Body
    definitions: tuple[Definition, ...]

    def children(self) -> list[Node]:
        return list(self.body)


# Templates


@_node
class RenderText(Node):
    """A template's text outside the tags."""

    text: str


@_node
class RenderExpression(Node):
    """`<%= expression %>`."""

    expression: Node


@_node
class Template(Node):
    """`parameters` is None if the template has no `<% | ... | %>` tag."""

    parameters: tuple[Parameter, ...] | None
    body: Body
