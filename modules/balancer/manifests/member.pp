# One server behind the balancer. A web server exports it, and it expands on the balancer.
#
# @param address Where the balancer reaches it.
# @param port The port that it listens on.
define balancer::member (String[1] $address, Integer[1, 65535] $port) {
  concat_fragment { "balancer member ${title}":
    target  => $balancer::config,
    content => "  server ${title} ${address}:${port} check\n",
  }
}
