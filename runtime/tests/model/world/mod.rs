// SPDX-License-Identifier: BSD-3-Clause
//! One instance, the kernel under it, and the programs in it, which judge all that they are told.
//!
//! Each thread is a coroutine, and loses its turn wherever the runtime lets go of its lock.

/// Ends the run unless a promise has been kept.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition && !$crate::world::world().rules.is_wild {
            $crate::world::end($crate::world::End::Broken(format!($($message)*)));
        }
    };
}

#[allow(dead_code, reason = "the Guardian's model uses the rest")]
#[path = "../../../../guardian/model/src/driver/dice.rs"]
mod dice;
mod image;
mod linux;
mod machine;
mod memory;
mod numbers;
mod program;
mod truth;

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;
use std::rc::Rc;

use blindfold_abi::call::Handle;
use blindfold_abi::syscall::Syscall;
use blindfold_runtime::machine::host::Guard;
use corosensei::{Coroutine, Yielder};
pub use dice::Dice;

/// How many things the programs of one run do.
const STEPS: u32 = 300;

#[derive(Clone, Copy)]
pub struct Rules {
    /// How many of the kernel's answers in a hundred are lies.
    pub hostility: u64,
    /// The kernel lies about this call alone, and often.
    pub target: Option<Syscall>,
    /// The programs also make any call with any arguments, so only a panic is a fault.
    pub is_wild: bool,
    pub without: Option<Guard>,
    /// Each call is printed.
    pub traces: bool,
}

impl Rules {
    pub const HONEST: Self =
        Self { hostility: 0, target: None, is_wild: false, without: None, traces: false };
}

type Thread = (Handle, Coroutine<(), (), ()>);

struct World {
    rules: Rules,
    dice: RefCell<Dice>,
    memory: RefCell<memory::Memory>,
    linux: RefCell<linux::Linux>,
    truth: RefCell<truth::Truth>,
    /// The thread whose turn it is, and how it gives that up.
    current: Cell<Handle>,
    yielder: Cell<*const Yielder<(), ()>>,
    newcomers: RefCell<Vec<Thread>>,
    steps: Cell<u32>,
    is_over: Cell<bool>,
    /// The kinds of thing that have happened.
    events: RefCell<BTreeSet<&'static str>>,
}

thread_local! {
    static WORLD: RefCell<Option<Rc<World>>> = const { RefCell::new(None) };
}

fn world() -> Rc<World> {
    WORLD.with_borrow(Clone::clone).expect("a run has begun")
}

/// Why a run ends early.
enum End {
    Stopped,
    Broken(String),
}

fn end(why: End) -> ! {
    world().is_over.set(true);
    resume_unwind(Box::new(why))
}

fn note(event: &'static str) {
    world().events.borrow_mut().insert(event);
}

fn roll<T>(choose: impl FnOnce(&mut RefMut<Dice>) -> T) -> T {
    choose(&mut world().dice.borrow_mut())
}

fn below(end: u64) -> u64 {
    roll(|dice| dice.below(end))
}

fn one_in(count: u64) -> bool {
    below(count) == 0
}

fn pick<T: Copy>(choices: &[T]) -> T {
    roll(|dice| dice.pick(choices))
}

fn among<T>(choices: impl IntoIterator<Item = T>) -> Option<T> {
    let choices: Vec<T> = choices.into_iter().collect();
    roll(|dice| dice.among(choices.into_iter()))
}

fn current() -> Handle {
    world().current.get()
}

fn spawn(thread: Handle, body: impl FnOnce() + 'static) {
    let coroutine = Coroutine::new(|yielder, ()| {
        world().yielder.set(yielder);
        body();
    });
    world().newcomers.borrow_mut().push((thread, coroutine));
}

/// Lets each other thread have a turn. A dead one never gets another.
fn give_way() {
    let yielder = world().yielder.get();
    // SAFETY: it is that of the running coroutine, which outlives this call.
    unsafe { &*yielder }.suspend(());
    world().yielder.set(yielder);
}

fn schedule(threads: &mut Vec<Thread>) {
    let world = world();
    program::begin();
    while world.steps.get() < STEPS {
        threads.append(&mut world.newcomers.borrow_mut());
        for (thread, coroutine) in threads.iter_mut() {
            if linux::is_alive(*thread) {
                world.current.set(*thread);
                coroutine.resume(());
            }
        }
        if !linux::meddle() {
            break;
        }
    }
}

/// Plays one run. Returns the kinds of thing that happened, or else the promise that was broken.
pub fn play(dice: Dice, rules: Rules) -> Result<BTreeSet<&'static str>, String> {
    let world = Rc::new(World {
        rules,
        dice: dice.into(),
        memory: RefCell::default(),
        linux: RefCell::default(),
        truth: RefCell::default(),
        current: Cell::new(0),
        yielder: Cell::new(ptr::null()),
        newcomers: RefCell::default(),
        steps: Cell::new(0),
        is_over: Cell::new(false),
        events: RefCell::default(),
    });
    WORLD.set(Some(world.clone()));
    let ending = machine::with_instance(|| {
        let mut threads = Vec::new();
        let ending = catch_unwind(AssertUnwindSafe(|| schedule(&mut threads)));
        world.is_over.set(true);
        ending
    });
    world.newcomers.take();
    match ending.map_err(|payload| payload.downcast().map(|why| *why)) {
        Ok(()) | Err(Ok(End::Stopped)) => Ok(world.events.take()),
        Err(Ok(End::Broken(promise))) => Err(promise),
        Err(Err(_)) => Err("there was a panic".into()),
    }
}
