"""Expressions that Puppet refuses must not quietly get a value."""

from pathlib import Path

import pytest

from pushcm.diagnostics import PushcmError
from pushcm.site import load_site
from tests.support.site_files import catalog_of

LINES = Path(__file__).with_name("refused_expressions.txt").read_text("utf-8").splitlines()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return load_site(tmp_path_factory.mktemp("site"))


@pytest.mark.parametrize("expression", [line for line in LINES if not line.startswith("#")])
def test_is_refused_at_its_line(site, expression):
    with pytest.raises(PushcmError) as refusal:
        catalog_of(site, f"\n$value = {expression}")
    diagnostic = refusal.value.diagnostic
    assert diagnostic.location.line == 2
    assert "syntax" not in diagnostic.code
    assert "internal" not in diagnostic.code
