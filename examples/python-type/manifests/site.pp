file { $facts['flags_file']: content => "{}\n", replace => false }

feature_flag {
  default:      path => $facts['flags_file'];
  'dark_mode':  enabled => true;
  'new_search': enabled => false;
  'old_basket': ensure => absent;
}
