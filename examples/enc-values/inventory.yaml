enc: ./enc.py
hosts:
  host1: {}
