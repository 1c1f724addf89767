file {
  '/srv/from-manifest': content => "${port} ${loopback} ${ports}\n";
  '/srv/from-epp':      content => epp('listen/address.epp');
  '/srv/from-jinja':    content => jinja('listen/address.j2');
  '/srv/from-erb':      content => template('listen/address.erb');
}
