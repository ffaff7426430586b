// SPDX-License-Identifier: BSD-3-Clause
//! The adapter's ELF reader. The input is the program, its interpreter and its libraries at once.
//!
//! A refusal must be one printable line. What is accepted must make an image that verifies.

#![no_main]

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use blindfold_adapt::{Image, Options, Plan, Policy};
use blindfold_crypto::{DeviceKey, Signer};

const LIBRARIES: [&str; 3] = ["lib/ld-linux-aarch64.so.1", "lib/libneeded.so", "plugins/plugin.so"];

/// The adapter takes paths that start with this to be outside the sysroot.
const OUTSIDE: &[u8] = b".host";

/// Writing costs far more than reading, so it is done for lengths that are a multiple of this.
const WRITE_EVERY: usize = 16;

/// A folder in which every file is a link to `program`.
struct Sysroot {
    path: PathBuf,
    program: File,
}

static SYSROOT: LazyLock<Sysroot> = LazyLock::new(|| {
    let path = std::env::temp_dir().join(format!("blindfold-fuzz-{}", std::process::id()));
    fs::create_dir(&path).unwrap();
    let program = File::create(path.join("program")).unwrap();
    for library in LIBRARIES.map(|name| path.join(name)) {
        fs::create_dir_all(library.parent().unwrap()).unwrap();
        fs::hard_link(path.join("program"), library).unwrap();
    }
    Sysroot { path, program }
});

fn write_and_verify(plan: &Plan) {
    static KEYS: LazyLock<(Signer, DeviceKey)> =
        LazyLock::new(|| (Signer::new(&[1; 32]), DeviceKey::new(&[2; 32])));
    let output = SYSROOT.path.join("adapted");
    plan.write(&output, &KEYS.0, &[KEYS.1.public()], &mut |_, _| {}).unwrap();
    let image = Image::open(&output).unwrap().decrypt(&KEYS.1).unwrap();
    image.verify(&mut |_, _| {}).unwrap();
    assert_eq!(image.describe()["program"], "/program");
    fs::remove_file(output).unwrap();
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if input.windows(OUTSIDE.len()).any(|bytes| bytes == OUTSIDE) {
        return;
    }
    SYSROOT.program.write_all_at(input, 0).unwrap();
    SYSROOT.program.set_len(input.len() as u64).unwrap();
    let options = Options {
        program: SYSROOT.path.join("program"),
        sysroot: SYSROOT.path.clone(),
        libraries: (input.len() % 2 == 1).then(|| "/plugins".into()).into_iter().collect(),
        policy: Policy::default(),
    };
    match Plan::new(options) {
        Ok(plan) if input.len().is_multiple_of(WRITE_EVERY) => write_and_verify(&plan),
        Ok(_) => {}
        Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
    }
});
