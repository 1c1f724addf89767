# An HAProxy in front of every host that exports a `balancer::member`.
#
# @param port The port to listen on.
class balancer (Integer[1, 65535] $port = 80) {
  $config = "${prefix}/etc/haproxy/haproxy.cfg"

  base::daemon { 'haproxy': package => 'haproxy', config => Concat_file[$config] }

  concat_file { $config: mode => '0644' }

  concat_fragment { 'balancer settings':
    target  => $config,
    order   => '00',
    content => epp('balancer/haproxy.cfg.epp', { 'port' => $port }),
  }

  Balancer::Member <<| |>>
}
