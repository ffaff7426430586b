// SPDX-License-Identifier: BSD-3-Clause
//! The place of one process, with the arena that it allocates from.

use alloc::{boxed::Box, sync::Arc};
use core::ops::{Deref, DerefMut};

use super::{Process, Stage};
use crate::frames::{Arena, Memory};
use crate::image::{Image, Loading};
use crate::platform::{Lock, Machine, Rank};

const _: () = assert!(size_of::<Lock<Cell>>() <= 1 << 10, "a cell must fit in the smallest block");

#[derive(Default)]
pub struct Cell {
    pub(super) arena: Arena,
    pub(super) life: Life,
}

#[derive(Default)]
#[allow(clippy::large_enum_variant, reason = "a cell holds a process for most of its life")]
pub(super) enum Life {
    #[default]
    Vacant,
    Loading(Box<Loading>),
    Loaded(Arc<Image>),
    Built(Process),
    /// The cell has left the registry.
    Gone,
}

impl Cell {
    /// The process, if threads may be acted for in it.
    #[inline(always)]
    pub fn alive(&mut self) -> Option<&mut Process> {
        self.built().filter(|process| matches!(process.stage, Stage::Alive))
    }

    /// The process, even if it is not whole.
    #[inline(always)]
    pub fn built(&mut self) -> Option<&mut Process> {
        if let Life::Built(process) = &mut self.life { Some(process) } else { None }
    }
}

/// For as long as this lasts, its core allocates from the cell's arena.
struct Occupied<'a, M: Machine, L> {
    memory: &'a Memory<M>,
    cell: L,
}

impl<'a, M: Machine, L: Deref<Target = Cell>> Occupied<'a, M, L> {
    #[inline(always)]
    fn new(memory: &'a Memory<M>, cell: L) -> Self {
        memory.allocate_from(&cell.arena);
        Self { memory, cell }
    }
}

/// Locks a cell, and allocates from its arena meanwhile.
#[inline(always)]
pub fn occupy<'a, M: Machine>(
    memory: &'a Memory<M>,
    cell: &'a Lock<Cell>,
) -> impl DerefMut<Target = Cell> + 'a {
    Occupied::new(memory, cell.lock(memory.cpu(), Rank::Process))
}

/// The same, unless another core has the cell.
pub fn try_occupy<'a, M: Machine>(
    memory: &'a Memory<M>,
    cell: &'a Lock<Cell>,
) -> Option<impl DerefMut<Target = Cell> + 'a> {
    Some(Occupied::new(memory, cell.try_lock()?))
}

impl<M: Machine, L> Drop for Occupied<'_, M, L> {
    #[inline(always)]
    fn drop(&mut self) {
        self.memory.stop_allocating();
    }
}

impl<M: Machine, L: Deref<Target = Cell>> Deref for Occupied<'_, M, L> {
    type Target = Cell;

    fn deref(&self) -> &Cell {
        &self.cell
    }
}

impl<M: Machine, L: DerefMut<Target = Cell>> DerefMut for Occupied<'_, M, L> {
    fn deref_mut(&mut self) -> &mut Cell {
        &mut self.cell
    }
}
