hosts:
  host1: {}
