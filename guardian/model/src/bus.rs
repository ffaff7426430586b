// SPDX-License-Identifier: BSD-3-Clause
//! The [`Machine`](blindfold_core::Machine) that the Guardian runs on.
//!
//! It holds the policy to the contract of those traits (I8). In a race, each use of a lock, of RAM,
//! of the TLBs or of the flash is a point at which another core may get its turn.

use crate::heap::{self, Source};
use crate::kernel::Kernel;
use crate::oracle::Oracle;
use crate::race::Turn;
use crate::{Board, CORES, DMA_WINDOW, FIRMWARE, LISTED_DEVICE, PAGE, READ_ONLY_DEVICE, secret};
use blindfold_abi::Page;
use blindfold_core::{ArenaId, Cpu, Flash, Flush, Heap, Marker, RUN_SIZE, Ram, Rank, Reg, Slot};
use blindfold_core::{IdRegisters, PointerKeys, Predicates};
use std::cell::{Cell, RefCell, RefMut};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// More reads than this in one entry count as a hang.
const MAX_READS: u64 = 20_000_000;

/// What all cores have in common. A `System` leaves it here while its core is in the Guardian.
#[derive(Default)]
pub struct Common {
    pub board: Box<Board>,
    pub oracle: Box<Oracle>,
    pub kernel: Box<Kernel>,
}

#[derive(Default)]
pub struct Bus {
    pub common: RefCell<Common>,
    /// Whether cores take turns within their entries.
    pub is_racing: Cell<bool>,
    /// The core whose turn it is.
    current: Cell<usize>,
    /// For each core, a bit for each [`Rank`] of lock that it holds.
    pub held: [AtomicU32; CORES],
    reads: Cell<u64>,
}

/// While this lives, allocations are the model's and not the Guardian's.
struct Unmetered(Option<Source>);

impl Unmetered {
    fn begin() -> Self {
        Self(heap::meter(None))
    }

    fn source(&mut self) -> &mut Source {
        self.0.as_mut().expect("I8: the heap is used before the kernel's first call")
    }
}

impl Drop for Unmetered {
    fn drop(&mut self) {
        heap::meter(self.0.take().filter(|_| !std::thread::panicking()));
    }
}

impl Bus {
    /// Runs the Guardian's code on a core, with at most `allowance` bytes of heap.
    pub fn run<T>(&self, core: usize, allowance: Option<usize>, code: impl FnOnce() -> T) -> T {
        self.current.set(core);
        self.reads.set(0);
        let mut source = std::mem::take(&mut self.board().cores[core].heap);
        source.allowance = allowance;
        let _even_after_a_panic = Unmetered(heap::meter(Some(source)));
        let result = code();
        let mut source = heap::meter(None).expect("it was metered");
        let mut board = self.board();
        board.false_needs += u64::from(std::mem::take(&mut source.was_squeezed));
        board.cores[core].heap = source;
        assert!(self.held_now() == 0, "I8: a lock is held on return");
        result
    }

    fn board(&self) -> RefMut<'_, Board> {
        RefMut::map(self.common.borrow_mut(), |common| &mut *common.board)
    }

    fn held_now(&self) -> u32 {
        self.held[self.current.get()].load(Relaxed)
    }

    /// In a race, has the oracle look at the machine as it is, and lets other cores go on.
    #[inline]
    fn offer(&self, turn: Turn) {
        if self.is_racing.get() && !std::thread::panicking() {
            let (_host, core) = (Unmetered::begin(), self.current.get());
            {
                let Common { board, oracle, .. } = &mut *self.common.borrow_mut();
                oracle.note_locks(core, self.held_now());
                oracle.check_within_entry(board);
            }
            turn.offer();
            self.current.set(core);
        }
    }

    /// Gives the board for an access, once that is known to be within the contract.
    #[inline]
    fn access(&self, at: u64, length: u64, alignment: u64) -> RefMut<'_, Board> {
        let allowed = self.is_ram(crate::page_of(at)) && at % PAGE + length <= PAGE;
        assert!(allowed && at.is_multiple_of(alignment), "I8: access of {length} at {at:#x}");
        self.board()
    }

    fn load(&self, at: u64, into: &mut [u8]) {
        let board = self.access(at, into.len() as u64, 1);
        into.copy_from_slice(board.ram.bytes(at, into.len()));
        if let Some(byte) =
            board.race.get().and_then(|it| into.get_mut(it.wrapping_sub(at) as usize))
        {
            *byte = !*byte;
            board.race.set(None);
        }
    }

    fn store(&self, at: u64, from: &[u8]) {
        self.access(at, from.len() as u64, 1).ram.bytes_mut(at, from.len()).copy_from_slice(from);
        if self.is_racing.get() {
            let _host = Unmetered::begin();
            let Common { board, oracle, .. } = &mut *self.common.borrow_mut();
            oracle.stored_within_entry(board, self.current.get(), at, from.len());
        }
    }

    /// Slow work must not keep another process waiting.
    fn assert_no_lock_after(&self, rank: Rank, work: &str) {
        let held = self.held_now();
        assert!(held >> (rank as u32 + 1) == 0, "I8: {work} under the locks {held:#b}");
    }
}

impl Cpu for Bus {
    fn get(&self, register: Reg) -> u64 {
        self.board().cores[self.current.get()][register]
    }

    fn set(&self, register: Reg, value: u64) {
        assert!(register < Reg::CtrEl0, "I8: a write to {register:?}");
        if register == Reg::Ttbr0El1 {
            self.offer(Turn::Working);
        }
        self.board().cores[self.current.get()][register] = value;
    }

    fn flush(&self, what: Flush) {
        self.offer(Turn::Working);
        self.board().flush(self.current.get(), what);
    }

    fn id_registers(&self) -> IdRegisters {
        self.board().ids
    }

    fn set_pointer_keys(&self, keys: &PointerKeys) {
        self.board().extensions(self.current.get()).keys = *keys;
    }

    fn set_predicates(&self, predicates: &Predicates) {
        self.board().extensions(self.current.get()).predicates = *predicates;
    }

    fn take_predicates(&self) -> Predicates {
        self.board().extensions(self.current.get()).predicates
    }

    fn pause(&self) {
        assert!(self.is_racing.get(), "I8: the Guardian waits, with no other core in it");
        self.offer(Turn::Waiting);
    }

    fn held_locks(&self) -> Option<&AtomicU32> {
        self.offer(Turn::Working);
        if self.held_now() == 0 {
            self.board().wait_for_lock();
        }
        Some(&self.held[self.current.get()])
    }

    fn mark(&self, marker: Marker) {
        if marker == Marker::PublicKeyBegun {
            self.assert_no_lock_after(Rank::Thread, "a public-key operation");
            self.offer(Turn::Working);
        }
    }
}

impl Ram for Bus {
    #[inline]
    fn read(&self, at: u64) -> u64 {
        self.reads.set(self.reads.get() + 1);
        assert!(self.reads.get() < MAX_READS, "I8: the Guardian hangs");
        let word = self.access(at, 8, 8).ram.read(at);
        // A turn at each empty slot of a table would drown the turns that matter.
        if word != 0 || at.is_multiple_of(PAGE) {
            self.offer(Turn::Working);
        }
        word
    }

    fn write(&self, at: u64, value: u64) {
        self.offer(Turn::Working);
        self.access(at, 8, 8).ram.write(at, value);
    }

    fn read_bytes(&self, at: u64, into: &mut [u8]) {
        self.offer(Turn::Working);
        self.load(at, into);
    }

    fn write_bytes(&self, at: u64, from: &[u8]) {
        self.offer(Turn::Working);
        self.store(at, from);
    }

    fn copy(&self, to: u64, from: u64, length: u64) {
        let buffer = &mut [0; PAGE as usize][..length as usize];
        self.read_bytes(from, buffer);
        self.write_bytes(to, buffer);
    }

    fn lowest_bits(&self, at: u64) -> u64 {
        if at.is_multiple_of(PAGE) {
            self.offer(Turn::Working);
        }
        let board = self.access(at, RUN_SIZE, RUN_SIZE);
        let words = board.ram.bytes(at, RUN_SIZE as usize).chunks(8);
        words.rev().fold(0, |bits, word| bits << 1 | u64::from(word[0] & 1))
    }

    fn zero(&self, at: u64, length: u64) {
        self.offer(Turn::Working);
        self.access(at, length, 1).ram.bytes_mut(at, length as usize).fill(0);
    }

    fn compare_exchange(&self, at: u64, old: u32, new: u32) -> u32 {
        self.offer(Turn::Working);
        drop(self.access(at, 4, 4));
        let mut found = [0; 4];
        self.load(at, &mut found);
        if found == old.to_le_bytes() {
            self.store(at, &new.to_le_bytes());
        }
        u32::from_le_bytes(found)
    }

    /// Other cores run during a call, so the frame must be hidden by now and not just by its end.
    fn with_page<R>(&self, frame: u64, use_page: impl FnOnce(&mut Page) -> R) -> R {
        self.assert_no_lock_after(Rank::Process, "cryptography");
        self.offer(Turn::Working);
        let mut page = *self.access(frame, PAGE, PAGE).ram.page(frame);
        let before = page;
        let result = use_page(&mut page);
        self.offer(Turn::Working);
        let mut board = self.board();
        let is_alone = !board.kernel_reaches(frame) && *board.ram.page(frame) == before;
        assert!(is_alone, "I4: cryptography on {frame:#x}, which another reaches");
        board.ram.bytes_mut(frame, PAGE as usize).copy_from_slice(&page);
        result
    }

    fn clean(&self, frame: u64) {
        self.offer(Turn::Working);
        self.access(frame, PAGE, PAGE).ram.evict(frame);
    }

    fn sync_instructions(&self, frame: u64) {
        self.offer(Turn::Working);
        self.access(frame, PAGE, PAGE).ram.drop_instructions(frame);
    }

    #[inline]
    fn is_ram(&self, frame: u64) -> bool {
        frame != FIRMWARE && self.board().ram.holds(frame)
    }

    fn is_listed_device(&self, frame: u64, is_written: bool) -> bool {
        frame == LISTED_DEVICE || frame == READ_ONLY_DEVICE && !is_written
    }

    fn is_dma_window(&self, frame: u64) -> bool {
        DMA_WINDOW.contains(&frame)
    }
}

impl Heap for Bus {
    /// The allocations lie elsewhere, so a secret in each frame stands for them.
    fn add_block(&self, arena: Option<ArenaId>, first: u64, frames: u64) -> ArenaId {
        let mut host = Unmetered::begin();
        // No squeeze may break what is promised of a new block.
        host.source().allowance = None;
        for frame in crate::pages(first, frames * PAGE) {
            self.access(frame, PAGE, PAGE).ram.write(frame + PAGE - 8, secret(4));
        }
        self.board().arenas.add_block(arena, first, frames)
    }

    fn allocate_from(&self, arena: Option<ArenaId>) {
        let (mut host, mut board) = (Unmetered::begin(), self.board());
        board.arenas.select(host.source(), arena);
        let core = self.current.get();
        board.cores[core].arena = arena;
        let mut others = (0..CORES).filter(|&it| it != core);
        let is_shared = others.any(|it| arena.is_some() && board.cores[it].arena == arena);
        assert!(!is_shared, "I8: two cores allocate from one arena");
    }

    fn own_arena(&self) -> Option<ArenaId> {
        self.board().cores[self.current.get()].arena
    }

    fn has_room(&self) -> bool {
        Unmetered::begin().source().has_room()
    }

    fn retire(&self, arena: ArenaId) {
        let _host = Unmetered::begin();
        self.board().arenas.retire(arena);
    }

    fn take_empty_block(&self) -> Option<(u64, u64)> {
        self.offer(Turn::Working);
        self.board().arenas.take_empty_block()
    }
}

impl Flash for Bus {
    fn slots(&self) -> usize {
        self.board().flash.banks[0].len()
    }

    fn read_slot(&self, bank: usize, index: usize) -> Slot {
        self.board().flash.banks[bank][index]
    }

    fn program(&self, bank: usize, index: usize, slot: &Slot) {
        self.assert_no_lock_after(Rank::Process, "a write to the flash");
        self.offer(Turn::Working);
        self.board().flash.program(bank, index, slot);
    }

    fn erase(&self, bank: usize) {
        self.assert_no_lock_after(Rank::Process, "an erase of the flash");
        self.offer(Turn::Working);
        self.board().flash.erase(bank);
    }
}
