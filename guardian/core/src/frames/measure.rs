// SPDX-License-Identifier: BSD-3-Clause
//! Hashing the kernel where the boot loader left it, before it first runs.

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::image::Digest;
use blindfold_crypto::{Sha256, Sha256Digest};

use super::{Frame, Memory};
use crate::platform::Machine;

// In the header of an arm64 kernel: `image_size`, and `"ARM\x64"`.
const SIZE_OFFSET: u64 = 16;
const MAGIC_OFFSET: u64 = 56;
const MAGIC: u32 = 0x644d_5241;

impl<M: Machine> Memory<M> {
    /// Gives nothing for what is not a kernel in RAM. The size in the header includes the BSS,
    /// which the loader must have left as zeros.
    pub fn hash_kernel(&self, start: u64) -> Option<Digest> {
        let machine = &self.machine;
        let first = Frame::at(start).ok().filter(|_| machine.is_ram(start))?;
        let size = machine.read(start + SIZE_OFFSET);
        if machine.read(start + MAGIC_OFFSET) as u32 != MAGIC || size == 0 {
            return None;
        }
        let (mut hasher, mut page) = (Sha256::new(), [0; PAGE_SIZE as usize]);
        for frame in first.run(size.div_ceil(PAGE_SIZE)).map(Frame::address) {
            if !machine.is_ram(frame) {
                return None;
            }
            machine.read_bytes(frame, &mut page);
            hasher.update(&page[..PAGE_SIZE.min(size - (frame - start)) as usize]);
            // The kernel starts with its caches off, and must not meet these lines later.
            machine.clean(frame);
        }
        Some(hasher.finalize().into())
    }
}
