// SPDX-License-Identifier: BSD-3-Clause
//! Frames of clear text, and what the kernel may do with one: free it, copy it, or swap it as
//! ciphertext.

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::call::{Counter, Seal};
use blindfold_abi::status::Status;
use blindfold_guards::Guard;
use zerocopy::IntoBytes;

use super::{Frame, HiddenFrame, Memory, Phys, Use};
use crate::arch::rest_of_page;
use crate::platform::{Machine, Result, require};

/// A clear frame that nobody can open any more, and the id of what it holds.
struct Withdrawn {
    frame: HiddenFrame,
    id: u64,
}

impl<M: Machine> Memory<M> {
    /// From now on, a process that expects this id can open the frame.
    pub fn publish(&self, frame: HiddenFrame, id: u64) {
        self.count_up(Counter::ClearFrames, 1);
        self.hold(frame.0).set(Use::Frozen(id), 0);
    }

    /// Reads a frame, if it holds the page with this id and nobody can write it. The offset wraps
    /// within the page.
    pub fn read_frozen(&self, frame: Frame, id: u64, offset: u64, into: &mut [u8]) -> Option<()> {
        // Its lock keeps it so until it has been read.
        let held = self.hold(frame);
        let is_that_page = Guard::DigestPage.passes(held.usage() == Use::Frozen(id));
        is_that_page.then(|| self.read_bytes(Phys(frame.address()).after(offset), into))
    }

    /// Takes hold of a clear frame that no entry reaches. A frame of the kernel's gives nothing.
    fn withdraw(&self, frame: Frame) -> Result<Option<Withdrawn>> {
        let mut held = self.hold(frame);
        match held.usage() {
            Use::Normal { .. } => Ok(None),
            Use::Frozen(id) | Use::Dirty(id) => {
                Guard::Closed.require(held.maps() == 0, Status::FrameInUse)?;
                held.set(Use::Passing, held.maps());
                self.count_down(Counter::ClearFrames, 1);
                Ok(Some(Withdrawn { frame: HiddenFrame(frame), id }))
            }
            _ => Err(Status::ProtectedFrame.into()),
        }
    }

    /// Wipes a frame and gives it back, unless it is the kernel's already.
    pub fn free_clear(&self, frame: Frame) -> Result {
        if let Some(clear) = self.withdraw(frame)? {
            self.release(self.wipe(clear.frame));
        }
        Ok(())
    }

    /// `g_copy_page`. The copy of a clear frame is clear, with the same id.
    pub fn copy_page(&self, to: Frame, from: Frame) -> Result {
        require(to != from, Status::BadArgument)?;
        let id = copyable(self.usage(from))?;
        let copy = || {
            // No core holds two frames' locks, so the source may have changed since that look.
            let source = self.hold(from);
            require(copyable(source.usage())? == id, Status::Again)?;
            self.machine.copy(to.address(), from.address(), PAGE_SIZE);
            Ok(())
        };
        if id.is_none() && !Guard::CopyTarget.is_on() {
            return copy();
        }
        self.free_clear(to)?;
        match id.filter(|_| Guard::CopyHidden.is_on()) {
            Some(id) => self.fill_clear(to, id, |_| copy())?,
            None => {
                // While it counts as mapped, it stays the kernel's.
                self.count_in(to, true)?;
                let copied = copy();
                self.count_out(to);
                return copied;
            }
        }
        self.count_up(Counter::Copies, 1);
        Ok(())
    }

    /// Hides a frame, and makes it clear once it has been filled. If that fails, it goes back.
    pub fn fill_clear(
        &self,
        frame: Frame,
        id: u64,
        fill: impl FnOnce(&mut HiddenFrame) -> Result,
    ) -> Result {
        let mut frame = self.hide(frame)?;
        let filled = fill(&mut frame);
        match filled {
            Ok(()) => self.publish(frame, id),
            Err(_) => _ = self.release(self.wipe(frame)),
        }
        filled
    }

    /// Returns whether the frame was clear. If so, its seal is in the kernel's buffer.
    pub fn seal(&self, frame: Frame, buffer: u64) -> Result<bool> {
        let fits = rest_of_page(buffer) >= size_of::<Seal>() as u64;
        Guard::BufferEnd.require(fits, Status::BadArgument)?;
        drop(self.kernel_buffer(buffer)?);
        let Some(clear) = self.withdraw(frame)? else { return Ok(false) };
        let (sealed, seal) = self.encrypt(clear.frame, clear.id);
        self.release(sealed);
        // A second call would find the frame sealed, so this one must not ask for that.
        loop {
            match self.kernel_buffer(buffer) {
                Err(failure) if failure.status == Status::Again => self.machine.pause(),
                place => break place?.write(seal.as_bytes()),
            }
        }
        Ok(true)
    }

    /// An old page unseals too, but with an id that no ledger names any more.
    pub fn unseal(&self, frame: Frame, buffer: u64) -> Result {
        let seal: Seal = self.get_kernel(buffer)?;
        if !matches!(self.usage(frame), Use::Frozen(_) | Use::Dirty(_)) {
            self.publish(self.decrypt(frame, &seal)?, seal.id);
        }
        Ok(())
    }
}

/// The id that a copy of a frame has, or nothing if the frame is the kernel's.
fn copyable(usage: Use) -> Result<Option<u64>> {
    match usage {
        Use::Normal { .. } => Ok(None),
        Use::Frozen(id) => Ok(Some(id)),
        Use::Dirty(id) => {
            Guard::CopyFrozen.require(false, Status::FrameInUse)?;
            Ok(Some(id))
        }
        // A process is touching it for the first time.
        Use::Passing => Err(Status::Again.into()),
        _ if Guard::CopySource.is_on() => Err(Status::ProtectedFrame.into()),
        _ => Ok(None),
    }
}
