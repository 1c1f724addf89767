from tests.support.commands import hosts_of
from tests.support.debs import hand_in


def test_a_key_with_another_fingerprint_is_not_trusted(make_lab, tmp_path):
    lab = make_lab()
    host = lab.host("host1")
    hand_in(host, ("gnupg",))
    source = "/usr/share/keyrings/debian-archive-bookworm-stable.gpg"
    code = f"apt_key {{ '{'0' * 40}': ensure => present, source => '{source}' }}"
    options = ["--site", tmp_path, "--ssh-config", lab.ssh_config, "--execute", code]
    (key,) = hosts_of("apply", "host1", *options, status=1)["host1"]["resources"]
    assert "the key has the fingerprint 4D64FEC1" in key["message"]
    assert host.run("find /etc/apt -name trusted.gpg -size +0") == ""
    lab.down()
