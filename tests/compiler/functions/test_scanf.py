"""Debian's Puppet lacks the library behind scanf(), so these values are C's, not recorded ones."""

import pytest

from pushcm.compiler.functions.scanf import scanf
from pushcm.diagnostics import PushcmError

read = scanf.forms[0].implementation


@pytest.mark.parametrize(
    ("text", "format", "expected"),
    [
        ("42 ab 1.5", "%d %s %f", [42, "ab", 1.5]),
        ("0x1f 017 -9", "%i%i%i", [31, 15, -9]),
        ("ff 17", "%x %o", [255, 15]),
        (" abc", "%c%2c", [" ", "ab"]),
        (" a", " %c", ["a"]),
        ("ab,c", "%[^,],%s", ["ab", "c"]),
        ("12345", "%2d%*1d%d", [12, 45]),
        ("5% of 7", "%d%% of %u", [5, 7]),
        ("1e3 -.5 5", "%f %e %g", [1000.0, -0.5, 5.0]),
        ("1 x 3", "%d %d %d", [1]),
        ("", "%s", []),
    ],
)
def test_reads_up_to_the_first_misfit(text, format, expected):
    assert repr(read(text, format)) == repr(expected)


def test_a_lambda_gets_the_values():
    assert read("1 2", "%d %d", block=sum) == 3


def test_an_unknown_directive_is_refused():
    with pytest.raises(PushcmError, match="no directive '%q'"):
        read("1", "%q")
