"""Text is given again without Ruby only where Ruby would have given the same."""

import pytest

from pushcm.compiler.ruby import renderings
from pushcm.compiler.ruby.process import RubyProcess
from tests.support.ruby_sites import compiler_for, function_file, messages

THRICE = "[1, 2, 3].each |$n| { notify { \"n$n\": message => template('m/t.erb') } }"


def site(folder, template, before="", files=None):
    files = {"modules/m/templates/t.erb": template, **(files or {})}
    return compiler_for(folder, f"{before}\n{THRICE}", files)


@pytest.fixture
def rendered(monkeypatch):
    """The variables of each render that reached Ruby."""
    sent, exchange = [], RubyProcess.exchange

    def spy(process, message, needed_by):
        if message[0] == "render":
            sent.append(message[-1])
        return exchange(process, message, needed_by)

    monkeypatch.setattr(RubyProcess, "exchange", spy)
    return sent


def test_a_pure_template_is_rendered_once_for_each_set_of_variables(tmp_path, rendered):
    compiler = site(tmp_path, "<% Array(@zone).each do |z| %><%= z.upcase %><% end %>")
    texts = [messages(compiler, f"web{n}", zone=zone) for n, zone in enumerate("aba")]
    assert texts == [["A"] * 3, ["B"] * 3, ["A"] * 3]
    assert rendered == [{"zone": "a"}, {"zone": "b"}]


def test_values_that_python_holds_equal_stay_apart(tmp_path):
    compiler = site(tmp_path, "<%= @v.inspect %>")
    given = [1, True, 1.0, "1", {"a": 1, "b": 2}, {"b": 2, "a": 1}]
    assert len({messages(compiler, v=value)[0] for value in given}) == len(given)


@pytest.mark.parametrize(
    "code",
    [
        "$count = $count.to_i + 1",
        "Thread.current[:count] = Thread.current[:count].to_i + 1",
        "ENV['PUSHCM_COUNT'] = ENV['PUSHCM_COUNT'].to_i.succ.to_s",
        "eval('$count = $count.to_i + 1')",
        "self.class.class_eval { @count = @count.to_i + 1 }",
        "['$count = $count.to_i + 1'].reduce(self, :instance_eval)",
    ],
)
def test_a_template_that_keeps_state_runs_every_time(tmp_path, code):
    compiler = site(tmp_path, f"<%= {code} %>")
    assert [messages(compiler, name) for name in ("web1", "web2")] == [["1", "2", "3"]] * 2


@pytest.mark.parametrize("code", ["rand", "(1..99).to_a.shuffle", "Time.now.nsec"])
def test_a_template_that_uses_chance_or_the_clock_runs_every_time(tmp_path, code):
    assert len(set(messages(site(tmp_path, f"<%= {code} %>")))) == 3


@pytest.mark.parametrize("code", ["scope['hostname']", "scope.facts['hostname']"])
def test_what_is_read_through_the_scope_is_each_hosts_own(tmp_path, code):
    compiler = site(tmp_path, f"<%= {code} %>")
    assert [messages(compiler, name) for name in ("a", "b")] == [["a"] * 3, ["b"] * 3]


def test_a_nested_template_reads_what_the_outer_one_holds(tmp_path):
    outer = "<% scope['hostname'] %><%= scope.call_function('template', ['m/inner.erb']) %>"
    inner = {"modules/m/templates/inner.erb": "<%= scope['hostname'] %>"}
    compiler = site(tmp_path, outer, files=inner)
    assert [messages(compiler, name) for name in ("a", "b")] == [["a"] * 3, ["b"] * 3]


def test_a_change_in_place_happens_on_every_host(tmp_path):
    compiler = site(tmp_path, "<%= (@list << 0).size %>", "$list = []")
    assert [messages(compiler, name) for name in ("a", "b")] == [["1", "2", "3"]] * 2


@pytest.mark.parametrize(
    "patch",
    [
        "String.define_method(:upcase) { 'patched' }",
        "String.prepend(Module.new { def upcase; 'patched'; end })",
    ],
)
def test_a_host_that_patches_a_core_class_neither_takes_nor_leaves_text(tmp_path, patch):
    call = "if $hostname == 'odd' { m::patch() }"
    compiler = site(tmp_path, "<%= 'a'.upcase %>", call, function_file("patch", f"{patch}; nil"))
    texts = [messages(compiler, name)[-1] for name in ("odd", "usual", "odd", "usual")]
    assert texts == ["patched", "A", "patched", "A"]


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(renderings, "MEMORY_BYTES", 100)
    known = renderings.Renderings()
    for number in range(50):
        known.keep(b"%10d" % number, "x" * 10)
        assert len(known.texts) <= 5
