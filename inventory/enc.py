#!/usr/bin/env python3
"""The sample fleet's node classifier: `enc.py HOST` prints what an asset database would know."""

import json
import sys

DATACENTERS = {"web3": "lisbon"}

# JSON is YAML, so this needs nothing beyond the standard library.
print(json.dumps({"parameters": {"datacenter": DATACENTERS.get(sys.argv[1], "dublin")}}))
