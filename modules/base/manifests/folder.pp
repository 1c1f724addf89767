# A folder that a real host gets from its system or from a package. Under a prefix it must be made.
define base::folder () {
  unless empty($prefix) {
    file { "${prefix}${title}": ensure => directory }
  }
}
