"""Generated expressions, given to both compilers. Set PUSHCM_TEST_SEED to try others."""

import json
import os
import random

import pytest

from pushcm.diagnostics import PushcmError
from tests.conformance.case import MAIN_MANIFEST, Case
from tests.conformance.compilers import compile_with_pushcm, has_puppet, puppet

COUNT = 600
REFUSED = "refused"

# Each kind of value: its literals, and its forms, whose <kinds> are filled in. Operands get no
# parentheses of their own, so precedence decides, and often gives an operator the wrong kinds.
KINDS = {
    "number": (
        ["0", "1", "2", "7", "-3", "010", "0x1F", "1.5", "-0.25", "1e3"],
        "<number> + <number> ; <number> - <number> ; <number> * <number> ; <number> / <number> ; "
        "<number> % <number> ; <number> >> 1 ; -(<number>) ; (<number>) ; abs(<number>) ; "
        "round(<number>) ; floor(<number>) ; length(<array>) ; max(<number>, <number>) ; "
        "versioncmp(<string>, <string>) ; compare(<string>, <string>) ; "
        "reduce(<array>, 0) |$sum, $_| { $sum + <number> }",
    ),
    "string": (
        ["''", "'a'", "'B'", "'a,b,,'", "' é '", "'1.10'", "'1.9-rc1'", "word", '"x\\ty\\n"'],
        '"<${[<any>][0]}>" ; upcase(<string>) ; capitalize(<string>) ; strip(<string>) ; '
        "chop(<string>) ; (<string>)[1, 2] ; (<string>)[-1] ; join(<array>, <string>) ; "
        "regsubst(<string>, <regexp>, '[\\0\\1]', 'G') ; shellquote(<string>) ; String(<any>) ; "
        "sort(<string>) ; min(<string>, <string>)",
    ),
    "boolean": (
        ["true", "false"],
        "<any> == <any> ; <any> != <any> ; <number> <= <number> ; <string> > <string> ; !<any> ; "
        "<boolean> and <boolean> ; <boolean> or <boolean> ; <any> in <array> ; <any> =~ <type> ; "
        "<string> in <string> ; <string> =~ <regexp> ; empty(<array>) ; (<boolean>)",
    ),
    "array": (
        ["[]", "[1, 2, 3]", "['b', 'A', 'a']", "[1, 1.0, [true, undef]]"],
        "[<any>, <any>] ; [*(<any>)] ; <array> + <any> ; <array> - <any> ; <array> << <any> ; "
        "(<array>)[1, -1] ; flatten(<array>) ; unique(<array>) ; sort(<array>) ; keys(<hash>) ; "
        "split(<string>, <regexp>) ; slice(<array>, 2) ; map(<hash>) |$k, $v| { [$v, $k] } ; "
        "filter(<array>) |$x| { $x =~ <type> }",
    ),
    "hash": (
        ["{}", "{ 'a' => 1, 'b' => [2] }", "{ 1 => 'x', true => 'y' }"],
        "{ <any> => <any> } ; <hash> + <hash> ; <hash> - <any> ; unique(<hash>) ; "
        "group_by(<array>) |$x| { $x == <any> }",
    ),
    "regexp": (["/a/", "/(,)/", "/\\s*/", "/^/", "/(\\d+)\\b/", "/(?i)b|$/"], ""),
    "type": (
        ["Integer[0]", "Numeric", "String[1]", "Array[Scalar]", "Optional[Enum[a]]", "Data"],
        "Variant[<type>, <type>] ; Hash[<type>, <type>]",
    ),
    "any": (
        ["undef", "1", "'a'", "true"],
        "<number> ; <string> ; <boolean> ; <array> ; <hash> ; (<array>)[0] ; (<hash>)[<any>] ; "
        "<any> ? { <any> => <any>, <type> => <any>, default => <any> } ; "
        "match(<string>, <regexp>) ; if <boolean> { <any> } else { <any> } ; index(<array>, <any>)",
    ),
}

# Evaluates each expression on its own, so that one compile gives every value and every refusal.
ATTEMPT = """
Puppet::Functions.create_function(:attempt) do
  dispatch(:attempt) { block_param }

  def attempt
    yield
  rescue StandardError
    'refused'
  end
end
"""


def generate(chance, kind, depth):
    literals, forms = KINDS[kind]
    if not forms or depth == 0 or chance.random() < 0.1:
        return chance.choice(literals)
    text = chance.choice(forms.split(" ; "))
    inner_depth = depth if text.strip("<>") in KINDS else depth - 1
    for inner in KINDS:
        while f"<{inner}>" in text:
            text = text.replace(f"<{inner}>", generate(chance, inner, inner_depth), 1)
    return text


def site_of(statements, scratch, **files):
    case = Case("generated", "expressions", files={MAIN_MANIFEST: "\n".join(statements), **files})
    return case, case.write(scratch)


def messages(catalog):
    notices = [each for each in catalog["resources"] if each["type"] == "Notify"]
    return [json.dumps(each["parameters"]["message"]) for each in notices]


def by_puppet(expressions, scratch):
    statements = [
        f"notify {{ '{number}': message => attempt() || {{ [{expression}] }} }}"
        for number, expression in enumerate(expressions)
    ]
    with puppet() as ask:
        verdict = ask(*site_of(statements, scratch, **{"lib/puppet/functions/attempt.rb": ATTEMPT}))
    assert "catalog" in verdict, verdict
    return messages(verdict["catalog"])


def by_pushcm(expression, scratch):
    statement = f"notify {{ 'it': message => [{expression}] }}"
    try:
        return messages(compile_with_pushcm(*site_of([statement], scratch)))[0]
    except PushcmError:
        return json.dumps(REFUSED)


@pytest.mark.skipif(not has_puppet(), reason="Puppet is not installed")
def test_both_compilers_agree(tmp_path):
    chance = random.Random(int(os.environ.get("PUSHCM_TEST_SEED", "1")))
    expressions = [generate(chance, "any", chance.randint(1, 3)) for _ in range(COUNT)]
    expected = by_puppet(expressions, tmp_path / "puppet")
    assert 0 < expected.count(json.dumps(REFUSED)) < COUNT / 2
    found = [by_pushcm(text, tmp_path / str(number)) for number, text in enumerate(expressions)]
    differences = [
        f"{text}\n  Puppet: {theirs}\n  pushcm: {ours}"
        for text, theirs, ours in zip(expressions, expected, found, strict=True)
        if theirs != ours
    ]
    assert not differences, "\n".join(sorted(differences, key=len))
