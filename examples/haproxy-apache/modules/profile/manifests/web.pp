# Serves one page, and offers itself to the balancer.
class profile::web (Integer $port = 8080) {
  class { 'apache':
    default_vhost => false,
    default_mods  => ['dir'],
  }

  apache::vhost { 'site':
    port    => $port,
    docroot => '/srv/site',
  }

  file { '/srv/site/index.html':
    content => "served by ${trusted['certname']}\n",
  }

  @@haproxy::balancermember { $trusted['certname']:
    listening_service => 'web',
    server_names      => $trusted['certname'],
    ipaddresses       => $facts['networking']['ip'],
    ports             => String($port),
  }
}
