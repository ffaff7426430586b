// SPDX-License-Identifier: BSD-3-Clause
//! The target's file system: the sysroot, in which symbolic links never lead out to the host.
//!
//! Files that the user names outside the sysroot appear under [`OUTSIDE`].

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{self, Component, Path, PathBuf};

use crate::{Error, Result};

/// Where the host's root appears among the target's paths.
const OUTSIDE: &str = "/.host";

/// How many links Linux follows in one path.
pub const MAX_LINKS: u32 = 40;

pub struct Sysroot {
    root: PathBuf,
}

/// Something that a path leads through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Folder,
    /// A link, with the path at which it finally ends.
    Link(PathBuf),
}

/// Where a target path leads, and how.
pub struct Resolved {
    /// The target path, free of links.
    pub path: PathBuf,
    /// The same file on the host.
    pub host: PathBuf,
    pub steps: Vec<(PathBuf, Step)>,
}

/// Whether a resolved path is that of a file outside the sysroot.
pub fn is_outside(path: &Path) -> bool {
    path.starts_with(OUTSIDE)
}

impl Sysroot {
    pub fn new(root: &Path) -> Result<Self> {
        let remedy = "give --sysroot a folder that holds the target's files";
        let found = root.canonicalize().ok().filter(|root| root.is_dir());
        Ok(Self { root: found.ok_or_else(|| Error::file(root, "is not a folder", remedy))? })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The target path for a path on the host.
    pub fn path_for_host(&self, host: &Path) -> io::Result<PathBuf> {
        let mut host = path::absolute(host)?;
        // Inside the sysroot `..` cannot leave it, so take those steps on the host.
        if let Some(up) = host.ancestors().find(|path| path.ends_with(Component::ParentDir)) {
            host = up.canonicalize()?.join(host.strip_prefix(up).unwrap_or(&host));
        }
        Ok(match host.strip_prefix(&self.root) {
            Ok(inside) => Path::new("/").join(inside),
            Err(_) => Path::new(OUTSIDE).join(host.strip_prefix("/").unwrap_or(&host)),
        })
    }

    fn host(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(OUTSIDE) {
            Ok(outside) => Path::new("/").join(outside),
            Err(_) => self.root.join(path.strip_prefix("/").unwrap_or(path)),
        }
    }

    /// Follows an absolute target path.
    pub fn resolve(&self, path: &Path) -> io::Result<Resolved> {
        let (mut steps, mut links) = (Vec::new(), 0);
        let path = self.walk("/".into(), path, &mut steps, &mut links)?;
        Ok(Resolved { host: self.host(&path), path, steps })
    }

    /// The target paths of what is in a folder, sorted, and spelled as `folder` is.
    pub fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let entries = fs::read_dir(self.resolve(folder)?.host)?;
        let mut paths: Vec<_> =
            entries.map(|entry| Ok(folder.join(entry?.file_name()))).collect::<io::Result<_>>()?;
        paths.sort();
        Ok(paths)
    }

    fn walk(
        &self,
        mut at: PathBuf,
        path: &Path,
        steps: &mut Vec<(PathBuf, Step)>,
        links: &mut u32,
    ) -> io::Result<PathBuf> {
        for component in path.components() {
            match component {
                Component::RootDir => at = if is_outside(&at) { OUTSIDE } else { "/" }.into(),
                Component::ParentDir => drop(at.pop()),
                Component::Normal(name) => {
                    let next = at.join(name);
                    let host = self.host(&next);
                    let kind = host.symlink_metadata()?.file_type();
                    if kind.is_symlink() {
                        *links += 1;
                        if *links > MAX_LINKS {
                            return Err(io::Error::new(ErrorKind::InvalidInput, "its links loop"));
                        }
                        at = self.walk(at, &host.read_link()?, steps, links)?;
                        steps.push((next, Step::Link(at.clone())));
                    } else if host == self.root {
                        at = "/".into();
                        steps.push((next, Step::Link(at.clone())));
                    } else {
                        steps.extend(kind.is_dir().then(|| (next.clone(), Step::Folder)));
                        at = next;
                    }
                }
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
        Ok(at)
    }
}
