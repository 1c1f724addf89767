class accounts {
  file { '/srv/accounts': content => "in ${site_name}\n" }
}

class accounts::admins inherits accounts {
  file { '/srv/admins': content => "ada\n" }
}

class web {
  file { '/srv/web': content => "in ${site_name}\n" }
}

node 'basenode' {
  $site_name = 'dublin'
  include accounts::admins
}

node 'host1' inherits 'basenode' {
  include web
}
