// SPDX-License-Identifier: BSD-3-Clause
//! The kernel's C headers agree with `blindfold-abi`.

use crate::*;
use blindfold_abi::process::{MAP_IMAGE, PR_BLINDFOLD_START};
use blindfold_abi::status::{Class, Status};
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::mem::offset_of;

const GUARDIAN_H: &str =
    include_str!("../../../../linux-patches/src/arch/arm64/blindfold/guardian.h");
const BLINDFOLD_H: &str = include_str!("../../../../linux-patches/src/include/linux/blindfold.h");

fn number(text: &str) -> u64 {
    let text = text.trim().trim_end_matches(['U', 'L']);
    text.strip_prefix("0x")
        .map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16))
        .unwrap()
}

fn define(header: &str, name: &str) -> u64 {
    let mut lines = header.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    number(lines.find(|words| words.starts_with(&["#define", name])).expect(name)[2])
}

/// What is between the braces of a declaration.
fn body(declaration: &str) -> &'static str {
    let (_, rest) = GUARDIAN_H.split_once(&format!("{declaration} {{")).expect(declaration);
    rest.split_once('}').unwrap().0
}

fn c_enum(name: &str) -> BTreeMap<String, u64> {
    let mut next = 0;
    let items = body(&format!("enum {name}")).split(',').map(str::trim).filter(|it| !it.is_empty());
    items
        .map(|item| {
            let (name, value) = item.split_once('=').map_or((item, next), |(a, b)| (a, number(b)));
            next = value + 1;
            (name.trim().to_owned(), value)
        })
        .collect()
}

/// The values under the names that C has for them: `SetPt` is `G_SET_PT`.
fn rust_enum<T: Copy + Debug>(
    prefix: &str,
    all: &[T],
    value: fn(T) -> u64,
) -> BTreeMap<String, u64> {
    let name = |item: T| {
        let words = format!("{item:?}").chars().fold(String::new(), |mut words, letter| {
            words.extend(
                letter.is_uppercase().then_some('_').into_iter().chain(letter.to_uppercase()),
            );
            words
        });
        format!("{prefix}{words}")
    };
    all.iter().map(|&item| (name(item), value(item))).collect()
}

/// Each field with its offset, and then the size.
fn c_struct(name: &str) -> (Vec<(&'static str, usize)>, usize) {
    let (mut fields, mut size) = (Vec::new(), 0);
    for (kind, names) in
        body(&format!("struct {name}")).split(';').filter_map(|it| it.trim().split_once(' '))
    {
        for field in names.split(',').map(str::trim) {
            let (field, count) = field.split_once('[').unwrap_or((field, "1"));
            fields.push((field, size));
            size += (number(&kind[1..]) / 8 * number(count.trim_end_matches(']'))) as usize;
        }
    }
    (fields, size)
}

macro_rules! rust_struct {
    ($name:ty: $($field:ident),*) => {
        (vec![$((stringify!($field), offset_of!($name, $field))),*], size_of::<$name>())
    };
}

#[test]
fn constants_agree() {
    assert_eq!(define(GUARDIAN_H, "G_MAJOR_VERSION"), VERSION >> 16);
    assert_eq!(define(GUARDIAN_H, "G_FIXED_FRAMES"), FIXED_FRAMES);
    assert_eq!(define(GUARDIAN_H, "G_RECORD_SIZE"), RECORD_SIZE);
    assert_eq!(define(GUARDIAN_H, "G_TRAMPOLINE"), TRAMPOLINE);
    assert_eq!(define(BLINDFOLD_H, "PR_BLINDFOLD_START"), PR_BLINDFOLD_START);
    assert_eq!(define(BLINDFOLD_H, "MAP_BLINDFOLD_IMAGE"), MAP_IMAGE);
    assert_eq!(define(BLINDFOLD_H, "ESR_ELx_EC_BLINDFOLD"), EC_GUARDIAN);
}

#[test]
fn calls_and_their_arguments_agree() {
    assert_eq!(c_enum("g_call"), rust_enum("G", Call::ALL, |it| it as u64));
    assert_eq!(c_enum("g_gift"), rust_enum("G_GIFT", Gift::ALL, |it| it as u64));
    assert_eq!(c_enum("g_resume"), rust_enum("G", Resume::ALL, |it| it as u64));
    assert_eq!(c_enum("g_move"), rust_enum("G", Move::ALL, |it| it as u64));
    assert_eq!(c_enum("g_exit"), rust_enum("G_EXIT", Exit::ALL, |it| it as u64));
    assert_eq!(c_enum("g_frame_kind"), rust_enum("G", FrameKind::ALL, |it| it as u64));
    let counters = rust_enum("G", Counter::ALL, |it| it as u64);
    c_enum("g_counter")
        .iter()
        .for_each(|(name, value)| assert_eq!(counters.get(name), Some(value)));
}

/// The kernel treats all refusals alike, so it need not name them.
#[test]
fn statuses_agree() {
    let mut named = c_enum("g_status");
    assert_eq!(named.remove("G_OK"), Some(0));
    let mut all = rust_enum("G", Status::ALL, |it| it as u64);
    let is_refusal = |value| Status::from_number(value).unwrap().class() == Class::Refusal;
    all.retain(|name, &mut value| !is_refusal(value) || named.contains_key(name));
    assert_eq!(named, all);
}

#[test]
fn structures_agree() {
    assert_eq!(
        c_struct("g_lockdown"),
        rust_struct!(Lockdown: ram_start, ram_end, linear_offset, memory, cores, trapped_return)
    );
    assert_eq!(
        c_struct("g_create"),
        rust_struct!(Create: root, header, header_length, base, stack, stack_end, time_page, blocked, ignored)
    );
    assert_eq!(c_struct("g_seal"), rust_struct!(Seal: id, nonce, tag));
}
