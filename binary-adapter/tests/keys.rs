// SPDX-License-Identifier: BSD-3-Clause
//! Key files, against OpenSSL's.

mod common;

use blindfold_adapt::keys::{Kind, read_public};
use common::Folder;

#[test]
fn openssl_writes_our_keys_as_we_do() {
    let folder = Folder::new();
    folder.run("adapt keygen device other.pem; adapt keygen signer bare");
    for (private, public) in [
        ("signer.pem", "signer.pub.pem"),
        ("device-private.pem", "device.pem"),
        ("other.pem", "other.pub.pem"),
        ("bare", "bare.pub.pem"),
    ] {
        let rewritten = folder.run(&format!("openssl pkey -in {private} -pubout"));
        assert_eq!(rewritten.as_bytes(), folder.read(public));
        assert_eq!(folder.run(&format!("stat -c %a {private}")), "600\n");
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
        text.replace('\n', " ").into(),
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
        ("device-private.pem", "device.pem", "is a device's key"),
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

#[test]
fn a_key_that_is_commented_out_is_not_admitted() {
    let folder = Folder::new();
    folder.run("adapt keygen device old-private.pem");
    let expected = read_public(&folder.path("device.pem"), Kind::Device).unwrap();
    for edit in ["1s/^/#/", "1s/^/  # /", "s/^/# /", "1s/^/#/; 3s/^/#/", "1s/^/#/; 3d"] {
        for order in ["- device.pem", "device.pem -"] {
            folder.run(&format!("sed '{edit}' old.pem | cat {order} >both"));
            let found = read_public(&folder.path("both"), Kind::Device).unwrap();
            assert_eq!(found, expected, "{edit} in {order}");
        }
    }
}

#[test]
fn joined_files_lose_no_key() {
    let folder = Folder::new();
    folder.run("adapt keygen device other-private.pem");
    let key = |name| read_public(&folder.path(name), Kind::Device).unwrap();
    for first in
        ["cat device.pem", "head -c -1 device.pem", r"cat device.pem; printf '\357\273\277'"]
    {
        folder.run(&format!("({first}; cat other.pem) >both"));
        assert_eq!(key("both"), [key("device.pem"), key("other.pem")].concat(), "{first}");
    }
}

#[test]
fn a_bad_key_beside_a_good_one_is_named_with_its_line() {
    let folder = Folder::new();
    folder.run("adapt show -o out $usual; echo both >list");
    for (good, other, commands) in [
        ("device.pem", "signer.pub.pem", &["show -o new $usual --device both"][..]),
        ("signer.pub.pem", "device.pem", &["verify out --signer both", "signers list"]),
        ("signer.pem", "device.pem", &["show -o new --key both --device device.pem"]),
        ("device-private.pem", "signer.pem", &["report-key both -o new"]),
    ] {
        for (bad, words) in [
            (format!("cat {other}"), "this is a"),
            ("openssl genpkey -algorithm ed448".into(), "this is a key of another algorithm"),
            (format!("head -n 2 {good}"), "the PEM block is damaged"),
            (format!("tail -n 1 {good}"), "the PEM block is damaged"),
            (format!("sed '1s|^|// |' {good}"), "the PEM block is damaged"),
            (format!("sed 's/-----/\u{2014}/g' {good}"), "the PEM block is damaged"),
            (format!("sed '2s/^/#/' {good}"), "the PEM block is damaged"),
            (format!("sed '2s/^....//' {good}"), "this is a damaged key"),
        ] {
            for (order, line) in [(format!("{good} -"), 4), (format!("- {good}"), 1)] {
                folder.run(&format!("{bad} | cat {order} >both"));
                let words = format!("both, line {line}: {words}");
                commands.iter().for_each(|it| folder.refuses(&format!("adapt {it}"), &words));
            }
        }
    }
}

#[test]
fn no_output_replaces_a_key() {
    let folder = Folder::new();
    folder.run(
        "mkdir keys; cd keys; adapt keygen signer spare.pem; ln -s spare.pem link
        openssl pkey -in spare.pem -outform der >der; iconv -t UTF-16 spare.pem >wide
        openssl pkey -in spare.pem -aes128 -passout pass:x >locked
        openssl ecparam -name prime256v1 -genkey >curve; echo signer.pub.pem >../list",
    );
    let before = folder.run("cksum keys/*");
    for key in folder.run("ls keys").lines() {
        folder.refuses(&format!("adapt show $usual -o keys/{key}"), "holds a key");
        folder.refuses(&format!("adapt signers list -o keys/{key}"), "exists");
        folder.refuses(&format!("adapt report-key device-private.pem -o keys/{key}"), "exists");
    }
    assert_eq!(folder.run("cksum keys/*"), before);
    // What earlier builds leave is replaced, even a program that knows a key's label.
    folder.run(
        "cat show signer.pem >program; touch empty; echo old >text
        for old in program program empty text; do adapt show $usual -o $old; adapt verify $old; done",
    );
}
