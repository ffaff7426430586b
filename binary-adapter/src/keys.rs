// SPDX-License-Identifier: BSD-3-Clause
//! Keys in PEM files, as OpenSSL reads and writes them (RFC 8410).

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use blindfold_crypto::{DeviceKey, RootKey, Signer};
use pem::{EncodeConfig, LineEnding, Pem};
use pkcs8::der::asn1::{BitStringRef, OctetStringRef};
use pkcs8::der::{Decode, Encode};
use pkcs8::{AlgorithmIdentifierRef, ObjectIdentifier, PrivateKeyInfo, SubjectPublicKeyInfoRef};
use zeroize::Zeroizing;

use crate::{Error, Result};

/// The public half of a key of either kind.
pub type PublicKey = [u8; 32];

type Secret = Zeroizing<[u8; 32]>;

const MAX_FILE_SIZE: u64 = 1 << 20;
const PRIVATE_LABEL: &str = "PRIVATE KEY";
const PUBLIC_LABEL: &str = "PUBLIC KEY";

/// What a key is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// An Ed25519 key, which signs programs
    Signer,
    /// An X25519 key, with which one device opens them
    Device,
    /// An Ed25519 key that comes from a device's, and signs its reports
    #[value(skip)]
    Report,
}

impl Kind {
    fn oid(self) -> ObjectIdentifier {
        ObjectIdentifier::new_unwrap(match self {
            Self::Signer | Self::Report => "1.3.101.112",
            Self::Device => "1.3.101.110",
        })
    }

    fn description(self) -> &'static str {
        match self {
            Self::Signer => "a signer's key (Ed25519)",
            Self::Device => "a device's key (X25519)",
            Self::Report => "a device's key for reports (Ed25519)",
        }
    }

    fn remedy(self) -> String {
        if self == Self::Report {
            return "give the key that `blindfold-adapt report-key` makes from the device's".into();
        }
        let word = if self == Self::Signer { "signer" } else { "device" };
        format!(
            "give {}, or make one with `blindfold-adapt keygen {word} FILE`",
            self.description()
        )
    }

    fn public(self, secret: &Secret) -> PublicKey {
        match self {
            Self::Signer | Self::Report => Signer::new(secret).public(),
            Self::Device => DeviceKey::new(secret).public(),
        }
    }
}

struct Key {
    public: PublicKey,
    secret: Option<Secret>,
}

/// The signer whose private key is in the file at `path`.
pub fn read_signer(path: &Path) -> Result<Signer> {
    let keys = read(path, Kind::Signer)?;
    let mut secrets = keys.iter().filter_map(|key| key.secret.as_ref());
    let secret = secrets.next().ok_or_else(|| {
        Error::file(path, "holds only a public key", "sign with the signer's private key")
    })?;
    if secrets.any(|other| other != secret) {
        return Err(Error::file(path, "holds several private keys", "keep only the signer's"));
    }
    Ok(Signer::new(secret))
}

/// The public halves of the keys of one kind, public or private, in the file at `path`.
pub fn read_public(path: &Path, kind: Kind) -> Result<Vec<PublicKey>> {
    Ok(read(path, kind)?.iter().map(|key| key.public).collect())
}

/// At least one key.
fn read(path: &Path, kind: Kind) -> Result<Vec<Key>> {
    let fault = |fault: &str| Error::file(path, fault, kind.remedy());
    let mut bytes = Zeroizing::new(Vec::with_capacity(MAX_FILE_SIZE as usize + 1));
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes))
        .map_err(Error::reading(path))?;
    if bytes.len() as u64 > MAX_FILE_SIZE {
        return Err(fault("is over 1 MiB, too large for a key"));
    }
    let text = Zeroizing::new(decode_text(&bytes));
    let blocks = pem::parse_many(&*text).map_err(|_| fault("holds damaged PEM"))?;
    if blocks.is_empty() && text.contains("-----BEGIN") {
        return Err(fault("holds damaged PEM"));
    }

    let mut keys = Vec::new();
    let mut other = Error::file(path, "holds no PEM key", kind.remedy());
    for block in blocks {
        let label = block.tag().to_owned();
        let der = Zeroizing::new(block.into_contents());
        match label.as_str() {
            PRIVATE_LABEL | PUBLIC_LABEL => match parse(&der, label == PRIVATE_LABEL) {
                Ok(Some((found, key))) if found.oid() == kind.oid() => keys.push(key),
                Ok(Some((found, _))) => other = fault(&format!("is {}", found.description())),
                Ok(None) => other = fault("is a key of another algorithm"),
                Err(_) => return Err(fault("holds a damaged key")),
            },
            "ENCRYPTED PRIVATE KEY" => {
                let remedy = "pass it decrypted, as in `--key <(openssl pkey -in FILE)`";
                other = Error::file(path, "is encrypted with a passphrase", remedy);
            }
            _ => other = fault(&format!("holds a block of type {label}")),
        }
    }
    if keys.is_empty() { Err(other) } else { Ok(keys) }
}

/// Reads UTF-8, or UTF-16 after its byte-order mark, and drops the space around each line.
fn decode_text(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units = char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit));
        units.map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    };
    let text: Zeroizing<String> = Zeroizing::new(match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    });
    let lines = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join("\n")
}

/// A key in DER, if it is of either kind.
fn parse(der: &[u8], private: bool) -> pkcs8::Result<Option<(Kind, Key)>> {
    let kind = |oid| [Kind::Signer, Kind::Device].into_iter().find(|kind| kind.oid() == oid);
    let raw = |bytes: &[u8]| bytes.try_into().map_err(|_| pkcs8::Error::KeyMalformed);
    if private {
        let info = PrivateKeyInfo::from_der(der)?;
        let Some(kind) = kind(info.algorithm.oid) else { return Ok(None) };
        let secret = Secret::new(raw(OctetStringRef::from_der(info.private_key)?.as_bytes())?);
        Ok(Some((kind, Key { public: kind.public(&secret), secret: Some(secret) })))
    } else {
        let info = SubjectPublicKeyInfoRef::from_der(der)?;
        let Some(kind) = kind(info.algorithm.oid) else { return Ok(None) };
        Ok(Some((kind, Key { public: raw(info.subject_public_key.raw_bytes())?, secret: None })))
    }
}

/// Makes a key, and writes its halves to two new files. Writes neither if either exists.
pub fn generate(kind: Kind, private: &Path, public: &Path) -> Result<PublicKey> {
    for path in [private, public] {
        if path.symlink_metadata().is_ok() {
            let remedy = "keys are never overwritten, so choose another name";
            return Err(Error::file(path, "already exists", remedy));
        }
    }
    let secret = random_secret()?;
    let key = kind.public(&secret);
    let (private_der, public_der) = encode(kind, &secret, &key).expect("32 bytes always encode");
    create(private, 0o600, PRIVATE_LABEL, &private_der)?;
    create(public, 0o644, PUBLIC_LABEL, &public_der).inspect_err(|_| remove(private))?;
    Ok(key)
}

/// Writes to a new file the public key that checks the reports of the device with a private key.
pub fn write_report_key(device: &Path, public: &Path) -> Result<PublicKey> {
    let keys = read(device, Kind::Device)?;
    let mut secrets = keys.iter().filter_map(|key| key.secret.as_ref());
    let secret = secrets.next().ok_or_else(|| {
        Error::file(device, "holds only a public key", "give the device's private key")
    })?;
    if secrets.any(|other| other != secret) {
        return Err(Error::file(device, "holds several private keys", "keep only one device's"));
    }
    let key = RootKey::new(secret).report_public();
    let (_, der) = encode(Kind::Report, &Secret::default(), &key).expect("32 bytes always encode");
    create(public, 0o644, PUBLIC_LABEL, &der).map(|()| key)
}

fn encode(
    kind: Kind,
    secret: &Secret,
    public: &PublicKey,
) -> pkcs8::Result<(Zeroizing<Vec<u8>>, Vec<u8>)> {
    let algorithm = AlgorithmIdentifierRef { oid: kind.oid(), parameters: None };
    let secret = Zeroizing::new(OctetStringRef::new(&**secret)?.to_der()?);
    let private = Zeroizing::new(PrivateKeyInfo::new(algorithm, &secret).to_der()?);
    let subject_public_key = BitStringRef::from_bytes(public)?;
    Ok((private, SubjectPublicKeyInfoRef { algorithm, subject_public_key }.to_der()?))
}

fn create(path: &Path, mode: u32, label: &str, der: &[u8]) -> Result<()> {
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    let text = Zeroizing::new(pem::encode_config(&Pem::new(label, der), config));
    let file = File::options().write(true).create_new(true).mode(mode).open(path);
    let mut file = file.map_err(Error::writing(path))?;
    let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
    written.map_err(Error::writing(path)).inspect_err(|_| remove(path))
}

/// Removes a file just made. The error that led here matters more than a failure to.
fn remove(path: &Path) {
    let _ = fs::remove_file(path);
}

/// 32 bytes from the operating system's generator.
pub(crate) fn random_secret() -> Result<Secret> {
    let mut secret = Secret::default();
    getrandom::fill(&mut *secret).map_err(|error| {
        Error::new(format_args!("there are no random bytes: {error}"), "allow getrandom(2)")
    })?;
    Ok(secret)
}
