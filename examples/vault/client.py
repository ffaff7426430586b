#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Sends a secret to the vault, once its report has passed blindfold-adapt verify-report."""

import argparse
import json
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from nacl.public import PublicKey, SealedBox

MAX_SECRET = 4096
CHALLENGE_SIZE = 32
PATIENCE_SECONDS = 300


def send(path: Path, contents: bytes) -> None:
    """Makes the file appear whole. The guest can plant links in the folder, so this opens only a new file."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as new:
        new.write(contents)
    Path(new.name).replace(path)


def attested_key(folder: Path, verify: list[str]) -> PublicKey:
    """Challenges the vault, and returns the key in its report."""
    challenge, report = secrets.token_bytes(CHALLENGE_SIZE), folder / "report"
    report.unlink(missing_ok=True)
    send(folder / "challenge", challenge)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not report.exists():
        if time.monotonic() > deadline:
            sys.exit("client: the vault sent no report")
        time.sleep(0.1)
    command = [*verify, "--json", "--data", challenge.hex(), "--", str(report)]
    verdict = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if verdict.returncode != 0:
        sys.exit("client: the secret was not sent")
    return PublicKey(bytes.fromhex(json.loads(verdict.stdout)["data"])[CHALLENGE_SIZE:])


def main() -> None:
    """Reads the command line, and sends the secret."""
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to verify-report.", allow_abbrev=False
    )
    parser.add_argument("folder", type=Path, help="the folder that the vault also sees")
    parser.add_argument("secret", type=Path, help="the file to send")
    parser.add_argument("--adapter", default="blindfold-adapt", help="where blindfold-adapt is")
    options, expected = parser.parse_known_args()
    try:
        secret = options.secret.read_bytes()
        if len(secret) > MAX_SECRET:
            sys.exit(f"client: the vault takes at most {MAX_SECRET} bytes")
        key = attested_key(options.folder, [options.adapter, "verify-report", *expected])
        send(options.folder / "message", SealedBox(key).encrypt(secret))
    except OSError as error:
        sys.exit(f"client: {error}")


if __name__ == "__main__":
    main()
