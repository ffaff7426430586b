#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Usage: find_key.py BL31 PUBLIC-KEY

Prints the X25519 private key that is linked into a firmware, and fails if there is none. Both keys are in DER.
Nothing marks its place, so each 32 bytes are tried against the public key. The data is at the end, so that comes first.
"""

import sys
from pathlib import Path

from nacl.bindings import crypto_scalarmult_base

KEY_SIZE = 32
# What precedes the secret in PKCS #8 (RFC 8410).
PRIVATE_PREFIX = bytes.fromhex("302e020100300506032b656e04220420")
# BL31 lies in the first 2 MiB of a Pi's RAM.
MAX_FIRMWARE = 2 << 20


def find_secret(firmware: bytes, public: bytes) -> bytes | None:
    candidates = (firmware[start : start + KEY_SIZE] for start in range(len(firmware) - KEY_SIZE, -1, -1))
    return next((secret for secret in candidates if crypto_scalarmult_base(secret) == public), None)


def main() -> None:
    firmware, public = (Path(name).read_bytes() for name in sys.argv[1:])
    secret = find_secret(firmware[:MAX_FIRMWARE], public[-KEY_SIZE:])
    if secret is None:
        sys.exit(1)
    sys.stdout.buffer.write(PRIVATE_PREFIX + secret)


if __name__ == "__main__":
    main()
