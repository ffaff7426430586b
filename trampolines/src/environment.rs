// SPDX-License-Identifier: BSD-3-Clause
//! Which of the kernel's variables reach the program.

use crate::catalogue::Catalogue;

/// The longest value of a variable that must be a word.
const MAX_WORD: usize = 64;

/// The part of `NAME=VALUE` before the first `=`.
pub fn name_of(variable: &[u8]) -> &[u8] {
    variable.split(|&byte| byte == b'=').next().unwrap_or(variable)
}

/// Whether `value` can be no path, option, format or command.
fn is_word(value: &[u8]) -> bool {
    value.len() <= MAX_WORD
        && value.first().is_none_or(u8::is_ascii_alphanumeric)
        && value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+-._".contains(byte))
}

impl Catalogue<'_> {
    /// Whether the kernel may give the program this `NAME=VALUE`.
    pub fn admits(self, variable: &[u8]) -> bool {
        let name = name_of(variable);
        let is_fixed = self.texts(self.header.fixed_variables).any(|it| name_of(it) == name);
        let is_passed = self.texts(self.header.passed_variables).any(|pattern| match pattern {
            [prefix @ .., b'*'] => name.starts_with(prefix),
            _ => name == pattern,
        });
        let is_harmless = self.texts(self.header.word_variables).any(|it| it == name)
            && variable.get(name.len() + 1..).is_some_and(is_word);
        !is_fixed && (is_passed || is_harmless)
    }
}
