import json
import re
import subprocess

import pytest

from pushcm.applier.files.patterns import name_matcher, ruby_regex
from tests.support.needs import needs_ruby

pytestmark = needs_ruby

REGEXES = r"""
    ^a=1$ \Aa=1\z a=1\Z ^$ ^\s*$ ^*a ^[[:upper:][:digit:]]+ [^[:alpha:]]$ \h{2} [\h_]= ^\w+$
    (?i)^A b(?i)C|a (?m:1.) (?<x>.)\k<x> (?<!a)= (?<=a)= (a(?i)B)c \y \/ []a]= [a\]]= ^#?\s*a
    \d\.\d
"""
LINES = ["a=1\n", "a=1", "\n", "AB\n", "aBc\n", "bc", "é\n", "y/\n", "]=\n", "# a 1.5\r\n", "ff"]
GLOBS = r"* .* *.log ?.log [a-b]* [!a]* [^a]* {a,b}.log \*.log a[ **g a.lo[g]"
NAMES = ["a.log", "c.log", ".a.log", "*.log", "{a,b}.log", "a\n.log", "A.LOG"]


def ask_ruby(expression, patterns, texts):
    table = f"a.map {{ |p| b.select {{ |t| {expression} }} }}"
    script = f"a, b = JSON.parse(STDIN.read); puts JSON.dump({table})"
    given = json.dumps([patterns, texts]).encode()
    answer = subprocess.check_output(["ruby", "-W0", "-rjson", "-e", script], input=given)
    return dict(zip(patterns, json.loads(answer), strict=True))


def test_regexes_match_as_in_ruby():
    ours = {each: list(filter(ruby_regex(each).search, LINES)) for each in REGEXES.split()}
    assert ours == ask_ruby("Regexp.new(p).match?(t)", list(ours), LINES)


@pytest.mark.parametrize(("hidden", "flags"), [(False, "0"), (True, "File::FNM_DOTMATCH")])
def test_globs_match_as_in_ruby(hidden, flags):
    ours = {each: list(filter(name_matcher([each], hidden), NAMES)) for each in GLOBS.split()}
    assert ours == ask_ruby(f"File.fnmatch?(p, t, {flags})", list(ours), NAMES)


@pytest.mark.parametrize("source", [r"\p{Alpha}", r"a\Kb", "[a-z&&[^b]]", "(", "[[:nope:]]"])
def test_what_cannot_be_said_is_refused(source):
    with pytest.raises(re.error):
        ruby_regex(source)
