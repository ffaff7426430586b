// SPDX-License-Identifier: BSD-3-Clause
//! Where glibc's interpreter looks for libraries, and which it loads unasked.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use blindfold_trampolines::paths::SYSTEM_FOLDERS;

use crate::sysroot::Sysroot;

/// The name services that come with glibc.
const GLIBC_SERVICES: [&str; 3] = ["compat", "dns", "files"];

/// The folders of `ld.so.conf`, and then those built into the interpreter.
pub fn system_folders(sysroot: &Sysroot) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    read_configuration(sysroot, Path::new("/etc/ld.so.conf"), &mut BTreeSet::new(), &mut folders);
    folders.extend(SYSTEM_FOLDERS.split(':').map(PathBuf::from));
    let mut seen = BTreeSet::new();
    folders.retain(|folder| sysroot.resolve(folder).is_ok() && seen.insert(folder.clone()));
    folders
}

fn read_configuration(
    sysroot: &Sysroot,
    path: &Path,
    seen: &mut BTreeSet<PathBuf>,
    folders: &mut Vec<PathBuf>,
) {
    if !sysroot.resolve(path).is_ok_and(|file| seen.insert(file.path)) {
        return;
    }
    for line in lines(sysroot, path) {
        match line.split_once(char::is_whitespace) {
            Some(("include", patterns)) => {
                for pattern in patterns.split_whitespace() {
                    for included in matching(sysroot, &path.with_file_name(pattern)) {
                        read_configuration(sysroot, &included, seen, folders);
                    }
                }
            }
            _ if line.starts_with('/') => folders.push(Path::new(&line).components().collect()),
            _ => {}
        }
    }
}

/// The files that match a path whose last part may have wildcards.
fn matching(sysroot: &Sysroot, pattern: &Path) -> Vec<PathBuf> {
    let mut paths = pattern.parent().and_then(|it| sysroot.list(it).ok()).unwrap_or_default();
    let pattern = glob::Pattern::new(&pattern.to_string_lossy());
    paths.retain(|path| pattern.as_ref().is_ok_and(|pattern| pattern.matches_path(path)));
    paths
}

/// The lines of an optional configuration file, without comments.
fn lines(sysroot: &Sysroot, path: &Path) -> Vec<String> {
    let file = sysroot.resolve(path).ok().filter(|file| file.host.is_file());
    let bytes = file.and_then(|file| fs::read(file.host).ok()).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.trim_start_matches('\u{feff}').lines();
    lines.map(|line| line.split('#').next().unwrap_or(line).trim().to_owned()).collect()
}

/// The libraries that glibc may load by itself: its unwinder and its name services.
pub fn late_loads(sysroot: &Sysroot) -> Vec<OsString> {
    let lines = lines(sysroot, Path::new("/etc/nsswitch.conf"));
    let lists = lines.iter().filter_map(|line| Some(line.split_once(':')?.1));
    let services: BTreeSet<_> =
        lists.flat_map(str::split_whitespace).chain(GLIBC_SERVICES).collect();
    let modules = services.iter().map(|service| format!("libnss_{service}.so.2").into());
    ["libgcc_s.so.1".into()].into_iter().chain(modules).collect()
}

/// The folders of a run path such as `$ORIGIN/../lib:/opt/lib`, for a file in `origin`.
pub fn run_path(list: &OsStr, origin: &Path) -> Vec<PathBuf> {
    let folders = list.as_bytes().split(|&byte| byte == b':').map(|mut folder| {
        while let [rest @ .., b'/'] = folder
            && !rest.is_empty()
        {
            folder = rest;
        }
        expand(OsStr::from_bytes(folder), origin)
    });
    folders.collect()
}

/// Replaces `$ORIGIN`, `$LIB` and `$PLATFORM`, with or without braces.
pub fn expand(path: &OsStr, origin: &Path) -> PathBuf {
    let tokens = [
        ("ORIGIN", origin.as_os_str().as_bytes()),
        ("LIB", b"lib/aarch64-linux-gnu"),
        ("PLATFORM", b"aarch64"),
    ];
    let mut pieces = path.as_bytes().split(|&byte| byte == b'$');
    let mut expanded = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let replaced = tokens.iter().find_map(|(token, value)| {
            let continues = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
            let bare = piece.strip_prefix(token.as_bytes());
            let bare = bare.filter(|rest| !rest.first().is_some_and(continues));
            Some([*value, bare.or(piece.strip_prefix(format!("{{{token}}}").as_bytes()))?])
        });
        expanded.extend(replaced.unwrap_or([b"$", piece]).concat());
    }
    OsString::from_vec(expanded).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn run_paths_are_spelled_as_the_interpreter_spells_them() {
        let list = OsStr::new("$ORIGIN/../lib/:${ORIGIN}x:$ORIGINAL:/$LIB/$PLATFORM:/");
        let folders = run_path(list, Path::new("/opt/bin"));
        let folders: Vec<_> = folders.iter().map(|folder| folder.to_str().unwrap()).collect();
        let system = "/lib/aarch64-linux-gnu/aarch64";
        assert_eq!(folders, ["/opt/bin/../lib", "/opt/binx", "$ORIGINAL", system, "/"]);
    }
}
