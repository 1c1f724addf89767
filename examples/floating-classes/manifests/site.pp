class ldap::server {
  exec { 'start the server': command => '/bin/echo server >>/srv/order', require => File['/srv/ldap.conf'] }
}

class ldap {
  if $contained { contain ldap::server } else { include ldap::server }
}

define schema () {
  exec { "load ${title}": command => '/bin/echo schema >>/srv/order' }
}

define settings () {
  file { $title: content => "suffix dc=example\n" }
}

include ldap
schema { 'people': }
settings { '/srv/ldap.conf': }

Class['ldap'] -> Schema['people']
