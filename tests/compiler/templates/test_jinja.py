import pytest

from tests.support.site_files import catalog_of, place, refusal, value_of, write_site

CALL = "jinja('m/t.j2', { 'given' => 1 })"


def site_with(root, template, **others):
    files = {f"modules/m/templates/{name}.j2": text for name, text in others.items()}
    return write_site(root, files | {"modules/m/templates/t.j2": template})


def test_variables_facts_and_includes(tmp_path):
    template = (
        "{{ given }} {{ port }} {{ facts.os.name }} {{ scope['c::p'] }} [{{ none_ }}] {{ span }} "
        "{{ range }} {{ gone | default('d') }} "
        "{% for n in [7] %}{% include 'm/i.j2' %}{% endfor %}\n"
    )
    before = "class c ($p = 'P') {} include c $given = 0 $port = ':8080' $none_ = undef"
    before += " $span = /a/ $range = 'own'"
    site = site_with(tmp_path, template, i="{{ n }}{{ port }}")
    text = value_of(site, CALL, {"os": {"name": "{{ 1 + 1 }}"}}, before)
    assert text == "1 :8080 {{ 1 + 1 }} P [] /a/ own d 7:8080\n"


def test_inheritance_macros_and_lazy_filters(tmp_path):
    template = "{% extends 'm/base.j2' %}{% block b %}{{ ['a'] | map('upper') }}{% endblock %}"
    base = "{% import 'm/lib.j2' as lib %}{{ lib.twice(given) }} {% block b %}{% endblock %}"
    site = site_with(
        tmp_path, template, base=base, lib="{% macro twice(n) %}{{ n * 2 }}{% endmacro %}"
    )
    assert value_of(site, CALL) == "2 ['A']"


def test_bytes_are_content(tmp_path):
    template = "\ufeffa\r\nb\rc\n{% if\r\n true -%}\r\n{{ 'x\r\ny' }}{% endif %}\r\n"
    assert value_of(site_with(tmp_path, template), CALL) == "\ufeffa\r\nb\rc\nx\r\ny\r\n"


def test_a_template_changes_only_its_own_copy(tmp_path):
    site = site_with(tmp_path, "{% do list[0].append(2) %}{% do facts.clear() %}{{ list }}")
    found = value_of(site, f"[{CALL}, $list, $facts['a']]", {"a": 1}, "$list = [[1]]")
    assert found == ["[[1, 2]]", [[1]], 1]


def test_a_secret_renders_and_makes_the_result_sensitive(tmp_path):
    site = site_with(tmp_path, "pw={{ db.pw | upper }}")
    code = f"""$db = {{ pw => Sensitive('hunter2') }}
        notify {{ 'a': message => {CALL}; 'b': message => inline_jinja('plain') }}"""
    catalog = catalog_of(site, code)
    secret, plain = catalog.resources[-2:]
    assert (secret.parameters["message"], secret.sensitive_parameters) == (
        "pw=HUNTER2",
        ("message",),
    )
    assert "pw=HUNTER2" in catalog.secrets
    assert plain.sensitive_parameters == ()


@pytest.mark.parametrize(
    ("line", "where", "words"),
    [
        ("{{ givn }}", "t.j2:2", "did you mean 'given'"),
        ("{{ [gone] }}", "t.j2:2", "'gone' is undefined"),
        ("{{ facts.gone }}", "t.j2:2", "gone"),
        ("{{ 1 / 0 }}", "t.j2:2", "division by zero"),
        ("{{ facts.items }}", "t.j2:2", "a method"),
        ("{% if %}", "t.j2:2", "bad Jinja"),
        ("{{ [1] | random }}", "t.j2:2", "random"),
        ("{{ given.__class__ }}", "t.j2:2", "unsafe"),
        ("{{ later }}", "t.j2:2", "Deferred"),
        ("{% include 'm/none.j2' %}", "t.j2:2", "no template 'm/none.j2'"),
        ("{% include 'm/bad.j2' %}", "bad.j2:3", "'gone' is undefined"),
        ("{% include 'm/t.j2' %}", "t.j2:2", "without end"),
    ],
)
def test_errors_name_the_templates_line(tmp_path, line, where, words):
    site = site_with(tmp_path, f"first\r\n{line}", bad="\n\n{{ gone }}")
    problem = refusal(value_of, site, CALL, before="$later = Deferred('f')")
    assert place(problem) == where
    assert words in f"{problem.message} {problem.hint}"


def test_an_inline_error_names_the_call(tmp_path):
    problem = refusal(value_of, write_site(tmp_path, {}), 'inline_jinja("\\n\\n{{ gone }}")')
    assert (problem.location.line, "line 3 of the inline" in problem.message) == (2, True)
