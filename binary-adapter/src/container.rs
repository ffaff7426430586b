// SPDX-License-Identifier: BSD-3-Clause
//! The public ELF file around an image, and the built trampolines.

use blindfold_abi::image::Manifest;
use blindfold_abi::{PAGE_SIZE, Page};
use blindfold_trampolines::layout::{Layout, StubArguments};
use object::elf::*;
use object::{LittleEndian as LE, U16, U32, U64, pod};
use zerocopy::{FromBytes, IntoBytes};

use crate::PAGE;

/// Where the header lies: after the page of the ELF headers and the stub.
pub const HEADER_OFFSET: u64 = PAGE_SIZE;

/// The build of `trampolines/`, which `make trampolines` renews.
pub const TRAMPOLINES: &[u8] = include_bytes!("../trampolines.bin");

pub fn layout() -> Layout {
    Layout::read_from_suffix(TRAMPOLINES).expect("the build ends with its layout").1
}

/// The first page of the adapted file.
///
/// Addresses equal file offsets. The header is not mapped, so a gap keeps the stub's mapping apart
/// from that of the start-up pages.
pub fn first_page(manifest: &Manifest) -> Page {
    const SEGMENTS: usize = 4;
    let headers_offset = size_of::<FileHeader64<LE>>();
    let entry = headers_offset + SEGMENTS * size_of::<ProgramHeader64<LE>>();
    let stub = &TRAMPOLINES[layout().stub.get() as usize..layout().stub_end.get() as usize];
    let image = manifest.pages_offset.get();
    let startup = u64::from(manifest.startup_pages.get()) * PAGE_SIZE;
    let scratch = u64::from(manifest.scratch_pages.get()) * PAGE_SIZE;

    let header = FileHeader64 {
        e_ident: Ident {
            magic: ELFMAG,
            class: ELFCLASS64,
            data: ELFDATA2LSB,
            version: EV_CURRENT,
            os_abi: ELFOSABI_SYSV,
            abi_version: 0,
            padding: [0; 7],
        },
        e_type: U16::new(LE, ET_DYN),
        e_machine: U16::new(LE, EM_AARCH64),
        e_version: U32::new(LE, EV_CURRENT.into()),
        e_entry: U64::new(LE, entry as u64),
        e_phoff: U64::new(LE, headers_offset as u64),
        e_shoff: U64::default(),
        e_flags: U32::default(),
        e_ehsize: U16::new(LE, headers_offset as u16),
        e_phentsize: U16::new(LE, size_of::<ProgramHeader64<LE>>() as u16),
        e_phnum: U16::new(LE, SEGMENTS as u16),
        e_shentsize: U16::default(),
        e_shnum: U16::default(),
        e_shstrndx: U16::default(),
    };
    let segments: [_; SEGMENTS] = [
        segment(PT_LOAD, PF_R | PF_X, 0, PAGE_SIZE, PAGE_SIZE),
        segment(PT_LOAD, PF_R | PF_X, image, startup, startup),
        segment(PT_LOAD, PF_R | PF_W, image + startup, 0, scratch),
        segment(PT_GNU_STACK, PF_R | PF_W, 0, 0, 0),
    ];
    let arguments = StubArguments {
        header_offset: HEADER_OFFSET.into(),
        header_length: (manifest.header_length() as u64).into(),
        image_distance: (image - (entry + stub.len()) as u64).into(),
    };

    let parts =
        [pod::bytes_of(&header), pod::bytes_of_slice(&segments), stub, arguments.as_bytes()];
    let bytes = parts.concat();
    let mut page = [0; PAGE];
    page[..bytes.len()].copy_from_slice(&bytes);
    page
}

fn segment(kind: u32, flags: u32, at: u64, in_file: u64, in_memory: u64) -> ProgramHeader64<LE> {
    ProgramHeader64 {
        p_type: U32::new(LE, kind),
        p_flags: U32::new(LE, flags),
        p_offset: U64::new(LE, at),
        p_vaddr: U64::new(LE, at),
        p_paddr: U64::new(LE, at),
        p_filesz: U64::new(LE, in_file),
        p_memsz: U64::new(LE, in_memory),
        p_align: U64::new(LE, PAGE_SIZE),
    }
}
