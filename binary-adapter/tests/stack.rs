// SPDX-License-Identifier: BSD-3-Clause
//! The trampolines' initial stack, under the adapter's rules and against a hostile kernel.

mod common;

use std::ffi::CStr;
use std::sync::atomic::AtomicU8;

use blindfold_adapt::Image;
use blindfold_trampolines::stack::{self, PublicStack, at};
use common::Folder;

const ADDRESS: u64 = 0x7f_0000_0000;
const STRINGS: usize = 1024;

/// What Linux leaves for these arguments and variables.
fn public(arguments: &[&str], variables: &[&str]) -> Vec<u8> {
    let (mut words, mut strings) = (vec![arguments.len() as u64], b"/bin/file\0".to_vec());
    for list in [arguments, variables] {
        for text in list {
            words.push(ADDRESS + (STRINGS + strings.len()) as u64);
            strings.extend(text.bytes().chain([0]));
        }
        words.push(0);
    }
    words.extend([at::EUID, 1000, at::PHDR, 0xbad, at::EXECFN, ADDRESS + STRINGS as u64]);
    words.resize(STRINGS / 8, 0);
    words.iter().flat_map(|word| word.to_le_bytes()).chain(strings).collect()
}

#[derive(Debug)]
struct Built {
    arguments: Vec<String>,
    variables: Vec<String>,
    auxiliary: Vec<[u64; 2]>,
    file_name: String,
}

/// Builds a stack, and reads it as a program would. Panics if a pointer leads out of it.
fn build(image: &Image, public: &[u8]) -> Option<Built> {
    let bytes: Vec<_> = public.iter().copied().map(AtomicU8::new).collect();
    let mut buffer = vec![0xaa; stack::size(image.catalogue(), bytes.len())?];
    let public = PublicStack { address: ADDRESS, bytes: &bytes };
    let own = [[at::PHDR, 64]];
    let pointer = stack::build(image.catalogue(), &public, &own, &[5; 16], &mut buffer)?;

    let offset = |address: u64| (address - buffer.as_ptr() as u64) as usize;
    let string = |address| {
        CStr::from_bytes_until_nul(&buffer[offset(address)..]).unwrap().to_string_lossy().into()
    };
    assert_eq!(offset(pointer) % 16, 0);
    let mut words =
        buffer[offset(pointer)..].as_chunks().0.iter().map(|it| u64::from_le_bytes(*it));
    let count = words.next().unwrap();
    let mut list = || words.by_ref().take_while(|&word| word != 0).map(string).collect::<Vec<_>>();
    let (arguments, variables) = (list(), list());
    assert_eq!(count, arguments.len() as u64);
    let pairs = std::iter::from_fn(|| Some([words.next()?, words.next()?]));
    let auxiliary: Vec<_> = pairs.take_while(|pair| pair[0] != at::NULL).collect();
    let value = |key| auxiliary.iter().find(|pair| pair[0] == key).unwrap()[1];
    assert_eq!(buffer[offset(value(at::RANDOM))..][..16], [5; 16]);
    Some(Built { arguments, variables, file_name: string(value(at::EXECFN)), auxiliary })
}

#[test]
fn by_default_only_what_steers_the_loader_is_dropped() {
    let image = Folder::new().adapt("show");
    let variables = ["LD_AUDIT=x", "A=LD_", "MALLOC_PERTURB_=1", "LOCPATH", "LOCPATHS=1", ""];
    let built = build(&image, &public(&["a", "", "b c"], &variables)).unwrap();
    assert_eq!(built.arguments, ["a", "", "b c"]);
    assert_eq!(built.variables, ["A=LD_", "LOCPATHS=1", ""]);
    assert_eq!(built.file_name, "/bin/file");
    assert!(built.auxiliary.contains(&[at::EUID, 1000]));
    assert!(built.auxiliary.iter().all(|&[key, value]| key != at::PHDR || value == 64));
    assert_eq!(build(&image, &public(&[], &[])).unwrap().arguments, ["show"]);
}

#[test]
fn the_kernel_cannot_override_what_is_fixed() {
    let image = Folder::new().adapt("show --arg x --env A=ours --pass-env '*'");
    let built =
        build(&image, &public(&["sh", "y"], &["A=1", "AB=2", "A", "LD_X=3", "A=4"])).unwrap();
    assert_eq!(built.arguments, ["show", "x"]);
    assert_eq!(built.variables, ["AB=2", "LD_X=3", "A=ours"]);
    assert_eq!(built.file_name, "show");
}

#[test]
fn a_forged_stack_is_refused_or_made_well_formed() {
    let image = Folder::new().adapt("show");
    let good = public(&["a", "b"], &["LD_PRELOAD=x", "A=1"]);
    assert!((0..good.len()).all(|length| build(&image, &good[..length]).is_none()));
    assert!(stack::size(image.catalogue(), usize::MAX).is_none());

    let inside = (0..good.len() as u64 + 8).map(|offset| ADDRESS + offset);
    for value in inside.chain([0, 1, ADDRESS - 1, u64::MAX]) {
        for word in 0..15 {
            let mut forged = good.clone();
            forged[word * 8..][..8].copy_from_slice(&value.to_le_bytes());
            let variables = build(&image, &forged).map(|built| built.variables);
            assert!(!variables.iter().flatten().any(|variable| variable.starts_with("LD_")));
        }
    }

    // Many pointers to one long string ask for more room than the stack that holds them.
    let mut forged = public(&[&"x".repeat(5000), "a", "b"], &[]);
    forged.copy_within(8..16, 16);
    assert!(build(&image, &forged).is_none());
}
