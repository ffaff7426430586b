// SPDX-License-Identifier: BSD-3-Clause
//! What a program takes from the kernel when it starts.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use blindfold_trampolines::stack::name_of;

use crate::{Error, Result};

/// The variables that steer the loader, libc, allocators and Go's runtime.
const STEERING: [&str; 17] = [
    "LD_*",
    "GLIBC_*",
    "MALLOC_*",
    "GCONV_PATH",
    "GETCONF_DIR",
    "HOSTALIASES",
    "LIBC_FATAL_STDERR_",
    "LOCALDOMAIN",
    "LOCPATH",
    "NIS_PATH",
    "NLSPATH",
    "RESOLV_*",
    "RES_OPTIONS",
    "TZDIR",
    "GMON_OUT_PREFIX",
    "GODEBUG",
    "GOTRACEBACK",
];

/// The most bytes in all the rules.
const MAX_SIZE: usize = 1 << 20;

/// Rules for arguments and the environment.
///
/// By default all pass, except the variables that steer the loader and libc.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The arguments after the program's name, if they are fixed. Then the name is too.
    pub arguments: Option<Vec<OsString>>,
    /// Fixed variables, as `NAME=VALUE`.
    pub fixed: Vec<OsString>,
    /// Variables that pass whatever the other rules say: a name, or a prefix and `*`.
    pub passed: Vec<OsString>,
    /// Whether all other variables are dropped.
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

    /// The patterns of the variables that do not pass.
    pub(crate) fn dropped(&self) -> &'static [&'static str] {
        if self.clear { &["*"] } else { &STEERING }
    }

    /// The value that the variable called `name` is fixed to.
    pub(crate) fn value(&self, name: &str) -> Option<&OsStr> {
        let mut fixed = self.fixed.iter().map(|variable| variable.as_bytes());
        let value = fixed.find_map(|it| it.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
        value.map(OsStr::from_bytes)
    }
}
