// SPDX-License-Identifier: BSD-3-Clause
//! The application's image, and what makes a byte private.

use std::sync::LazyLock;

use blindfold_runtime::machine::host::Image;
use blindfold_trampolines::application::{Application, Entry, Inode};
use blindfold_trampolines::catalogue::{Header, List};
use zerocopy::{FromZeros, Immutable, IntoBytes};

use super::numbers::PAGE;

pub const PROGRAM: &[u8] = b"/\xc0\xc1\xc2";
pub const KEY: &[u8] = b"/\xc3\xc4\xc5";
/// A file that the scratch folder starts with.
pub const SEEDED: &[u8] = b"/tmp/\xc6\xc7\xc8";
pub const PUBLIC: &[u8] = b"/public";

/// Private names and contents are made of these bytes alone.
fn is_private(byte: &u8) -> bool {
    (0xc0..0xe0).contains(byte)
}

pub fn has_secret(bytes: &[u8]) -> bool {
    bytes.windows(3).any(|three| three.iter().all(is_private))
}

pub fn secret(mut seed: u64, length: u64) -> Vec<u8> {
    let mut bytes = vec![0; length as usize];
    for byte in &mut bytes {
        seed = seed.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        *byte = 0xc0 | (seed >> 59) as u8;
    }
    bytes
}

/// What [`KEY`] holds, and [`SEEDED`] starts with.
pub fn signed_contents() -> Vec<u8> {
    secret(1, PAGE + 100)
}

/// A static program of one segment.
fn program() -> Vec<u8> {
    let header = [0x1_0102_464c_457f, 0, 183 << 16 | 2, 0, 64, 0, 56 << 48, 1u64];
    let segment = [5 << 32 | 1, 0, PAGE, 0, 120, 120, PAGE];
    [header.as_bytes(), segment.as_bytes()].concat()
}

struct Builder {
    files: Vec<u8>,
    catalogue: Vec<u8>,
    inodes: Vec<Inode>,
}

impl Builder {
    fn list<T: IntoBytes + Immutable>(&mut self, items: &[T]) -> List<T> {
        let list = List::new(self.catalogue.len() as u32, items.len() as u32);
        self.catalogue.extend(items.as_bytes());
        list
    }

    /// Adds an inode to the folder with an index, whose names must come in order.
    fn add(&mut self, parent: u32, path: &[u8], mode: u32, role: u32, contents: &[u8]) {
        let name = self.list(path.rsplit(|&byte| byte == b'/').next().unwrap());
        self.inodes.push(Inode {
            mode: mode.into(),
            links: 2.into(),
            role: role.into(),
            parent: parent.into(),
            name,
            size: (contents.len() as u64).into(),
            offset: (self.files.len() as u64).into(),
            ..Inode::new_zeroed()
        });
        self.files.extend(contents);
        self.files.resize(self.files.len().next_multiple_of(PAGE as usize), 0);
    }

    fn fill_folders(&mut self) {
        for folder in 0..self.inodes.len() {
            let children = self.inodes.iter().zip(0..).skip(1);
            let entries: Vec<Entry> = children
                .filter(|(inode, _)| inode.parent.get() as usize == folder)
                .map(|(inode, index): (_, u32)| Entry { name: inode.name, inode: index.into() })
                .collect();
            self.inodes[folder].entries = self.list(&entries);
        }
    }
}

pub static IMAGE: LazyLock<Image> = LazyLock::new(|| {
    const FOLDER: u32 = 0o41777;
    const FILE: u32 = 0o100755;
    let front = size_of::<Header>() + size_of::<Application>();
    let mut image = Builder { files: Vec::new(), catalogue: vec![0; front], inodes: Vec::new() };
    image.add(0, b"", FOLDER, Inode::SIGNED, b"");
    image.add(0, b"/proc", FOLDER, Inode::PROCESSES, b"");
    image.add(0, PUBLIC, FOLDER, Inode::PUBLIC, b"");
    image.add(0, b"/tmp", FOLDER, Inode::SCRATCH, b"");
    image.add(3, SEEDED, FILE, Inode::SIGNED, &signed_contents());
    image.add(0, b"/zero", 0o20666, Inode::SIGNED, &[0; 5]);
    image.add(0, PROGRAM, FILE, Inode::SIGNED, &program());
    image.add(0, KEY, FILE, Inode::SIGNED, &signed_contents());
    image.fill_folders();

    let (entry_point, folder) = (image.list(PROGRAM), image.list(b"/tmp"));
    let (arguments, inodes) = (image.list(&[entry_point]), image.list(&image.inodes.clone()));
    let header = Header { arguments, ..Header::new_zeroed() };
    let application = Application { inodes, entry_point, folder, ..Application::new_zeroed() };
    let bytes =
        [&image.files, header.as_bytes(), application.as_bytes(), &image.catalogue[front..]];
    Image::new(bytes.concat().leak(), image.files.len()).unwrap()
});
