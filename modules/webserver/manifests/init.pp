# An nginx that answers with its own name, and offers itself to the balancer.
#
# @param port The port to listen on.
class webserver (Integer[1, 65535] $port = 80) {
  $config = "${prefix}/etc/nginx/nginx.conf"

  base::daemon { 'nginx': package => 'nginx-light', config => File[$config] }

  file { $config:
    content => jinja('webserver/nginx.conf.j2', { 'host' => $trusted['certname'] }),
    mode    => '0644',
  }

  @@balancer::member { $trusted['certname']:
    address => $facts['networking']['ip'].lest || { '127.0.0.1' },
    port    => $port,
  }
}
