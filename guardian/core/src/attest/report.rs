// SPDX-License-Identifier: BSD-3-Clause
//! A report: a tagged `COSE_Sign1` (RFC 9052) over a map of claims, in deterministic CBOR.
// extension: begin

use {super::*, alloc::vec};

/// CBOR's major types, in the bits that they take.
const NUMBER: u8 = 0;
const BYTES: u8 = 2 << 5;
const TEXT: u8 = 3 << 5;
const MAP: u8 = 5 << 5;
const FALSE: u8 = 0xf4;

/// `18([h'{1: -8}', {},`: the algorithm is EdDSA. The payload and the signature follow.
const TOKEN: &[u8] = b"\xd2\x84\x43\xa1\x01\x27\xa0";
/// `["Signature1", h'{1: -8}', h'',`: what is signed, but for the payload.
const SIGNED: &[u8] = b"\x84\x6aSignature1\x43\xa1\x01\x27\x40";

/// The head of an item, in its shortest form.
fn head(kind: u8, number: u64) -> Vec<u8> {
    let (code, length) = match number {
        0..24 => (number as u8, 0),
        24..0x100 => (24, 1),
        0x100..0x1_0000 => (25, 2),
        0x1_0000..0x1_0000_0000 => (26, 4),
        _ => (27, 8),
    };
    [&[kind | code], &number.to_be_bytes()[8 - length..]].concat()
}

fn string(kind: u8, bytes: &[u8]) -> Vec<u8> {
    [&head(kind, bytes.len() as u64), bytes].concat()
}

impl Device {
    pub(super) fn report(&self, image: &Image, data: &[u8; REPORT_DATA]) -> Vec<u8> {
        // Shorter names come first.
        let claims = [
            ("data", string(BYTES, data)),
            ("image", string(BYTES, &measurement(image))),
            ("format", head(NUMBER, REPORT_FORMAT)),
            ("kernel", string(BYTES, &self.kernel)),
            ("policy", string(BYTES, image.policy.as_bytes())),
            ("signer", string(BYTES, &image.manifest.signer)),
            ("version", head(NUMBER, image.policy.image_version.get())),
            ("counters", vec![FALSE + u8::from(matches!(self.store, Store::Open(_)))]),
            ("firmware", string(BYTES, &self.firmware)),
        ];
        let mut map = head(MAP, claims.len() as u64);
        for (name, value) in claims {
            map.extend([string(TEXT, name.as_bytes()), value].concat());
        }
        let payload = string(BYTES, &map);
        let signature = self.root.sign(&[SIGNED, &payload].concat());
        [TOKEN, &payload, &string(BYTES, &signature)].concat()
    }
}
