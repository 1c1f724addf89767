# Spreads requests over every host that exports itself to the service `web`.
class profile::balancer {
  include haproxy

  haproxy::listen { 'web':
    ipaddress => '*',
    ports     => '80',
    mode      => 'http',
    options   => { 'balance' => 'roundrobin' },
  }
}
