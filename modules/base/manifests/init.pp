# What every host gets.
class base {
  base::folder { '/etc': }

  file { "${prefix}/etc/motd":
    content => epp('base/motd.epp', { 'host' => $trusted['certname'], 'place' => $datacenter }),
    mode    => '0644',
  }
}
