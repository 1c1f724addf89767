# The sample fleet: one load balancer in front of three web servers.
enc: ./enc.py

defaults:
  vars:
    prefix: ""  # `pushcm demo` sets this to a scratch folder for each host

groups:
  lb:
    hosts: [lb1]
    classes: [balancer]
  web:
    hosts: ["web[1:3]"]
    classes:
      webserver: {port: 8080}
  production:
    groups: [lb, web]
    classes: [base]
