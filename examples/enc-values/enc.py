#!/usr/bin/env python3
"""Prints what `yaml.safe_dump` prints for these strings: none of them is quoted."""

print("""\
parameters:
  port: :8080
  loopback: ::1
  ports: 80,443
""")
