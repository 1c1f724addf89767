from tests.support.commands import statuses, warning_codes
from tests.support.rollouts import by_ref, host_statuses

BEFORE = """
cd /srv/t; echo old >conf; chown deploy:deploy conf; chmod 640 conf; echo hush >secret
mkdir -p tree/deep; echo leaf >tree/deep/leaf; chmod 700 tree/deep; ln -s conf link
echo plain >turned; truncate -s 17M huge
"""
LISTING = "cd /srv/t; find . -printf '%p %y %u %g %m %l\\n' | sort; cat conf secret tree/*/* turned"
CHANGES = """
    file { '/srv/t/conf': content => "new\\n", owner => root, mode => '0600' }
    ~> exec { 'reload': command => 'cp /srv/t/conf /run/loaded', refreshonly => true }
    ~> exec { 'restart': command => 'cp /run/loaded /run/running', refreshonly => true }
    file { '/srv/t/secret': content => Sensitive('correct-horse') }
    ~> exec { 'tell': command => Sensitive('touch /run/told-horse'), refreshonly => true }
    file { '/srv/t/tree': ensure => absent, force => true }
    file { '/srv/t/link': target => '/etc' }
    file { ['/srv/t/made', '/srv/t/turned']: ensure => directory }
    file { ['/srv/t/made/new', '/srv/t/turned/new']: content => 'x' }
    file { '/srv/t/huge': mode => '0600' }
    exec { 'once': command => 'touch /run/once', creates => '/run/once' }
"""


def test_it_undoes_the_last_run_that_changed_files(site):
    one, two = site.hosts[:2]
    for host in one, two:
        host.run(BEFORE)
    before = one.run(LISTING)
    site.manifest(CHANGES)
    site.run("apply", "host[1:2]")
    site.run("apply", "host1")
    site.manifest("not Puppet {")
    two.run("cd /srv/t; cp -p conf /run/time; echo own >conf; touch -r /run/time conf made/mine")
    one.run("touch /srv/t/conf; rm /run/told-horse")

    plan = site.json("rollback", "host[1:3]", "--dry-run", status=1)
    assert site.read("/srv/t/conf")[:2] == ["new", "own"]
    hosts = site.json("rollback", "host[1:3]", status=1)
    assert host_statuses(hosts) == ["changed", "failed", "unchanged"]
    assert list(map(statuses, plan.values())) == list(map(statuses, hosts.values()))
    assert one.run(LISTING) == before
    assert site.read("/run/running")[:2] == ["old", "new"]

    results = by_ref(hosts["host1"])
    assert "-new\n+old" in results["File[/srv/t/conf]"]["diff"]
    assert "horse" not in str(hosts) + one.run("cat /var/lib/pushcm/journal")
    assert "hush" not in str(hosts) and "diff" not in results["File[/srv/t/tree/deep/leaf]"]
    assert "cannot undo" in results["Exec[once]"]["message"]
    assert "left to the next apply" in results["Exec[tell]"]["message"]
    assert "edited after that run" in by_ref(hosts["host2"])["File[/srv/t/conf]"]["message"]
    assert two.run("cat /srv/t/conf; ls /srv/t/made").split() == ["own", "mine"]
    assert warning_codes(hosts["host3"]) == ["nothing-to-undo"]

    assert site.json("rollback", "host1")["host1"]["status"] == "unchanged"
    site.manifest("exec { 'tell': command => 'touch /run/told-horse', refreshonly => true }")
    assert statuses(site.json("apply", "host1")["host1"]) == {"Exec[tell]": "changed"}
