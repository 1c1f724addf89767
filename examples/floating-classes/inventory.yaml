hosts:
  host1: {vars: {contained: false}}
  host2: {vars: {contained: true}}
