// SPDX-License-Identifier: BSD-3-Clause
//! The firmware and the kernel, as they are before the kernel first runs.
// extension: begin

use crate::prelude::*;
use blindfold_abi::image::Digest;
use blindfold_crypto::{Sha256, Sha256Digest};

/// In the header of an arm64 kernel: `image_size`, and `"ARM\x64"`.
const SIZE_WORD: u64 = 2;
const MAGIC_WORD: u64 = 7;
const MAGIC: u32 = 0x644d_5241;

impl<M: Machine> Guardian<M> {
    /// Measures the firmware's code and constants, and the kernel that is loaded at an address.
    /// What is not a kernel in RAM measures as zeros.
    pub fn measure(&mut self, firmware: &[u8], kernel: Phys) {
        self.memory.device.firmware = Sha256::digest(firmware).into();
        self.memory.device.kernel = hash_kernel(self.machine(), kernel).unwrap_or_default();
    }
}

/// The size in the header includes the BSS, which the loader must have left as zeros.
fn hash_kernel(machine: &mut impl Machine, start: Phys) -> Option<Digest> {
    let first = Frame::at(start.0).ok().filter(|&frame| machine.is_ram(frame))?;
    let is_kernel = machine.read(first.word(MAGIC_WORD)) as u32 == MAGIC;
    let size = is_kernel.then(|| machine.read(first.word(SIZE_WORD))).filter(|&it| it != 0)?;
    let (mut hasher, mut page) = (Sha256::new(), [0; PAGE_SIZE as usize]);
    for offset in (0..size).step_by(page.len()) {
        let frame = Some(Frame(first.0 + offset / PAGE_SIZE)).filter(|&it| machine.is_ram(it))?;
        machine.read_bytes(frame.start(), &mut page);
        hasher.update(&page[..PAGE_SIZE.min(size - offset) as usize]);
        // The kernel starts with its caches off, and must not meet these lines later.
        machine.clean(frame);
    }
    Some(hasher.finalize().into())
}
