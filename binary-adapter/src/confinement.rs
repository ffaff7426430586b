// SPDX-License-Identifier: BSD-3-Clause
//! Sets of system calls: from names and groups, from a learning run, and in the owner's list.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use blindfold_abi::policy::{Calls, ListedSigner, UNDENIABLE, contains};
use encoding_rs_io::DecodeReaderBytes;

pub use crate::groups::{GROUPS, Group};
use crate::keys::{self, Kind};
use crate::{Error, Result, text};

/// The most keys in the owner's list.
pub const MAX_SIGNERS: usize = 64;

/// How many calls a set has room for.
const NUMBERS: u64 = 8 * size_of::<Calls>() as u64;

/// The most bytes in a line of a log. The kernel's own have at most 1 KiB.
const MAX_LINE: usize = 1 << 20;

/// What precedes a call's number in the kernel's log.
const LOGGED: &str = "] uses system call ";

fn known() -> impl Iterator<Item = (&'static str, u64)> {
    GROUPS.iter().flat_map(|(_, calls)| calls.iter().copied())
}

/// A call's name, or its number if it has none.
pub fn name(number: u64) -> String {
    known().find(|it| it.1 == number).map_or_else(|| number.to_string(), |it| it.0.into())
}

/// The calls that a name, a number or a `@group` stands for.
fn numbers(word: &str) -> Result<Vec<u64>> {
    let word = word.trim();
    let group = GROUPS.iter().find(|(name, _)| word.strip_prefix('@') == Some(*name));
    let named = known().find(|it| it.0 == word).map(|it| it.1);
    let call = named.or_else(|| word.parse().ok().filter(|&number| number < NUMBERS));
    let found = group.map(|(_, calls)| calls.iter().map(|it| it.1).collect());
    found.or(call.map(|number| vec![number])).ok_or_else(|| {
        let cause = format_args!("'{word}' is no system call of arm64, and no group");
        Error::new(cause, "`blindfold-adapt syscalls` lists them")
    })
}

/// The calls in `allowed`, or all if that is empty, less those in `denied`.
pub fn select(allowed: &[impl AsRef<str>], denied: &[impl AsRef<str>]) -> Result<Calls> {
    let mut calls = [if allowed.is_empty() { u8::MAX } else { 0 }; _];
    let mut set = |number: u64, is_allowed: bool| {
        let (byte, bit) = (&mut calls[number as usize / 8], number % 8);
        *byte = *byte & !(1 << bit) | u8::from(is_allowed) << bit;
    };
    for word in allowed {
        numbers(word.as_ref())?.into_iter().for_each(|number| set(number, true));
    }
    for word in denied.iter().map(AsRef::as_ref) {
        let numbers = numbers(word)?;
        if numbers.iter().all(|number| UNDENIABLE.contains(number)) {
            let cause = format_args!("{word} cannot fail, so it cannot be denied");
            return Err(Error::new(cause, "leave it out"));
        }
        numbers.into_iter().for_each(|number| set(number, false));
    }
    UNDENIABLE.into_iter().for_each(|number| set(number, true));
    Ok(calls)
}

/// The names of the calls that the Guardian allows, or else denies, with this set.
pub fn names(calls: &Calls, is_allowed: bool) -> Vec<String> {
    let allows = |number| contains(calls, number) || UNDENIABLE.contains(&number);
    let sorted: BTreeSet<_> = known().filter(|it| allows(it.1) == is_allowed).collect();
    sorted.into_iter().map(|it| it.0.into()).collect()
}

/// Whether a program with this set can start another, and so leave its policy behind.
pub fn allows_exec(calls: &Calls) -> bool {
    numbers("@exec").into_iter().flatten().any(|number| contains(calls, number))
}

/// The number in a message of the kernel's, if that tells of a call.
fn logged_call(message: &str) -> Option<u64> {
    // A colour's code may follow.
    let digits = message.rsplit_once(LOGGED)?.1.split(|it: char| !it.is_ascii_digit()).next()?;
    digits.parse().ok().filter(|&number| number < NUMBERS)
}

/// The calls that learning runs have left in a kernel's log, by name. `source` names the log.
pub fn learned(log: impl Read, source: &Path) -> Result<BTreeSet<String>> {
    let mut log = BufReader::new(DecodeReaderBytes::new(log));
    let (mut names, mut bytes) = (BTreeSet::new(), Vec::new());
    loop {
        bytes.clear();
        let length = log.by_ref().take(MAX_LINE as u64 + 1).read_until(b'\n', &mut bytes);
        match length.map_err(Error::reading(source))? {
            0 => return Ok(names),
            1..=MAX_LINE => {}
            _ => {
                return Err(Error::file(source, "has a line over 1 MiB", "pass what dmesg prints"));
            }
        }
        // A copy from a terminal may have other line ends and spaces, or run messages together.
        for line in String::from_utf8_lossy(&bytes).split('\r') {
            let line = Vec::from_iter(line.split_whitespace()).join(" ");
            names.extend(line.split("blindfold: ").skip(1).filter_map(logged_call).map(name));
        }
    }
}

/// Splits a line of the owner's list into the name of a file and what follows, less any comment.
///
/// The name may have spaces. In quotes it ends with them, and otherwise with the last word that
/// has a dot or a slash, as no call or group does.
fn split_entry(line: &str) -> (&str, &str) {
    let word_end = |from| line[from..].find(char::is_whitespace).map_or(line.len(), |at| from + at);
    let starts_word = |at| line[..at].chars().next_back().is_none_or(char::is_whitespace);
    let comment = |from| line.match_indices('#').find(|&(at, _)| at >= from && starts_word(at));
    let end = |from| comment(from).map_or(line.len(), |(at, _)| at);
    let quoted = ['"', '\''].iter().find_map(|&quote| line.strip_prefix(quote)?.split_once(quote));
    let (name, rest) = match quoted {
        Some((name, rest)) => (name, line.len() - rest.len()),
        None => {
            let rest = word_end(line[..end(0)].rfind(['.', '/']).unwrap_or(0));
            (&line[..rest], rest)
        }
    };
    (name, &line[rest..end(rest)])
}

/// Adds the keys in one line of the list at `path`.
fn add_signers(signers: &mut Vec<ListedSigner>, path: &Path, line: &str) -> Result<()> {
    let (file, calls) = split_entry(line);
    let (file, words) = (path.with_file_name(file), calls.split_whitespace());
    let (denied, allowed): (Vec<_>, Vec<_>) =
        words.flat_map(|word| word.split_terminator(',')).partition(|word| word.starts_with('-'));
    let ceiling = select(&allowed, &Vec::from_iter(denied.iter().map(|word| &word[1..])))?;
    for key in keys::read_public(&file, Kind::Signer)? {
        if signers.iter().any(|it| it.key == key) {
            return Err(Error::file(&file, "has a key that is listed twice", "keep one line"));
        }
        signers.push(ListedSigner { key, ceiling });
    }
    Ok(())
}

/// Reads the owner's list. A line has a key's file, and then its ceiling, if it has one: calls and
/// groups to allow, and with a leading `-` those to deny.
pub fn read_signers(path: &Path) -> Result<Vec<ListedSigner>> {
    let bytes = text::read_start(path)?;
    if bytes.len() > text::MAX_SIZE {
        return Err(Error::file(path, "is over 1 MiB", "name the list of signers"));
    }
    let list = text::decode(&bytes);
    if list.contains('\0') {
        return Err(Error::file(path, "has NUL bytes, so it is not text", "save it as UTF-8"));
    }
    let mut signers = Vec::new();
    let is_entry = |line: &str| !line.is_empty() && !line.starts_with('#');
    for (number, line) in text::lines(&list).filter(|(_, line)| is_entry(line)) {
        add_signers(&mut signers, path, line).map_err(|error| error.in_line(path, number))?;
    }
    // The Guardian takes an empty list for none, and would admit everyone.
    if !(1..=MAX_SIGNERS).contains(&signers.len()) {
        let fault = format_args!("lists {} signers", signers.len());
        return Err(Error::file(path, fault, format_args!("list 1 to {MAX_SIGNERS}")));
    }
    Ok(signers)
}
