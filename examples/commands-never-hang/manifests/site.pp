Exec { path => ['/usr/bin', '/bin'], cwd => '/srv' }

# Standard input is at its end from the start.
exec { 'reads its input': command => 'cat >read', creates => '/srv/read' }

# The daemon keeps the command's output open. pushcm waits for the command alone.
exec { 'starts a daemon':
  command => 'sh -c "sleep 600 & echo \$! >daemon.pid"',
  creates => '/srv/daemon.pid',
}

# The timeout ends the whole process group, although it ignores SIGTERM. The resource fails.
exec { 'is stuck':
  command => 'sh -c "trap \'\' TERM; sleep 601 & sleep 601"',
  timeout => 1,
}

# A guard that times out is ended the same way. The command is not run, and there is a warning.
exec { 'has a stuck guard': command => 'touch guarded', unless => 'sleep 602', timeout => 1 }

# These do not depend on the failure, so they go on.
Integer[1, 20].each |$n| {
  exec { "line ${n}":
    command => "echo ${n} >>lines",
    unless  => "cat lines | grep -qx ${n}",
  }
}
