# Installs a package, writes its configuration, and keeps its service running with it.
#
# Under a prefix nothing may touch the system, so there is no package, and the service is a file.
#
# @param package The package that holds the daemon.
# @param config The resource that writes its configuration.
define base::daemon (String[1] $package, Type[CatalogEntry] $config) {
  base::folder { "/etc/${title}": }

  if empty($prefix) {
    package { $package: ensure => installed, before => $config }
    service { $title: ensure => running, enable => true, subscribe => $config }
  } else {
    $marker = shellquote("${prefix}/${title}.running")
    service { $title:
      ensure    => running,
      provider  => base,
      start     => "touch ${marker}",
      stop      => "rm ${marker}",
      status    => "test -e ${marker}",
      subscribe => $config,
    }
  }
}
