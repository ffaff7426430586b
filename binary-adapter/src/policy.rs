// SPDX-License-Identifier: BSD-3-Clause
//! What a program takes from the kernel when it starts.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use blindfold_trampolines::environment::name_of;

use crate::{Error, Result};

/// The variables that the kernel may set to a short word. They describe the terminal, which it
/// has anyway. Others that look as mild name files of format strings (`LANG`), or sizes (`COLUMNS`).
const TERMINAL: [&str; 3] = ["TERM", "COLORTERM", "NO_COLOR"];

/// How the variables start that choose code or harden it, and that glibc ignores in secure mode.
const INSECURE: [&str; 3] = ["LD_", "GLIBC_TUNABLES=", "MALLOC_"];

/// The most bytes in all the rules.
const MAX_SIZE: usize = 1 << 20;

/// Rules for arguments and the environment.
///
/// By default all arguments pass, and no variable but a few that describe the terminal.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The arguments after the program's name, if they are fixed. Then the name is too.
    pub arguments: Option<Vec<OsString>>,
    /// Fixed variables, as `NAME=VALUE`.
    pub fixed: Vec<OsString>,
    /// Variables that pass with any value: a name, or a prefix and `*`.
    pub passed: Vec<OsString>,
    /// Whether the terminal's variables are dropped too.
    pub clear: bool,
}

impl Policy {
    pub(crate) fn check(&self) -> Result<()> {
        let refuse = |option, text: &OsStr, fault, remedy| {
            Err(Error::new(format_args!("{option} '{}' {fault}", text.display()), remedy))
        };
        let texts = || self.arguments.iter().flatten().chain(&self.fixed).chain(&self.passed);
        if texts().map(|text| text.len() + 1).sum::<usize>() > MAX_SIZE {
            let cause = "the fixed arguments and variables take over 1 MiB";
            return Err(Error::new(cause, "give fewer or shorter ones"));
        }
        if let Some(text) = texts().find(|text| text.as_bytes().contains(&0)) {
            return refuse("the text", text, "holds a NUL", "remove it");
        }
        let mut names = BTreeSet::new();
        for variable in &self.fixed {
            let name = name_of(variable.as_bytes());
            if name.is_empty() || name.len() == variable.len() {
                return refuse("--env", variable, "is not an assignment", "write NAME=VALUE");
            } else if !names.insert(name) {
                return refuse("--env", variable, "sets a variable again", "set each one once");
            }
        }
        for pattern in &self.passed {
            let bytes = pattern.as_bytes();
            let prefix = bytes.strip_suffix(b"*").unwrap_or(bytes);
            if bytes.is_empty() || prefix.contains(&b'=') || prefix.contains(&b'*') {
                let remedy = "write NAME or PREFIX*, or fix a value with --env";
                return refuse("--pass-env", pattern, "is not a name", remedy);
            } else if names.contains(bytes) {
                return refuse("--pass-env", pattern, "is also fixed by --env", "keep one of them");
            }
        }
        Ok(())
    }

    /// Fixes a variable, unless a rule names it.
    pub(crate) fn fix_by_default(&mut self, name: &str, value: &OsStr) {
        if self.value(name).is_none() && !self.passed.iter().any(|passed| passed == name) {
            self.fixed.push(OsString::from_iter([name.as_ref(), "=".as_ref(), value]));
        }
    }

    /// The variables that pass if their value is a short word.
    pub(crate) fn words(&self) -> &'static [&'static str] {
        if self.clear { &[] } else { &TERMINAL }
    }

    /// Whether `AT_SECURE` would undo a fixed variable that the program's safety may rest on.
    pub(crate) fn steers_glibc(&self) -> bool {
        let steers = |it: &OsString| {
            INSECURE.iter().any(|start| it.as_bytes().starts_with(start.as_bytes()))
        };
        self.fixed.iter().any(steers)
    }

    /// The value that the variable called `name` is fixed to.
    pub(crate) fn value(&self, name: &str) -> Option<&OsStr> {
        let mut fixed = self.fixed.iter().map(|variable| variable.as_bytes());
        let value = fixed.find_map(|it| it.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
        value.map(OsStr::from_bytes)
    }
}
