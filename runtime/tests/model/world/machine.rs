// SPDX-License-Identifier: BSD-3-Clause
//! What the runtime stands on: the model's memory and its kernel, and a Guardian that tells the truth.

use std::cell::Cell;

use blindfold_abi::call::Handle;
use blindfold_abi::syscall::Syscall;
use blindfold_runtime::machine::host::{self, Guard, Image, Instance, MACHINE, Machine};
use blindfold_runtime::machine::{BLANK_SIZE, Birth};

use super::numbers::{Arguments, encode};
use super::{End, below, end, give_way, image, linux, memory, note, program, roll, world};

struct Model;

thread_local! {
    static INSTANCE: Cell<Option<&'static Instance>> = const { Cell::new(None) };
    static BLANK: Cell<u64> = const { Cell::new(0) };
}

/// Gives the runtime a new instance, for as long as something takes.
pub fn with_instance<T>(act: impl FnOnce() -> T) -> T {
    MACHINE.set(Some(&Model));
    BLANK.set(memory::map(BLANK_SIZE as u64, None, 0).unwrap());
    let instance = Box::into_raw(Box::<Instance>::default());
    // SAFETY: it is freed only below, once no thread is left and `INSTANCE` has let go of it.
    INSTANCE.set(Some(unsafe { &*instance }));
    let result = act();
    host::empty_instance();
    INSTANCE.set(None);
    // SAFETY: see above.
    drop(unsafe { Box::from_raw(instance) });
    result
}

fn dawdle() {
    (0..below(3)).for_each(|_| give_way());
}

impl Machine for Model {
    fn instance(&self) -> &'static Instance {
        INSTANCE.get().expect("a run is under way")
    }

    fn image(&self) -> &'static Image {
        &image::IMAGE
    }

    fn system_call(&self, call: Syscall, arguments: Arguments) -> u64 {
        if world().is_over.get() { 0 } else { encode(linux::serve(call, arguments, false)) }
    }

    fn system_call_unlocked(&self, call: Syscall, arguments: Arguments) -> u64 {
        dawdle();
        let result = linux::serve(call, arguments, true);
        dawdle();
        encode(result)
    }

    fn clone(&self, flags: u64, [pidfd, ..]: [u64; 3], birth: Birth) -> u64 {
        encode(linux::clone(flags, pidfd).map(|(thread, id)| {
            program::bear(thread, birth.task, flags, id);
            id
        }))
    }

    fn exit(&self, call: Syscall, status: u64) -> ! {
        linux::exit(call == Syscall::exit_group, status)
    }

    fn stop(&self, reason: &[u8]) -> ! {
        let reason = reason.escape_ascii();
        ensure!(world().rules.hostility != 0, "it stopped under an honest kernel: {reason}");
        note("a stop");
        end(End::Stopped)
    }

    fn is_alive(&self, thread: Handle) -> bool {
        linux::is_alive(thread)
    }

    fn copy(&self, to: u64, from: u64, length: usize) -> bool {
        memory::copy(to, from, length as u64)
    }

    fn blank(&self) -> u64 {
        BLANK.get()
    }

    fn is_on(&self, guard: Guard) -> bool {
        world().rules.without != Some(guard)
    }

    fn clock(&self, _: i32) -> [u64; 2] {
        let is_false = world().rules.is_wild && world().rules.hostility != 0;
        [if is_false { roll(|dice| dice.extreme()) } else { world().steps.get().into() }, 0]
    }

    fn new_stack(&self) -> Result<u64, host::Errno> {
        Ok(1)
    }
}
