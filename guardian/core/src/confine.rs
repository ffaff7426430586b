// SPDX-License-Identifier: BSD-3-Clause
//! Protects the machine's owner from a program: who may sign one, and which system calls it makes.
//!
//! Every call of a confined process leaves the frequent path, so others pay nothing for this.
// extension: begin

use crate::prelude::*;

const BRK: u64 = 214;
const MMAP: u64 = 222;
/// `set_tid_address`, `set_robust_list`, `brk`, `munmap`, `mprotect` and `getrandom`
const START_UP: [u64; 6] = [96, 99, BRK, 215, 226, 278];
const EVERY_CALL: Calls = [u8::MAX; _];

/// What a process may call. Its threads share this, and a child gets a copy.
#[derive(Clone)]
pub struct Confinement {
    allowed: Calls,
    /// In a learning run, the calls that have yet to be reported.
    unreported: Calls,
    /// The trampolines have not said that the program's entry point is next.
    pub is_starting: bool,
}

impl Confinement {
    /// What binds a verified image, if anything does. An empty list admits every signer.
    pub fn of(image: &Image, signers: &[ListedSigner]) -> Result<Option<Self>> {
        let listed = signers.iter().find(|it| it.key == image.manifest.signer);
        require!(listed.is_some() || signers.is_empty(), Status::UnlistedSigner);
        let (policy, ceiling) = (&image.policy, listed.map_or(EVERY_CALL, |it| it.ceiling));
        let asked = if policy.has(Policy::CONFINE) { policy.calls } else { EVERY_CALL };
        let allowed = core::array::from_fn(|at| asked[at] & ceiling[at]);
        let unreported = if policy.has(Policy::LEARN) { EVERY_CALL } else { [0; _] };
        let is_bound = allowed != EVERY_CALL || policy.has(Policy::LEARN);
        Ok(is_bound.then_some(Self { allowed, unreported, is_starting: true }))
    }
}

/// The signer chooses the trampolines, and so whether start-up ever ends. These calls must
/// therefore reach nothing but the process's own memory: no file, and nothing shared.
fn is_start_up(number: u64, flags: u64) -> bool {
    let is_private = flags & MAP_TYPE == MAP_PRIVATE && flags & (MAP_ANONYMOUS | MAP_IMAGE) != 0;
    START_UP.contains(&number) || number == MMAP && is_private && flags & MAP_HUGETLB == 0
}

impl Process {
    /// Binds a new process.
    pub fn confine(&mut self, confinement: Option<Confinement>) {
        self.is_plain &= confinement.is_none();
        self.settings.confinement = confinement.map(Box::new);
    }
}

impl<M: Machine> Task<'_, M> {
    /// Begins a system call, unless the process is denied it.
    pub fn admit_if_allowed(&mut self) -> Outcome {
        let (x, settings) = (&self.thread.registers.x, &mut self.process.settings);
        let number = u64::from(x[8] as u32);
        let is_exempt = |it: &Confinement| {
            // Linux has no higher numbers, so `admit` answers those with `ENOSYS`.
            let is_beyond_policy = UNDENIABLE.contains(&number) || !contains(&EVERY_CALL, number);
            is_beyond_policy || it.is_starting && is_start_up(number, x[3])
        };
        let instead = match settings.confinement.as_deref_mut().filter(|it| !is_exempt(it)) {
            Some(it) if contains(&it.unreported, number) => {
                it.unreported[number as usize / 8] ^= 1 << (number % 8);
                Instead::Fail(Error::at(Status::FirstUse, number))
            }
            Some(it) if !contains(&it.allowed, number) => {
                // `brk` has no errors, and the C library would take one for a high address.
                Instead::Answer(if number == BRK { settings.heap.end } else { EPERM })
            }
            _ => return self.admit(),
        };
        // Like `exit`, a reported call is made again: the kernel cannot fail it.
        self.hold_back(EXIT, instead)
    }
}

impl<M> Guardian<M> {
    /// From now on, only these signers' images start. An empty list admits every signer.
    pub fn admit_only(&mut self, signers: &'static [ListedSigner]) {
        self.signers = signers;
    }
}
