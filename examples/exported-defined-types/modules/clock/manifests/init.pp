# Each host tells the others about itself. This is written as it was for Puppet 2.7.
class clock {
  define part ($mode = 0640) {
    file { "/srv/clock-${title}": content => "peer ${title}\n", mode => $mode, tag => 'clock' }
  }

  @@part { $trusted['certname']: tag => 'clock' }

  if $collect_files {
    # The trap: what was exported is a Clock::Part, so this finds nothing.
    File <<| tag == 'clock' |>>
  } else {
    Clock::Part <<| tag == 'clock' |>>
  }
}
