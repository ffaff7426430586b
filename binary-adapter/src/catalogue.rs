// SPDX-License-Identifier: BSD-3-Clause
//! Writes the catalogue that the trampolines read.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use blindfold_abi::PAGE_SIZE;
use blindfold_trampolines::catalogue::*;
use zerocopy::{FromZeros, IntoBytes};

use crate::contents::{Contents, INTERPRETER, PROGRAM};
use crate::records::Writer;
use crate::sysroot::{Step, is_outside};
use crate::{Options, cache};

/// What a catalogue says.
pub struct Description<'a> {
    pub options: &'a Options,
    pub contents: &'a Contents,
    /// The length and path of each file: the members, and then any cache.
    pub files: &'a [(u64, PathBuf)],
}

impl Description<'_> {
    /// The catalogue for files that start at `offset`. That does not affect its length.
    pub fn write(&self, offset: u64) -> Vec<u8> {
        let Options { program, policy, .. } = self.options;
        let name = program.file_name().unwrap_or(program.as_os_str());
        let arguments = policy.arguments.iter().flatten().map(AsRef::as_ref);
        let mut writer = Writer::new(size_of::<Header>());
        // What every start reads comes first, so that it shares a page.
        let header = Header {
            program: self.executable(&mut writer, PROGRAM),
            interpreter: self.executable(&mut writer, INTERPRETER),
            arguments: writer.texts([name].into_iter().chain(arguments)),
            flags: self.flags().into(),
            fixed_variables: writer.texts(&policy.fixed),
            passed_variables: writer.texts(&policy.passed),
            word_variables: writer.texts(policy.words()),
            run_paths: writer.texts(&self.contents.run_paths),
            files: self.files(&mut writer, offset),
            nodes: self.nodes(&mut writer),
            names: self.names(&mut writer),
        };
        writer.finish(header.as_bytes())
    }

    fn flags(&self) -> u32 {
        let policy = &self.options.policy;
        let flag = |flag, is_set| if is_set { flag } else { 0 };
        flag(Header::FIXED_ARGUMENTS, policy.arguments.is_some())
            | flag(
                Header::NO_SECURE_MODE,
                policy.steers_glibc() || self.contents.depends_on_origin(),
            )
    }

    fn executable(&self, writer: &mut Writer, index: usize) -> Executable {
        let Some(elf) = self.contents.members.get(index).map(|member| &member.elf) else {
            return Executable::new_zeroed();
        };
        Executable {
            file: (index as u32).into(),
            segments: writer.list(&elf.segments),
            alignment: elf.alignment.into(),
            entry: elf.entry.into(),
            headers: elf.headers.unwrap_or(0).into(),
            header_count: u32::from(elf.header_count).into(),
            executable_stack: u32::from(elf.executable_stack).into(),
        }
    }

    fn files(&self, writer: &mut Writer, mut offset: u64) -> List<File> {
        let mut files = Vec::new();
        for &(length, ref path) in self.files {
            files.push(File {
                path: writer.text(path),
                offset: offset.into(),
                length: length.into(),
            });
            offset += length.next_multiple_of(PAGE_SIZE);
        }
        writer.list(&files)
    }

    fn nodes(&self, writer: &mut Writer) -> List<Node> {
        enum Kind<'a> {
            Folder,
            Link(&'a Path),
            File(usize),
        }
        fn key(path: &Path) -> &[u8] {
            if path.parent().is_some() { path.as_os_str().as_bytes() } else { b"" }
        }
        let above_cache = Path::new(cache::PATH).ancestors().skip(1);
        let steps = self.contents.steps.iter().map(|(path, step)| match step {
            Step::Folder => (key(path), Kind::Folder),
            Step::Link(target) => (key(path), Kind::Link(target)),
        });
        let files =
            self.files.iter().enumerate().map(|(index, it)| (key(&it.1), Kind::File(index)));
        let kinds: BTreeMap<_, _> =
            steps.chain(above_cache.map(|path| (key(path), Kind::Folder))).chain(files).collect();

        let paths: Vec<_> = kinds.keys().copied().collect();
        // A run path can be a link to a file that is not in the image. That one leads nowhere.
        let index_of = |path| paths.binary_search(&key(path)).unwrap_or(paths.len());
        let nodes = kinds.iter().map(|(path, kind)| {
            let (kind, target) = match *kind {
                Kind::Folder => (Node::FOLDER, 0),
                Kind::Link(target) => (Node::LINK, index_of(target)),
                Kind::File(index) => (Node::FILE, index),
            };
            Node { path: writer.list(path), kind: kind.into(), target: (target as u32).into() }
        });
        let nodes: Vec<_> = nodes.collect();
        writer.list(&nodes)
    }

    fn names(&self, writer: &mut Writer) -> List<Name> {
        let names = self.contents.names.iter().filter_map(|(name, members)| {
            let &index = members.first()?;
            let reach = match members.len() {
                1 if is_outside(&self.contents.members[index].path) => Name::ANYWHERE,
                1 => Name::RELATIVE,
                _ => Name::SHARED,
            };
            Some(Name { name: writer.text(name), file: (index as u32).into(), reach: reach.into() })
        });
        let names: Vec<_> = names.collect();
        writer.list(&names)
    }
}
