// SPDX-License-Identifier: BSD-3-Clause
//! The trampolines' initial stack, under the adapter's rules and against a hostile kernel.

mod common;

use std::ffi::CStr;
use std::sync::atomic::AtomicU8;

use blindfold_adapt::Image;
use blindfold_trampolines::stack::{self, Kept, PublicStack, at};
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
    words.extend([at::SECURE, 0]);
    words.resize(STRINGS / 8, 0);
    words.iter().flat_map(|word| word.to_le_bytes()).chain(strings).collect()
}

#[derive(Debug)]
struct Built {
    arguments: Vec<String>,
    variables: Vec<String>,
    auxiliary: Vec<[u64; 2]>,
    file_name: String,
    kept: Kept,
    /// The public stack afterwards.
    public: Vec<u8>,
}

/// Builds a stack, and reads it as a program would. Panics if a pointer leads out of it.
fn build(image: &Image, public: &[u8]) -> Option<Built> {
    let bytes: Vec<_> = public.iter().copied().map(AtomicU8::new).collect();
    let mut buffer = vec![0xaa; stack::size(image.catalogue().unwrap(), bytes.len())?];
    let public = PublicStack { address: ADDRESS, bytes: &bytes };
    let own = [[at::PHDR, 64]];
    let stack::Built { pointer, kept, .. } =
        stack::build(image.catalogue().unwrap(), &public, &own, &[5; 16], &mut buffer)?;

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
    let (file_name, public) =
        (string(value(at::EXECFN)), bytes.into_iter().map(AtomicU8::into_inner));
    Some(Built { arguments, variables, file_name, auxiliary, kept, public: public.collect() })
}

#[test]
fn by_default_only_the_terminals_variables_pass() {
    let image = Folder::new().adapt("show");
    let passed = ["TERM=screen.xterm-256color", "COLORTERM=24bit", "NO_COLOR="];
    let dropped = "LD_AUDIT BASH_ENV PYTHONPATH NODE_OPTIONS OPENSSL_CONF SSLKEYLOGFILE LANG LC_ALL \
        PATH HOME TZ TMPDIR COLUMNS TERMINFO TERMCAP TER A";
    let dropped = Vec::from_iter(dropped.split(' ').map(|name| format!("{name}=1")));
    let variables = Vec::from_iter(dropped.iter().map(String::as_str).chain([""]).chain(passed));
    let built = build(&image, &public(&["a", "", "b c"], &variables)).unwrap();
    assert_eq!(built.arguments, ["a", "", "b c"]);
    assert_eq!(built.variables, passed);
    assert_eq!(built.file_name, "/bin/file");
    assert!(built.auxiliary.contains(&[at::EUID, 1000]));
    assert!(built.auxiliary.iter().all(|&[key, value]| key != at::PHDR || value == 64));
    assert_eq!(build(&image, &public(&[], &[])).unwrap().arguments, ["show"]);
}

#[test]
fn a_terminals_variable_must_be_a_short_word_unless_it_is_passed() {
    let folder = Folder::new();
    let long = format!("TERM={}", "x".repeat(65));
    let variables = [
        "TERM=../x",
        "TERM=a/b",
        "TERM=..",
        "TERM=-x",
        "TERM=%n",
        "TERM=a b",
        "TERM=$(x)",
        "TERM=a\n",
        "TERM=a=b",
        "TERM=\u{e9}",
        "TERM",
        &long,
        &long[..long.len() - 1],
    ];
    for (option, expected) in
        [("", &variables[12..]), ("--clear-env", &[]), ("--pass-env TERM", &variables)]
    {
        let built = build(&folder.adapt(&format!("show {option}")), &public(&[], &variables));
        assert_eq!(built.unwrap().variables, expected, "{option}");
    }
}

#[test]
fn secure_mode_is_passed_on() {
    let image = Folder::new().adapt("show");
    for (given, expected) in [(0, 0), (1, 1), (1 << 32, 1)] {
        let mut public = public(&[], &[]);
        public[10 * 8..][..8].copy_from_slice(&u64::to_le_bytes(given));
        let mut auxiliary = build(&image, &public).unwrap().auxiliary;
        auxiliary.retain(|&[key, _]| key == at::SECURE);
        assert_eq!(auxiliary, [[at::SECURE, expected]]);
    }
}

#[test]
fn the_kernel_is_shown_only_its_own_strings() {
    let image = Folder::new().adapt("show --arg hidden --env A=hidden --pass-env 'B*'");
    let long = "C".repeat(40);
    let built = build(&image, &public(&["sh", "y"], &["A=1", "B=2", &long, "BB=3"])).unwrap();
    assert_eq!(built.kept, Kept { arguments: 3, variables: 9 });
    let expected = format!("/bin/file\0sh\0y\0B=2\0BB=3\0{}\0BB=3\0", &long[1..]);
    assert_eq!(String::from_utf8_lossy(&built.public[STRINGS..]), expected);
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
    assert!(stack::size(image.catalogue().unwrap(), usize::MAX).is_none());

    let inside = (0..good.len() as u64 + 8).map(|offset| ADDRESS + offset);
    for value in inside.chain([0, 1, ADDRESS - 1, u64::MAX]) {
        for word in 0..17 {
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
