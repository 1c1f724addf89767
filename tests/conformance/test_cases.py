"""Every case in cases/, against Puppet's recorded answer."""

import re
from functools import cache

import pytest

from pushcm.diagnostics import PushcmError
from tests.conformance.answer import ANSWERS, catalog_lines, read_answers, shortened
from tests.conformance.case import DEBIAN_MODULES, has_debian_modules, load_topics, topics_in
from tests.conformance.compilers import compile_with_pushcm

TOPICS = load_topics()
answers_to = cache(read_answers)


@pytest.mark.parametrize(
    "case", [pytest.param(case, id=case.id) for cases in TOPICS.values() for case in cases]
)
def test_case(case, tmp_path):
    answer = answers_to(case.topic).get(case.name)
    if not answer or not answer.is_for(case):
        how = f"python -m tests.conformance.record {case.id}"
        pytest.fail(f"Puppet's answer is missing or stale. Run: {how}", pytrace=False)
    if case.debian_modules and not has_debian_modules():
        pytest.skip(f"no Puppet modules in {DEBIAN_MODULES}")
    site = case.write(tmp_path)
    if case.expect_error:
        with pytest.raises(PushcmError) as refusal:
            compile_with_pushcm(case, site)
        message = str(refusal.value)
        named = [at for at in answer.places if re.search(re.escape(at) + r"(?!\d)", message)]
        assert named or not answer.places, f"{message}\nPuppet: {' '.join(answer.lines)}"
    else:
        lines = catalog_lines(compile_with_pushcm(case, site), site)
        print(*lines, sep="\n")  # in full, to set beside `record --show`
        assert shortened(lines) == answer.lines


def test_every_answer_has_its_case():
    cases = {case.id for cases in TOPICS.values() for case in cases}
    topics = topics_in(ANSWERS)
    assert {f"{topic}/{name}" for topic in topics for name in answers_to(topic)} <= cases
