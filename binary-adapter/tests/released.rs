// SPDX-License-Identifier: BSD-3-Clause
//! Images stay readable for ever, so the files in `released/` are never made again.
//!
//! The first adapter to write each format made one from `programs/bare.c`, and its `inspect --json`
//! is beside it. The device's private key is 32 ones. Those of formats 1 and 2 have a catalogue in
//! clear text, and the `images` suite runs them.

mod common;

use blindfold_adapt::Image;
use blindfold_crypto::DeviceKey;
use common::Folder;
use serde_json::Value;

/// Asserts that `new` still has all that `old` had.
fn assert_kept(old: &Value, new: &Value) {
    match old.as_object() {
        Some(fields) => fields.iter().for_each(|(name, old)| assert_kept(old, &new[name])),
        None => assert_eq!(old, new),
    }
}

#[test]
fn a_released_image_verifies_and_is_described_as_it_was() {
    let folder = Folder::new();
    folder.run(r#"cp "$sources"/../released/* ."#);
    for name in ["format-1", "format-2"] {
        let mut old: Value = serde_json::from_slice(&folder.read(&format!("{name}.json"))).unwrap();
        old.as_object_mut().unwrap().remove("version");
        assert_kept(&old, &folder.run(&format!("adapt inspect --json {name}")).parse().unwrap());
        let image = Image::open(&folder.path(name)).unwrap();
        assert_kept(&old, &image.decrypt(&DeviceKey::new(&[1; 32])).unwrap().describe());

        folder.run(&format!("adapt inspect {name} | grep -x 'Program  */bare'"));
        let verdict = folder.run(&format!("adapt verify {name} 2>&1"));
        assert!(verdict.starts_with(&format!("{name}: intact")), "{verdict}");
    }
}

#[test]
fn a_released_application_verifies_and_is_described_as_it_was() {
    let folder = Folder::new();
    folder.run(r#"cp "$sources"/../released/format-3* .; adapt verify format-3"#);
    let image = Image::open(&folder.path("format-3")).unwrap();
    assert_ne!(image.manifest().digest_pages(), 0);
    let mut old: Value = serde_json::from_slice(&folder.read("format-3.json")).unwrap();
    old.as_object_mut().unwrap().remove("version");
    assert_kept(&old, &image.decrypt(&DeviceKey::new(&[1; 32])).unwrap().describe());
}
