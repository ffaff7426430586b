// SPDX-License-Identifier: BSD-3-Clause
//! A program image: one program, its interpreter and its libraries.

use std::path::PathBuf;

use crate::catalogue::Description;
use crate::contents::{Contents, Member, PROGRAM};
use crate::payload::{Kind, Origin, Payload, Source, Stamp};
use crate::{Error, Policy, Result, cache};

/// The program to adapt.
#[derive(Clone, Debug)]
pub struct Options {
    /// The program, on the host or else in the sysroot.
    pub program: PathBuf,
    /// The folder that stands for the target's root.
    pub sysroot: PathBuf,
    /// More libraries, or folders of them, for `dlopen`.
    pub libraries: Vec<PathBuf>,
    /// Rules for arguments and the environment.
    pub policy: Policy,
}

pub struct Program {
    options: Options,
    contents: Contents,
    cache: Vec<u8>,
}

impl Program {
    /// Finds and checks all that the program loads.
    pub fn find(options: Options) -> Result<Self> {
        options.policy.check()?;
        let contents = Contents::find(&options)?;
        let is_static = contents.cache.is_empty();
        let cache = if is_static { Vec::new() } else { cache::build(&contents.cache) };
        Ok(Self { options, contents, cache })
    }

    /// Refuses a program that would run the kernel's script.
    pub fn refuse_interpreter(&mut self) -> Result<()> {
        let file = &self.contents.members[PROGRAM].path;
        let warning = crate::interpreters::check(&self.options, file)?;
        self.contents.warnings.extend(warning);
        Ok(())
    }
}

impl Payload for Program {
    fn kind(&self) -> Kind {
        Kind::Program
    }

    fn sources(&self) -> Box<dyn Iterator<Item = Source<'_>> + '_> {
        let members =
            self.contents.members.iter().map(|Member { path, host, metadata, .. }| Source {
                path: path.clone(),
                origin: Origin::Host(host.clone(), Stamp::of(metadata)),
            });
        let cache = Source { path: cache::PATH.into(), origin: Origin::Made(&self.cache) };
        Box::new(members.chain((!self.cache.is_empty()).then_some(cache)))
    }

    fn catalogue(&self, offset: u64) -> Vec<u8> {
        let files = Vec::from_iter(self.sources().map(|it| (it.length(), it.path)));
        Description { options: &self.options, contents: &self.contents, files: &files }
            .write(offset)
    }

    fn warnings(&self) -> &[Error] {
        &self.contents.warnings
    }
}
