// SPDX-License-Identifier: BSD-3-Clause
//! The values that come with signals, which a handler may take for pointers.

use crate::handlers::handle;
use crate::*;
use zerocopy::IntoBytes;

const SI_USER: i32 = 0;
const SI_QUEUE: i32 = -1;
const SI_TIMER: i32 = -2;
const SI_MESGQ: i32 = -3;
const SEGV_MAPERR: i32 = 1;

/// A process that handles three signals, and whose timer 1 sends `C` with `SIGUSR1`.
fn with_timer() -> (System, u64) {
    let (mut system, thread) = stranger();
    [SIGUSR1, SIGUSR2, SIGSEGV].into_iter().for_each(|it| handle(&mut system, thread, it, 0, 0));
    system.store(thread, A, &[C, SIGUSR1]).unwrap();
    system.begin(thread, TIMER_CREATE, &[0, A, B]);
    put(&mut system, thread, B, 4, 1).unwrap();
    system.finish(thread, 0).unwrap();
    (system, thread)
}

fn info(signal: u64, code: i32, address: u64, value: u64) -> [u64; 4] {
    [signal, u64::from(code as u32), address, value]
}

/// The address and the value that a handler gets.
fn received(system: &mut System, thread: u64, info: [u64; 4]) -> Result<[u64; 2]> {
    system.pause(thread);
    let buffer = system.frame_with(info.as_bytes())?;
    system.insist(system.root(thread), Call::ProcSignal, &[thread, 0, 0, linear(buffer)])?;
    let core = system.run(thread)?;
    let frame = system.context(core).sp;
    let found = words(system, thread, frame + FRAME_SI_ADDR);
    system.return_from_handler(thread).map(|_| found)
}

#[test]
fn a_signal_that_a_timer_uses_has_a_value_that_the_process_gave_or_no_address() {
    let (mut system, thread) = with_timer();
    for (signal, code, value, expected) in [
        (SIGUSR1, SI_TIMER, C, C),
        (SIGUSR1, SI_TIMER, D, 0),
        (SIGUSR1, SI_QUEUE, D, 0),
        (SIGUSR1, SI_USER, D, 0),
        (SIGUSR1, SI_TIMER, 0xffff, 0xffff),
        (SIGUSR1, SI_TIMER, 0x1_0000, 0),
        (SIGUSR2, SI_TIMER, C, 0),
        (SIGUSR2, SI_MESGQ, D, 0),
        (SIGUSR2, SI_QUEUE, D, D),
    ] {
        let found = received(&mut system, thread, info(signal, code, A, value));
        assert_eq!(found, Ok([A, expected]), "{signal}, {code}: {value:#x}");
    }
}

#[test]
fn a_value_may_come_from_a_timer_just_deleted_or_from_the_process_itself() {
    let (mut system, thread) = with_timer();
    told(&mut system, thread, TIMER_DELETE, &[1], 0).unwrap();
    system.store(thread, A, &info(SIGUSR1, SI_QUEUE, 0, D)).unwrap();
    told(&mut system, thread, RT_TGSIGQUEUEINFO, &[1, 1, SIGUSR1, A], 0).unwrap();
    for (value, expected) in [(C, C), (D, D), (B, 0)] {
        let found = received(&mut system, thread, info(SIGUSR1, SI_QUEUE, 0, value));
        assert_eq!(found, Ok([0, expected]));
    }
}

#[test]
fn a_timer_that_was_not_made_vouches_for_no_value() {
    let (mut system, thread) = with_timer();
    system.store(thread, A, &[D, SIGUSR1]).unwrap();
    told(&mut system, thread, TIMER_CREATE, &[0, A, B], EINVAL).unwrap();
    assert_eq!(received(&mut system, thread, info(SIGUSR1, SI_TIMER, 0, D)), Ok([0, 0]));
}

#[test]
fn a_fault_that_the_process_raises_again_keeps_its_address_once() {
    let (mut system, thread) = with_timer();
    let fault = info(SIGSEGV, SEGV_MAPERR, D, 0);
    assert_eq!(received(&mut system, thread, fault), Err(NoFault));
    system.store(thread, A, &fault).unwrap();
    told(&mut system, thread, RT_TGSIGQUEUEINFO, &[1, 1, SIGSEGV, A], 0).unwrap();
    assert_eq!(received(&mut system, thread, info(SIGSEGV, SEGV_MAPERR, C, 0)), Err(NoFault));
    assert_eq!([(); 2].map(|()| received(&mut system, thread, fault)), [Ok([D, 0]), Err(NoFault)]);
}

#[test]
fn a_record_from_a_signalfd_is_written_whole_and_has_its_value_vetted() {
    /// The index of `ssi_ptr`, among the words of a `struct signalfd_siginfo`.
    const POINTER: usize = 6;
    for (descriptor, value, expected) in [(5, C, C), (5, D, 0), (6, D, 0), (7, D, D)] {
        let (mut system, thread) = with_timer();
        told(&mut system, thread, SIGNALFD4, &[u64::MAX, A, 8], 5).unwrap();
        told(&mut system, thread, DUP, &[5], 6).unwrap();
        system.begin(thread, READ, &[descriptor, B, 128]);
        let field = B + 8 * POINTER as u64;
        assert_eq!(put(&mut system, thread, field, 8, value).is_ok(), descriptor == 7);
        let mut record = [0; 16];
        (record[0], record[POINTER]) = (SIGUSR1, value);
        assert_eq!(system.copy_to_user(thread, B, record.as_bytes()), Ok(128));
        assert_eq!(system.finish(thread, 128), Ok(128));
        assert_eq!(system.load(thread, field), Ok(expected), "{descriptor}: {value:#x}");
    }
}
