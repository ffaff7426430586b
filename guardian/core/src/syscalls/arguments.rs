// SPDX-License-Identifier: BSD-3-Clause
//! Turning a call's description into grants. Nested pointers and lengths are read here, once.

use super::linux::*;
use super::rule::{Kind, Size};
use super::{Admission, Arguments, Pending, UNLIMITED, ignore_bad_address};
use crate::address::untagged;
use crate::error::Result;
use crate::machine::Machine;
use crate::process::{Note, regions::Backing};
use crate::thread::grants::Write;
use crate::thread::{Task, signals::UNBLOCKABLE};
use blindfold_abi::PAGE_SIZE;

/// Linux moves no more in one call, and rejects an `int` size that is negative.
const MAX_SIZE: u64 = i32::MAX as u64;
/// Linux's limits on one string of `execve`, and on all of them.
const MAX_STRING: u64 = 32 * PAGE_SIZE;
const MAX_STRINGS: u64 = 6 << 20;
/// `struct sockaddr_storage`
const MAX_ADDRESS: u64 = 128;
/// The most messages that one call passes. It returns how many it dealt with.
const MAX_MESSAGES: u64 = 64;

fn int_size(value: u64) -> u64 {
    u64::from(value as u32).try_into().map_or(0, |size: i32| size as u64)
}

impl<M: Machine> Task<'_, M> {
    pub(super) fn pass(&mut self, kinds: &[Kind], given: &Arguments) -> Result<Admission> {
        let mut shown = [0; 6];
        let mut sizes = [0; 6];
        for (index, kind) in kinds.iter().enumerate() {
            (shown[index], sizes[index]) = match kind {
                Kind::Unused => (0, 0),
                Kind::Int | Kind::IntCount => {
                    (u64::from(given[index] as u32), int_size(given[index]))
                }
                _ => (given[index], given[index].min(MAX_SIZE)),
            };
        }
        for (index, &kind) in kinds.iter().enumerate() {
            match kind {
                Kind::Unused | Kind::Int | Kind::Long => {}
                Kind::CountOrAsk if shown[index] == 0 => {}
                Kind::Count | Kind::IntCount | Kind::CountOrAsk => self.limit_result(shown[index]),
                // The C library would call a function whose address the kernel hands back.
                Kind::QueueEvent if self.notifies_thread(shown[index])? => {
                    return Ok(Admission::Answer(ENOSYS));
                }
                _ => ignore_bad_address(self.grant(kind, index, &mut shown, &sizes))?,
            }
        }
        Ok(Admission::Forward(shown))
    }

    fn notifies_thread(&mut self, event: u64) -> Result<bool> {
        Ok(self.get_optional::<[u64; 2]>(event)?.is_some_and(|[_, how]| how >> 32 == SIGEV_THREAD))
    }

    fn size(
        &mut self,
        size: Size,
        pointer: u64,
        shown: &Arguments,
        sizes: &Arguments,
    ) -> Result<u64> {
        const VERSION_WITH_ONE_SET: u32 = 0x1998_0330;
        let argument = |index: u8| sizes[usize::from(index)];
        Ok(match size {
            Size::Fixed(bytes) => bytes.into(),
            Size::Arg(index) => argument(index),
            Size::Items(index, each) => argument(index) * u64::from(each),
            Size::ArgPlus(index, more) => argument(index) + u64::from(more),
            Size::Bits(index) => argument(index).div_ceil(64) * 8,
            Size::Nodes(index) => argument(index).saturating_sub(1).div_ceil(64) * 8,
            Size::Pages(index) => shown[usize::from(index)].div_ceil(PAGE_SIZE),
            Size::Versioned(offset, least) => {
                u64::from(self.get::<u32>(pointer + u64::from(offset))?)
                    .clamp(least.into(), PAGE_SIZE)
            }
            Size::FileHandle => (u64::from(self.get::<u32>(pointer)?) + 8).min(PAGE_SIZE),
            Size::Capabilities if self.get::<u32>(shown[0])? == VERSION_WITH_ONE_SET => 12,
            Size::Capabilities => 24,
            Size::Semaphores => self
                .process
                .notes
                .get(&Note::Semaphores(shown[0] as u32))
                .map_or(0, |count| 2 * count),
        })
    }

    fn grant(
        &mut self,
        kind: Kind,
        index: usize,
        shown: &mut Arguments,
        sizes: &Arguments,
    ) -> Result {
        let pointer = untagged(shown[index]);
        if pointer == 0 {
            return Ok(());
        }
        match kind {
            Kind::Str => drop(self.grant_string(pointer, PATH_MAX)?),
            Kind::Text(limit) => drop(self.grant_string(pointer, limit.into())?),
            Kind::Strings => self.grant_strings(pointer)?,
            Kind::In(size) | Kind::Out(size) | Kind::InOut(size) | Kind::Fill(size) => {
                let size = self.size(size, pointer, shown, sizes)?;
                if matches!(kind, Kind::In(_) | Kind::InOut(_)) {
                    self.thread.grants.read(pointer, size)?;
                }
                match kind {
                    Kind::In(_) => {}
                    Kind::Fill(_) => self.thread.grants.write(pointer, size, Write::Counted)?,
                    _ => self.thread.grants.write(pointer, size, Write::Anything)?,
                }
            }
            Kind::Header(size) => {
                self.grant(Kind::Out(size), index, shown, sizes)?;
                self.thread.grants.read(pointer, 8)?;
                let given = self.get(pointer)?;
                self.expect(Pending::Sizing { address: pointer, given });
            }
            Kind::Sized(length) => self.grant_sized(pointer, shown[usize::from(length)])?,
            Kind::Gather(count) | Kind::Scatter(count) => {
                let write = matches!(kind, Kind::Scatter(_)).then_some(Write::Counted);
                self.limit_result(0);
                let total = self.grant_vectors(pointer, sizes[usize::from(count)], write)?;
                self.limit_result(total);
            }
            Kind::SetRegisters | Kind::GetRegisters => {
                let size = self.grant_vectors(
                    pointer,
                    1,
                    matches!(kind, Kind::GetRegisters).then_some(Write::Anything),
                )?;
                self.thread.grants.write(pointer + 8, 8, Write::AtMost(size))?;
            }
            Kind::Send | Kind::Receive => {
                self.limit_result(0);
                let total = self.grant_message(
                    pointer,
                    matches!(kind, Kind::Receive).then_some(Write::Counted),
                )?;
                self.limit_result(if shown[2] & MSG_TRUNC == 0 { total } else { UNLIMITED });
            }
            Kind::SendMany | Kind::ReceiveMany => {
                let write = matches!(kind, Kind::ReceiveMany).then_some(Write::Batched);
                let (wanted, mut granted) = (shown[2].min(MAX_MESSAGES), 0);
                shown[2] = wanted;
                self.limit_result(0);
                while granted < wanted {
                    let (header, first) =
                        (pointer + granted * 64, self.thread.grants.writes.len() as u32);
                    let total = self.grant_message(header, write)?.min(MAX_SIZE);
                    let limit = if shown[3] & MSG_TRUNC == 0 { total } else { MAX_SIZE };
                    self.thread.grants.write(
                        header + 56,
                        4,
                        Write::LengthOf(first, limit as u32),
                    )?;
                    granted += 1;
                    self.limit_result(granted);
                }
            }
            Kind::TypedMessage => {
                // With `MSG_COPY`, Linux reads the buffer first, for nothing.
                self.thread.grants.substitute_zeros(pointer, sizes[2]);
                self.thread.grants.write(pointer, 8, Write::Anything)?;
                self.thread.grants.write(pointer + 8, sizes[2], Write::Counted)?;
            }
            Kind::Polls => {
                self.thread.grants.read(pointer, sizes[1] * 8)?;
                self.thread.grants.write(pointer, sizes[1] * 8, Write::PollResults)?;
            }
            Kind::Events => self.thread.grants.write(pointer, sizes[2] * 16, Write::Events)?,
            Kind::Mask => self.grant_mask(pointer)?,
            Kind::MaskAndSize => {
                self.thread.grants.read(pointer, 16)?;
                let mask = self.get(pointer)?;
                self.grant_mask(mask)?;
            }
            Kind::TimerEvent | Kind::QueueEvent => {
                let value = self.get(pointer)?;
                self.thread.grants.read(pointer, 64)?;
                self.note(Note::EventValue(value), 0)?;
            }
            Kind::Filter => {
                let [length, program]: [u64; 2] = self.get(pointer)?;
                self.thread.grants.read(pointer, 16)?;
                self.thread.grants.read(program, u64::from(length as u16) * 8)?;
            }
            Kind::SocketState => {
                self.thread.grants.substitute_zeros(pointer, 40);
                self.thread.grants.write(pointer, 4, Write::Anything)?;
            }
            Kind::Interfaces => {
                let [length, buffer]: [u64; 2] = self.get(pointer)?;
                let limit = if buffer == 0 { MAX_SIZE } else { int_size(length) };
                self.thread.grants.read(pointer, 16)?;
                self.thread.grants.write(pointer, 4, Write::AtMost(limit))?;
                self.thread.grants.write(buffer, limit, Write::Anything)?;
            }
            Kind::Waiters => {
                for waiter in (0..sizes[1].min(128)).map(|waiter| pointer + waiter * 24) {
                    let word = self.get(waiter + 8)?;
                    self.thread.grants.read(waiter, 24)?;
                    self.thread.grants.read(word, 4)?;
                }
            }
            Kind::Operand => {
                self.thread.grants.write(pointer, 4, Write::FutexOp(shown[5] as u32))?
            }
            Kind::Lock | Kind::Unlock | Kind::LockFor => self.grant_lock(kind, pointer)?,
            Kind::Unused
            | Kind::Int
            | Kind::Long
            | Kind::Count
            | Kind::IntCount
            | Kind::CountOrAsk => {}
        }
        Ok(())
    }

    /// Returns what the note was before.
    pub(super) fn note(&mut self, note: Note, value: u64) -> Result<Option<u64>> {
        self.memory.need_room()?;
        Ok(self.process.notes.insert(note, value))
    }

    fn grant_string(&mut self, address: u64, limit: u64) -> Result<u64> {
        let length = self.string_length(address, limit)?;
        self.thread.grants.read(address, length)?;
        Ok(length)
    }

    fn grant_strings(&mut self, array: u64) -> Result {
        let (mut count, mut total) = (0, 0);
        let scanned = loop {
            let string = match self.get(array + count * 8) {
                Ok(string) => string,
                Err(error) => break Err(error),
            };
            count += 1;
            if string == 0 || total > MAX_STRINGS {
                break Ok(());
            }
            match self.grant_string(string, MAX_STRING) {
                Ok(length) => total += length + 8,
                Err(error) => break Err(error),
            }
        };
        self.thread.grants.read(array, count * 8).and(scanned)
    }

    fn grant_sized(&mut self, buffer: u64, length: u64) -> Result {
        let size = int_size(self.get::<u32>(length)?.into());
        self.thread.grants.write(length, 4, Write::CutTo(size))?;
        self.thread.grants.write(buffer, size, Write::Anything)
    }

    /// Returns their total size.
    fn grant_vectors(&mut self, array: u64, count: u64, write: Option<Write>) -> Result<u64> {
        let count = if count <= IOV_MAX { count } else { 0 };
        self.thread.grants.read(array, count * 16)?;
        let mut total = 0;
        for vector in 0..count {
            let [base, length]: [u64; 2] = self.get(untagged(array) + vector * 16)?;
            total += length.min(MAX_SIZE);
            match write {
                Some(write) => self.thread.grants.write(base, length.min(MAX_SIZE), write)?,
                None => self.thread.grants.read(base, length.min(MAX_SIZE))?,
            }
        }
        Ok(total)
    }

    fn grant_message(&mut self, header: u64, write: Option<Write>) -> Result<u64> {
        let [name, name_size, vectors, count, control, control_size, _]: [u64; 7] =
            self.get(header)?;
        let (name_size, control_size) =
            (int_size(name_size).min(MAX_ADDRESS), control_size.min(MAX_SIZE));
        let grants = &mut self.thread.grants;
        grants.read(header, 56)?;
        if write.is_some() {
            grants.write(name, name_size, Write::Anything)?;
            grants.write(control, control_size, Write::Anything)?;
            grants.write(header + 8, 4, Write::CutTo(name_size))?;
            grants.write(header + 40, 8, Write::AtMost(control_size))?;
            grants.write(header + 48, 4, Write::Anything)?;
        } else {
            grants.read(name, name_size)?;
            grants.read(control, control_size)?;
        }
        self.grant_vectors(vectors, count, write)
    }

    fn grant_mask(&mut self, address: u64) -> Result {
        self.thread.signals.temporary =
            self.get_optional::<u64>(address)?.map(|mask| mask & !UNBLOCKABLE);
        self.thread.grants.read(address, 8)
    }

    fn grant_lock(&mut self, kind: Kind, word: u64) -> Result {
        self.thread.grants.read(word, 4)?;
        let backing = self.process.regions.find(word).map(|(_, region)| region.backing);
        if matches!(backing, Some(Backing::Shared { .. })) {
            return self.thread.grants.write(word, 4, Write::PublicLock);
        }
        self.thread.grants.write(word, 4, Write::PrivateLock)?;
        match kind {
            Kind::Lock => self.expect(Pending::Lock(word)),
            Kind::Unlock => {
                let old = self.note(Note::FreeLock(word), 0)?;
                self.expect(Pending::Undo(Note::FreeLock(word), old));
            }
            _ => {}
        }
        Ok(())
    }
}
