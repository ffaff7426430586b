# SPDX-License-Identifier: BSD-3-Clause
"""Usage: check_cose.py KEY REPORT. Checks a report with python-cwt, and prints its claims."""

import json
import sys
from pathlib import Path

import cbor2
from cwt import COSE, COSEKey

key, token = (Path(name).read_bytes() for name in sys.argv[1:])
payload = COSE.new().decode(token, COSEKey.from_pem(key, alg="EdDSA"))
claims = cbor2.loads(payload)
assert cbor2.dumps(claims, canonical=True) == payload, "the claims are not in deterministic CBOR"
print(json.dumps(claims, default=bytes.hex, indent=2))
