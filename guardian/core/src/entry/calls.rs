// SPDX-License-Identifier: BSD-3-Clause
//! The one dispatcher of the kernel's calls.

use alloc::sync::Arc;

use blindfold_abi::PAGE_SIZE;
use blindfold_abi::call::{Call, Counter, Create, Handle, VERSION};
use blindfold_abi::status::{Class, Status};
use blindfold_guards::Guard;

use super::request::{HowToResume, Reply, Request};
use super::{Core, Guardian, Outcome, debug, runtime};
use crate::arch::Descriptor;
use crate::arch::linux::{EINTR, SYS_SECCOMP, Signal, SignalInfo};
use crate::frames::{Frame, Owner, Use};
use crate::platform::{Failure, Machine, Result, require};
use crate::process::{Process, Start, occupy};
use crate::space::Space;
use crate::syscalls::{self, Transfer};
use crate::tables::Store;
use crate::thread::{self, Caller, Ending, Fork, Member};

/// How a call that has not been refused leaves the Guardian.
enum Served {
    Replied(Reply),
    /// The core has gone to a thread, or back to the kernel as that thread's exception.
    Resumed(Outcome),
}

impl<M: Machine> Guardian<M> {
    #[inline(always)]
    pub(super) fn call(&self, core: &mut Core) -> Outcome {
        let function = core.registers.x[0] as u32;
        let Ok(call) = Call::try_from(function) else { return self.call_firmware(core, function) };
        let [status, value, detail] = match self.serve(core, call) {
            Ok(Served::Resumed(outcome)) => return outcome,
            Ok(Served::Replied(reply)) => [0, reply.value, reply.detail],
            Err(failure) => {
                if failure.status.class() == Class::Refusal {
                    self.memory.count_up(Counter::Refusals, 1);
                }
                [failure.status as u64, 0, failure.public_detail()]
            }
        };
        core.registers.x[..3].copy_from_slice(&[status, value, detail]);
        Outcome::Return
    }

    #[inline(always)]
    fn serve(&self, core: &mut Core, call: Call) -> Result<Served> {
        if !core.is_locked {
            core::hint::cold_path();
            require(matches!(call, Call::Version | Call::Lockdown), Status::BadCall)?;
        }
        let memory = &self.memory;
        Ok(Served::Replied(match Request::decode(call, &core.registers.x)? {
            Request::Version => VERSION.into(),
            Request::Lockdown { description } => self.lock_down(core, description)?.into(),
            Request::Count(counter) => self.count(counter).into(),
            Request::DeviceKey { word } => self.processes.images.device_key(word)?.into(),

            Request::SetEntry(store) => self.set_entry(store)?.bits().into(),
            Request::SetEntries(list) => self.set_entries(list)?.into(),
            Request::SwitchRoot { root, asid } => self.switch_root(core, root, asid)?.into(),
            Request::Free(frame) => self.free(core, frame)?.into(),
            Request::FreeFrames(list) => self.free_frames(list)?.into(),
            Request::Copy { to, from } => memory.copy_page(to, from)?.into(),
            Request::Seal { frame, buffer } => u64::from(memory.seal(frame, buffer)?).into(),
            Request::Unseal { frame, buffer } => memory.unseal(frame, buffer)?.into(),
            Request::OpenPage { root, frame, index, digests } => {
                self.open_page(root, frame, index, digests)?.into()
            }

            Request::DonateSpares { first, count } => memory.donate_spares(first, count)?.into(),
            Request::DonateHeap { first, count, root } => {
                self.processes.donate(memory, root, first, count)?.into()
            }
            Request::DonateObjectHeap { first, count, family } => {
                self.donate_object_heap(family, first, count)?.into()
            }
            Request::RestoreNode { frame, root, number } => {
                self.restore_node(frame, root, number)?.into()
            }
            Request::ReclaimSpare => self.reclaim_spare()?.address().into(),
            Request::ReclaimHeap => {
                let block = memory.release_block()?;
                Reply { value: block.first.address(), detail: block.count }
            }
            Request::EvictNode { root, first } => self.evict_node(root, first)?,

            Request::Create { buffer } => self.create(core, buffer)?,
            Request::Fork { thread, root } => self.fork(thread, root)?.into(),
            Request::Resume { thread, how, delivery } => {
                return self.resume(core, thread, how, delivery).map(Served::Resumed);
            }
            Request::Signal { thread, how, buffer } => self.signal(thread, how, buffer)?.into(),
            Request::Move { thread, transfer } => self.transfer(thread, transfer)?.into(),
            Request::Futex { thread, word, update } => u64::from(
                self.with_thread(thread, |caller| syscalls::update_futex(caller, word, update))?,
            )
            .into(),
            Request::CutShort { thread, done } => {
                self.with_thread(thread, |caller| syscalls::cut_short(caller, done))?.into()
            }
            Request::Punch { thread, end } => {
                self.with_thread(thread, |caller| syscalls::punch(caller, end))?.into()
            }
            Request::Preview { thread, buffer } => self
                .with_thread(thread, |caller| syscalls::set_preview(caller.thread, buffer))?
                .into(),
            Request::Hold { thread } => self.with_thread(thread, runtime::hold)?.into(),
            Request::Recover { thread } => self.with_thread(thread, runtime::recover)?.into(),
            Request::Exit { thread, how } => {
                self.with_thread(thread, |caller| thread::exit(caller, how))?.into()
            }
            Request::ForgetEvent { family, token } => self.forget_event(family, token),
            Request::EndObject { family, name } => self.end_object(family, name)?.into(),

            Request::RevealPage(request) => self.reveal_page(request)?.into(),
            Request::GetContext { thread, buffer } => {
                self.with_thread(thread, |caller| debug::get_context(caller, buffer))?.into()
            }
            Request::SetContext { thread, how, buffer } => {
                self.with_thread(thread, |caller| debug::set_context(caller, how, buffer))?.into()
            }
            Request::Watch { thread, bits } => {
                self.with_thread(thread, |caller| debug::watch(caller, bits))?.into()
            }
        }))
    }

    #[inline(always)]
    pub(super) fn member(&self, thread: Handle) -> Result<Arc<Member>> {
        Ok(self.threads.find(&self.memory, thread).ok_or(Status::BadThread)?)
    }

    #[inline(never)]
    fn with_thread<T>(
        &self,
        thread: Handle,
        act: impl FnOnce(&mut Caller<M>) -> Result<T>,
    ) -> Result<T> {
        self.act_for_kernel(&*self.member(thread)?, act)
    }

    /// Acts for the live process with a root, with its lock.
    fn with_process<T>(
        &self,
        root: Frame,
        act: impl FnOnce(&mut Process) -> Result<T>,
    ) -> Result<T> {
        let cell = self.processes.cell(&self.memory, root).ok_or(Status::BadArgument)?;
        let mut cell = occupy(&self.memory, &cell);
        act(cell.alive().ok_or(Status::BadArgument)?)
    }

    #[inline(never)]
    fn count(&self, counter: Counter) -> u64 {
        let value = self.memory.counter(counter);
        match counter {
            Counter::Entries => self.seats.iter().map(|seat| seat.entries()).sum(),
            Counter::GuardianBytes => value.saturating_sub(
                self.memory.counter(Counter::SpareFrames).saturating_mul(PAGE_SIZE),
            ),
            _ => value,
        }
    }

    /// `g_move_umem`
    #[inline(always)]
    fn transfer(&self, thread: Handle, transfer: Transfer) -> Result<u64> {
        self.act_for_kernel(
            &*self.member(thread)?,
            #[inline(always)]
            |caller| syscalls::transfer(caller, transfer),
        )
    }

    /// `g_set_pt`
    #[inline(always)]
    fn set_entry(&self, store: Store) -> Result<Descriptor> {
        match store.owner(&self.memory)? {
            Owner::Kernel => self.trees.store_kernel(&self.memory, store),
            Owner::Ordinary(root) => self.trees.hold(&self.memory, root).store(store),
            Owner::Sensitive(root) => self.with_tables(
                root,
                #[inline(always)]
                |space| space.store(&self.memory, store),
            ),
        }
    }

    /// Acts on the space that has a sensitive tree, even if its process is not whole. If that has
    /// just gone, so has the tree, as the next call will find.
    #[inline(always)]
    pub(super) fn with_tables<T>(
        &self,
        root: Frame,
        act: impl FnOnce(&mut Space) -> Result<T>,
    ) -> Result<T> {
        let cell = self.processes.cell(&self.memory, root).ok_or(Status::Again)?;
        let mut cell = occupy(&self.memory, &cell);
        act(&mut cell.built().ok_or(Status::Again)?.space)
    }

    /// Gives back a clear frame, or a root with all that belongs to it.
    #[inline(never)]
    fn free(&self, core: &mut Core, frame: Frame) -> Result {
        let usage = self.memory.usage(frame);
        if matches!(usage, Use::Frozen(_) | Use::Dirty(_)) {
            return self.memory.free_clear(frame);
        }
        let cell = self.processes.cell(&self.memory, frame);
        if let Some(cell) = &cell {
            let forget = |thread| self.threads.forget(&self.memory, thread);
            self.processes.end(&self.memory, frame, &mut occupy(&self.memory, cell), forget)?;
        }
        match usage {
            Use::Root { owner: Owner::Ordinary(_), .. } => {
                self.unload(core, frame);
                self.trees.free(&self.memory, frame)
            }
            _ if cell.is_some() => Ok(()),
            _ => self.memory.free_clear(frame),
        }
    }

    /// The page is decrypted with no lock held.
    #[inline(never)]
    fn open_page(&self, root: Frame, frame: Frame, index: u64, digests: Option<Frame>) -> Result {
        let image = self.with_process(root, |process| Ok(process.space.image.clone()))?;
        image.open_page(&self.memory, index, frame, digests)
    }

    #[inline(never)]
    fn evict_node(&self, root: Frame, first: u64) -> Result<Reply> {
        let evicted = self.with_process(root, |process| {
            let space = &mut process.space;
            space.ledger.evict(&self.memory, &space.tree, first)
        })?;
        Ok(Reply { value: evicted.frame.address(), detail: evicted.number })
    }

    #[inline(never)]
    fn restore_node(&self, frame: Frame, root: Frame, number: u64) -> Result {
        self.with_process(root, |process| {
            let restored = process.space.ledger.restore(&self.memory, number, frame);
            if restored == Err(Failure::from(Status::BadSeal)) {
                process.stop(Status::WrongPage);
            }
            restored
        })
    }

    /// With no frame to spare, the images that no process runs give up theirs.
    #[inline(never)]
    fn reclaim_spare(&self) -> Result<Frame> {
        self.memory.release_spare().or_else(|_| {
            self.processes.images.keep_idle(&self.memory, 0);
            self.memory.release_spare()
        })
    }

    #[inline(never)]
    fn forget_event(&self, family: u64, token: u64) -> Reply {
        if let Some(family) = self.processes.family(&self.memory, family) {
            family.forget(self.memory.cpu(), token);
        }
        Reply::default()
    }

    #[inline(never)]
    fn donate_object_heap(&self, family: u64, first: Frame, count: u64) -> Result {
        let family = self.processes.family(&self.memory, family).ok_or(Status::BadArgument)?;
        family.objects.donate(&self.memory, first, count)
    }

    /// A family that has gone has taken its objects with it.
    #[inline(never)]
    fn end_object(&self, family: u64, name: u64) -> Result {
        let family = self.processes.family(&self.memory, family);
        family.map_or(Ok(()), |family| family.objects.end(&self.memory, name))
    }

    /// `g_proc_create`
    #[inline(never)]
    fn create(&self, core: &mut Core, buffer: u64) -> Result<Reply> {
        require(self.is_all_locked(), Status::BadCall)?;
        require(self.has_entropy, Status::NoEntropy)?;
        let (memory, processes) = (&self.memory, &self.processes);
        let create: Create = memory.get_kernel(buffer)?;
        let root = Frame::at(create.root)?;
        let cell = processes.cell(memory, root).ok_or(Status::NeedHeap)?;
        let start =
            Start { memory, trees: &self.trees, processes, device: &self.device, root, create };
        start.verify(&cell)?;

        let mut place = occupy(memory, &cell);
        let create = start.build(&mut place)?;
        let process = place.built().expect("it has been built");
        let thread = thread::first_thread(
            memory,
            &self.threads,
            cell.clone(),
            process,
            &create,
            core.random.split(),
        );
        Ok(Reply { value: thread, detail: process.space.image.id })
    }

    /// `g_fork`
    #[inline(never)]
    fn fork(&self, thread: Handle, root: Option<Frame>) -> Result<Handle> {
        let member = self.member(thread)?;
        let fork =
            Fork { processes: &self.processes, trees: &self.trees, cell: &member.cell, root };
        self.act_for_kernel(&member, |caller| fork.step(caller))
    }

    /// `g_proc_signal`. Ends the thread's system call, then enters its handler.
    #[inline(never)]
    fn signal(&self, thread: Handle, how: HowToResume, buffer: u64) -> Result<u64> {
        self.with_thread(thread, |caller| {
            Guard::HeldSignal.require(!caller.thread.visit.is_inside, Status::InRuntime)?;
            caller.thread.check_resumable(self.memory.cpu())?;
            let info: SignalInfo = self.memory.get_kernel(buffer)?;
            let signal = Signal::new(info.signal).ok_or(Status::BadArgument)?;
            let is_filtered = signal == Signal::SYS
                && info.code == SYS_SECCOMP as i32
                && caller.process.values.raised(&info).is_none();
            let ending = match how {
                _ if is_filtered => Ending::Filtered,
                HowToResume::End(ending) => ending,
                HowToResume::Continue => Ending::Error(EINTR),
            };
            syscalls::end(caller, ending)?;
            thread::enter_handler(caller, signal, info)
        })
    }
}
