// SPDX-License-Identifier: BSD-3-Clause
//! `g_move_umem`: the kernel's only way to a sensitive process's memory (I6).

use super::Task;
use super::grants::{Grant, Write};
use crate::address::{rest_of_page, untagged};
use crate::error::Result;
use crate::machine::Machine;
use crate::process::{Note, regions::Access};
use crate::syscalls::Pending;
use crate::syscalls::linux::{FUTEX_OWNER_DIED, FUTEX_TID_MASK, FUTEX_WAITERS};
use blindfold_abi::{call::Move, status::Status};
use core::ops::Range;
use zerocopy::IntoBytes;

/// The most that one call moves or fills, since other cores wait meanwhile.
const MAX_MOVE: u64 = 64 << 10;

impl<M: Machine> Task<'_, M> {
    /// Moves at least one byte and returns how many, or returns a futex word's old value.
    pub fn move_umem(&mut self, how: Move, address: u64, a: u64, b: u64) -> Result<u64> {
        let address = untagged(address);
        if matches!(how, Move::FutexOp | Move::FutexExchange) {
            return self.update_futex(how, address, a as u32, b as u32).map(u64::from);
        }
        require!(b != 0, Status::BadArgument);
        let mut done = 0;
        while done < b.min(MAX_MOVE) {
            let (user, kernel) = (address + done, a.wrapping_add(done));
            let moved = match how {
                Move::Read => self.move_out(user, kernel, b - done),
                Move::Write => self.move_in(user, Some(kernel), b - done),
                _ => self.move_in(user, None, b - done),
            };
            match moved {
                Ok(length) => done += length,
                Err(_) if done != 0 => break,
                Err(error) => return Err(error),
            }
        }
        Ok(done)
    }

    fn move_out(&mut self, user: u64, kernel: u64, wanted: u64) -> Result<u64> {
        let grants = &self.thread.grants;
        let wanted = wanted.min(rest_of_page(kernel));
        if grants.substituted.contains(&user) {
            let offset = (user - grants.substituted.start) as usize;
            let bytes = grants.substitute.as_bytes().get(offset..).unwrap_or_default();
            let length = wanted.min(grants.substituted.end - user);
            let to = self.memory.kernel_buffer(kernel)?;
            self.memory.machine.zero(to, length);
            self.memory.machine.write_bytes(to, &bytes[..bytes.len().min(length as usize)]);
            return Ok(length);
        }
        let length = wanted.min(rest_of_page(user)).min(grants.readable(user));
        require!(length != 0, Status::NotGranted);
        // In this order, since opening a page can hide the very frame that the kernel named.
        let from = self.reach(user, Access::Read)?;
        let to = self.memory.kernel_buffer(kernel)?;
        self.memory.machine.copy(to, from, length);
        Ok(length)
    }

    /// With no kernel address, writes zeros.
    fn move_in(&mut self, user: u64, kernel: Option<u64>, wanted: u64) -> Result<u64> {
        let writes = &self.thread.grants.writes;
        let index = writes
            .iter()
            .position(|grant| grant.range.contains(&user))
            .ok_or(Status::NotGranted)?;
        let Grant { range, write, .. } = &writes[index];
        let (offset, left, write) = (user - range.start, range.end - user, *write);
        if matches!(write, Write::Anything | Write::Counted | Write::Batched) {
            let length =
                wanted.min(left).min(rest_of_page(user)).min(kernel.map_or(left, rest_of_page));
            self.fill_gaps(user)?;
            let to = self.reach(user, Access::Write)?;
            match kernel.map(|kernel| self.memory.kernel_buffer(kernel)).transpose()? {
                Some(from) => self.memory.machine.copy(to, from, length),
                None => self.memory.machine.zero(to, length),
            }
            self.advance_marks(user, length);
            return Ok(length);
        }

        require!(wanted <= left.min(8), Status::NotGranted);
        let mut value = 0u64;
        if let Some(kernel) = kernel {
            self.memory.read_kernel(kernel, &mut value.as_mut_bytes()[..wanted as usize])?;
        }
        let whole = offset == 0 && wanted == left;
        let granted = match (write, offset % 16, wanted) {
            (Write::PollResults, 6 | 14, 2) | (Write::Events, 0, 4) => true,
            (Write::Events, 8, 8) => {
                value = *self.process.notes.get(&Note::Epoll(value)).ok_or(Status::NotGranted)?;
                self.thread.grants.writes[index].mark + 8 == user
            }
            (Write::AtMost(limit), ..) => whole && value <= limit,
            (Write::CutTo(limit), ..) => {
                value = value.min(limit);
                whole
            }
            (Write::LengthOf(_, limit), ..) => whole && value <= limit.into(),
            (Write::ThreadId, ..) => whole && (1..=FUTEX_TID_MASK.into()).contains(&value),
            _ => false,
        };
        require!(granted, Status::NotGranted);
        if let Write::LengthOf(first, _) = write {
            self.fill_count(first as usize..index, Write::Batched, value)?;
        }
        self.put(user, &value.as_bytes()[..wanted as usize])?;
        match (write, wanted) {
            (Write::ThreadId, _) => drop(self.thread.grants.writes.remove(index)),
            (Write::Events, 8) | (Write::LengthOf(..), _) => {
                self.thread.grants.writes[index].mark = user + wanted
            }
            _ => {}
        }
        Ok(wanted)
    }

    fn advance_marks(&mut self, address: u64, length: u64) {
        for grant in self.thread.grants.writes.iter_mut().filter(|grant| grant.is_counted()) {
            if (address..address + length).contains(&grant.mark) {
                grant.mark = grant.range.end.min(address + length);
            }
        }
    }

    /// Writes zeros to what the kernel has skipped of the counted buffers that hold an address.
    fn fill_gaps(&mut self, address: u64) -> Result {
        for index in 0..self.thread.grants.writes.len() {
            let grant = &self.thread.grants.writes[index];
            if grant.is_counted() && grant.range.contains(&address) {
                self.fill_to(index, address)?;
            }
        }
        Ok(())
    }

    fn fill_to(&mut self, index: usize, end: u64) -> Result {
        let limit = self.thread.grants.writes[index].mark.saturating_add(MAX_MOVE);
        loop {
            let mark = self.thread.grants.writes[index].mark;
            if mark >= end {
                return Ok(());
            }
            require!(mark < limit, Status::Busy);
            let length = rest_of_page(mark).min(end - mark);
            let at = self.reach(mark, Access::Write)?;
            self.memory.machine.zero(at, length);
            self.advance_marks(mark, length);
        }
    }

    /// Shares a count out over the buffers of one kind.
    fn fill_count(&mut self, grants: Range<usize>, kind: Write, mut count: u64) -> Result {
        for index in grants {
            let Grant { range, write, .. } = &self.thread.grants.writes[index];
            if *write == kind {
                let share = count.min(range.end - range.start);
                count -= share;
                self.fill_to(index, range.start + share)?;
            }
        }
        Ok(())
    }

    /// Makes sure that as much as the result claims has been written.
    pub fn check_count(&mut self, count: u64) -> Result {
        let mut messages = count;
        for Grant { range, write, mark } in &self.thread.grants.writes {
            match write {
                Write::Events => require!(count <= (mark - range.start) / 16, Status::BadResult),
                Write::LengthOf(..) if messages != 0 => {
                    require!(*mark == range.end, Status::BadResult);
                    messages -= 1;
                }
                _ => {}
            }
        }
        self.fill_count(0..self.thread.grants.writes.len(), Write::Counted, count)
    }

    fn update_futex(&mut self, how: Move, address: u64, expected: u32, new: u32) -> Result<u32> {
        let is_it =
            |grant: &Grant| grant.range == (address..address + 4) && address.is_multiple_of(4);
        let index = self.thread.grants.writes.iter().position(is_it).ok_or(Status::NotGranted)?;
        let write = self.thread.grants.writes[index].write;
        let free = Note::FreeLock(address);
        let (owner, new_owner) = (expected & FUTEX_TID_MASK, new & FUTEX_TID_MASK);
        let (expected, new) = match (how, write) {
            (Move::FutexOp, Write::FutexOp(operation)) => {
                let old = self.get(address)?;
                (old, apply(operation, old).ok_or(Status::NotGranted)?)
            }
            (Move::FutexExchange, Write::PublicLock) => (expected, new),
            (Move::FutexExchange, Write::OwnerDied) => {
                (expected, expected & FUTEX_WAITERS | FUTEX_OWNER_DIED)
            }
            // The kernel may flag waiters at any time, but may only pass on a lock that is free.
            (Move::FutexExchange, Write::PrivateLock) => {
                let is_free = owner == 0 || self.process.notes.contains_key(&free);
                require!(
                    is_free || new == expected | FUTEX_WAITERS || new == expected,
                    Status::NotGranted
                );
                self.memory.need_room()?;
                (expected, new)
            }
            _ => return Err(Status::NotGranted.into()),
        };
        let at = self.reach(address, Access::Write)?;
        let old = self.memory.machine.compare_exchange(at, expected, new);
        match write {
            Write::FutexOp(_) if old != expected => return Err(Status::Busy.into()),
            Write::FutexOp(_) => {
                self.thread.grants.writes.remove(index);
                self.expect(Pending::Done);
            }
            Write::PrivateLock if old != expected => {}
            Write::PrivateLock if new_owner == 0 => drop(self.process.notes.remove(&free)),
            Write::PrivateLock if owner == 0 => drop(self.process.notes.insert(free, 0)),
            _ => {}
        }
        Ok(old)
    }
}

/// The operation that `FUTEX_WAKE_OP` encodes.
fn apply(operation: u32, old: u32) -> Option<u32> {
    let operand = ((operation << 8).cast_signed() >> 20).cast_unsigned();
    let operand = if operation >> 31 == 1 { 1 << (operand % 32) } else { operand };
    match operation >> 28 & 7 {
        0 => Some(operand),
        1 => Some(old.wrapping_add(operand)),
        2 => Some(old | operand),
        3 => Some(old & !operand),
        4 => Some(old ^ operand),
        _ => None,
    }
}
