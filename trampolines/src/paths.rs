// SPDX-License-Identifier: BSD-3-Clause
//! Looks up the interpreter's paths in the catalogue, which is all the file system that it has.

use crate::catalogue::{Catalogue, Name, Node};

/// The folders that the interpreter searches last: Debian's, then other distributions'.
pub const SYSTEM_FOLDERS: &str =
    "/lib/aarch64-linux-gnu:/usr/lib/aarch64-linux-gnu:/lib:/usr/lib:/lib64:/usr/lib64";

/// What the interpreter appends to a folder, to look for builds that suit the processor.
const VARIANT_FOLDERS: &str = "tls:aarch64:atomics";

/// What a path names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    /// A folder.
    Folder,
    /// The file with this index.
    File(u32),
}

/// Splits a path at its last slash.
pub fn split(path: &[u8]) -> (&[u8], &[u8]) {
    match path.iter().rposition(|&byte| byte == b'/') {
        Some(slash) => (&path[..slash], &path[slash + 1..]),
        None => (&[], path),
    }
}

/// The steps of a path that lead somewhere.
fn names(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|name| !matches!(name, [] | [b'.']))
}

fn is_among(list: &str, item: &[u8]) -> bool {
    list.as_bytes().split(|&byte| byte == b':').any(|listed| listed == item)
}

/// The folder in which the interpreter was searching, if it tried a path in `folder`.
fn searched(mut folder: &[u8]) -> &[u8] {
    while let (parent, name) = split(folder)
        && is_among(VARIANT_FOLDERS, name)
    {
        folder = parent;
    }
    folder
}

impl<'a> Catalogue<'a> {
    /// What the interpreter is told of its working folder, in place of the kernel's word.
    pub fn working_folder(&self) -> &'a [u8] {
        split(self.program_path()).0
    }

    /// Follows `path` as Linux would.
    pub fn resolve(&self, path: &[u8]) -> Option<Found> {
        let start = if *path.first()? == b'/' { &[] } else { self.working_folder() };
        self.walk(start, path.split(|&byte| byte == b'/'))
    }

    fn walk<'p>(&self, mut at: &'a [u8], names: impl Iterator<Item = &'p [u8]>) -> Option<Found> {
        let mut found = Found::Folder;
        for name in names {
            match name {
                _ if found != Found::Folder => return None,
                [] | [b'.'] => {}
                [b'.', b'.'] => at = split(at).0,
                _ => {
                    let node = self.child(at, name)?;
                    at = self.get(node.path);
                    if node.kind == Node::FILE {
                        found = Found::File(node.target.get());
                    }
                }
            }
        }
        Some(found)
    }

    /// The file that opening `path` gives: the one there, or else one that its name reaches.
    pub fn open(&self, path: &[u8]) -> Option<u32> {
        if let Some(Found::File(file)) = self.resolve(path) {
            return Some(file);
        }
        let (folder, name) = split(path);
        let name = self.name(name).filter(|_| !self.is_run_path(folder))?;
        let needed = if path.starts_with(b"/") { Name::ANYWHERE } else { Name::RELATIVE };
        (name.reach >= needed).then_some(name.file.get())
    }

    /// Whether `path` could name a library by way of where the program was installed.
    ///
    /// The folders that the interpreter searches are signed, so the kernel has no say in those.
    pub fn may_be_installed(&self, path: &[u8]) -> bool {
        let (folder, name) = split(path);
        self.name(name).is_some() && !self.is_run_path(folder)
    }

    /// The file that lies from the program in the image as `path` does from `installed`, which is
    /// the program's path on this machine.
    pub fn open_installed(&self, path: &[u8], installed: &[u8]) -> Option<u32> {
        if path.starts_with(b"/") != installed.starts_with(b"/") {
            return None;
        }
        let (mut up, mut down) = (names(split(installed).0).peekable(), names(path).peekable());
        while up.next_if(|name| down.peek() == Some(name)).is_some() {
            down.next();
        }
        let parent = |at: &'a [u8], name| (!at.is_empty() && name != b"..").then(|| split(at).0);
        match self.walk(up.try_fold(self.working_folder(), parent)?, down)? {
            Found::File(file) => Some(file),
            Found::Folder => None,
        }
    }

    /// What to tell the user is missing, now that `path` did not open.
    ///
    /// Nothing, if a search may yet succeed elsewhere, or if glibc does without the file.
    pub fn missing<'p>(&self, path: &'p [u8]) -> Option<&'p [u8]> {
        let (folder, name) = split(path);
        if name.starts_with(b"libnss_") || split(folder).1 == b"gconv" {
            None
        } else if self.is_run_path(folder) || is_among(SYSTEM_FOLDERS, searched(folder)) {
            self.name(name).is_none().then_some(name)
        } else {
            Some(path)
        }
    }

    fn is_run_path(&self, folder: &[u8]) -> bool {
        self.texts(self.header.run_paths).any(|path| searched(path) == searched(folder))
    }

    fn name(&self, name: &[u8]) -> Option<&'a Name> {
        let names = self.get(self.header.names);
        names.get(names.binary_search_by_key(&name, |entry| self.get(entry.name)).ok()?)
    }

    /// The node called `name` in `folder`, or the one that it links to.
    fn child(&self, folder: &[u8], name: &[u8]) -> Option<&'a Node> {
        let nodes = self.get(self.header.nodes);
        let path = || folder.iter().chain(b"/").chain(name);
        let index = nodes.binary_search_by(|node| self.get(node.path).iter().cmp(path())).ok()?;
        let node = &nodes[index];
        if node.kind == Node::LINK { nodes.get(node.target.get() as usize) } else { Some(node) }
    }
}
