// SPDX-License-Identifier: BSD-3-Clause
//! Key files, against OpenSSL's.

mod common;

use blindfold_adapt::keys::{Kind, read_public};
use common::Folder;

#[test]
fn openssl_writes_our_keys_as_we_do() {
    let folder = Folder::new();
    for name in ["signer", "device"] {
        let rewritten = folder.run(&format!("openssl pkey -in {name}.pem -pubout"));
        assert_eq!(rewritten.as_bytes(), folder.read(&format!("{name}.pub.pem")));
        assert_eq!(folder.run(&format!("stat -c %a {name}.pem")), "600\n");
    }
}

#[test]
fn openssls_keys_work_even_from_a_pipe() {
    let folder = Folder::new();
    folder.run(
        "openssl genpkey -algorithm ed25519 -text >a; openssl genpkey -algorithm x25519 >b
        adapt show -o out --sysroot root --key a --device <(openssl pkey -in b -pubout)",
    );
    assert!(
        folder.run("adapt verify out --signer <(openssl pkey -in a -pubout)").contains("intact")
    );
}

#[test]
fn a_key_survives_editors_and_mail() {
    let folder = Folder::new();
    let expected = read_public(&folder.path("signer.pub.pem"), Kind::Signer).unwrap();
    let text = String::from_utf8(folder.read("signer.pem")).unwrap();
    let marked = format!("\u{feff}{text}");
    let forms: [Vec<u8>; 8] = [
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        text.replace('\n', "  \n\n    ").into(),
        text.trim_end().into(),
        [b"Caf\xe9's key -----\n", text.as_bytes(), b"\nRegards"].concat(),
        [folder.read("device.pem"), text.clone().into()].concat(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.into(),
    ];
    for form in forms {
        folder.write("form", form);
        assert_eq!(read_public(&folder.path("form"), Kind::Signer).unwrap(), expected);
    }
}

#[test]
fn a_key_of_the_wrong_kind_is_named() {
    let folder = Folder::new();
    folder.run(
        "openssl genpkey -algorithm ed448 >ed448; head -n 2 signer.pem >cut
        openssl pkey -in signer.pem -aes128 -passout pass:x >locked",
    );
    for (key, device, words) in [
        ("device.pem", "device.pem", "is a device's key"),
        ("signer.pem", "signer.pub.pem", "is a signer's key"),
        ("signer.pub.pem", "device.pem", "only a public key"),
        ("ed448", "device.pem", "another algorithm"),
        ("locked", "device.pem", "passphrase"),
        ("cut", "device.pem", "damaged"),
        ("show", "device.pem", "no PEM key"),
        ("/dev/zero", "device.pem", "too large"),
        ("absent", "device.pem", "cannot read absent"),
    ] {
        folder.refuses(&format!("adapt show -o out --key {key} --device {device}"), words);
    }
}

#[test]
fn keygen_overwrites_nothing_and_leaves_no_half() {
    let folder = Folder::new();
    let before = folder.run("cat signer*; ls");
    folder.refuses("adapt keygen signer signer.pem", "already exists");
    folder.refuses("adapt keygen device new.pem --public signer.pub.pem", "already exists");
    folder.refuses("adapt keygen device new.pem --public absent/new.pem", "cannot write");
    assert_eq!(folder.run("cat signer*; ls"), before);
}
