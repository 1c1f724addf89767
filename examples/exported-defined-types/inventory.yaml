groups:
  peers:
    hosts: ["host[1:2]"]
    classes: [clock]
hosts:
  host1: {vars: {collect_files: false}}
  host2: {vars: {collect_files: true}}
