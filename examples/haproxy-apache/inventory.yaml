groups:
  balancers:
    hosts: [host1]
    classes: [profile::balancer]
  web:
    hosts: ["host[2:3]"]
    classes: [profile::web]
