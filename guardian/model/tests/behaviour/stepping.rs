// SPDX-License-Identifier: BSD-3-Clause
//! The limit on interrupts.

use crate::*;
use blindfold_core::Reg;
use blindfold_model::image::{BLURRED, Image};
use std::sync::LazyLock;

/// Ticks of the counter in a second.
const SECOND: u64 = 1_000_000;

static LIMITED: LazyLock<Image> =
    LazyLock::new(|| Image::with_policy(4, |it| it.max_interrupt_rate.set(100)));

fn having_read(image: &'static Image, pages: &[u64]) -> (System, u64, u64) {
    let (mut system, thread, root) = blur::having_read(image, pages);
    system.board().wire(Reg::CntfrqEl0, SECOND);
    (system, thread, root)
}

fn wait(system: &mut System, ticks: u64) {
    let now = system.board().register(0, Reg::CntpctEl0);
    system.board().wire(Reg::CntpctEl0, now + ticks);
}

/// How many interrupts, of 40, a thread survives if it runs and rests for so long between them.
fn survived(system: &mut System, thread: u64, runs: u64, rests: u64) -> usize {
    let survives = |_: &u32| {
        wait(system, runs);
        system.pause(thread);
        wait(system, rests);
        let resumed = system.run_on(1, thread);
        assert!(matches!(resumed, Ok(()) | Err(Stepped)), "{resumed:?}");
        resumed.is_ok()
    };
    (0..40).take_while(survives).count()
}

#[test]
fn stepping_stops_a_thread_however_slowly_it_is_done() {
    for (image, expected) in [(&LIMITED, 11), (&BLURRED, 40), (&STRANGER, 40)] {
        for rests in [0, 10 * SECOND] {
            let (mut system, thread, _) = having_read(image, &[]);
            assert_eq!(survived(&mut system, thread, 1, rests), expected);
        }
    }
}

#[test]
fn the_rate_itself_is_allowed_and_twice_that_is_not() {
    for (runs, expected) in [(SECOND / 100, 40), (SECOND / 200, 21)] {
        let (mut system, thread, _) = having_read(&LIMITED, &[]);
        assert_eq!(survived(&mut system, thread, runs, 0), expected);
    }
}

#[test]
fn a_long_run_earns_no_more_than_one_burst() {
    let (mut system, thread, _) = having_read(&LIMITED, &[]);
    wait(&mut system, 1000 * SECOND);
    assert_eq!(survived(&mut system, thread, 0, 0), 11);
}

#[test]
fn calls_and_faults_are_not_interrupts() {
    let (mut system, thread, _) = having_read(&LIMITED, &[0, 1, 2, 3, 4, 5]);
    (0..20).for_each(|_| assert_eq!(system.syscall(thread, GETPID, &[]), Ok(1)));
    assert_eq!(survived(&mut system, thread, 0, 0), 11);
}

#[test]
fn system_errors_are_interrupts() {
    let (mut system, thread, _) = having_read(&LIMITED, &[]);
    for _ in 0..11 {
        system.raise_system_error(1, 0);
        system.run_on(1, thread).unwrap();
    }
    assert_eq!(survived(&mut system, thread, 0, 0), 0);
}

#[test]
fn a_fault_earns_time_only_if_the_thread_got_somewhere() {
    for (computes, expected) in [(true, 11), (false, 0)] {
        let (mut system, thread, _) = having_read(&LIMITED, &[]);
        system.compute(1, 1);
        (0..11).for_each(|_| system.run_on(1, thread).unwrap());
        if computes {
            system.compute(1, 2);
        }
        wait(&mut system, SECOND);
        assert!(system.access(1, ARENA, Access::Read, 0).is_err());
        system.run_on(1, thread).unwrap();
        assert_eq!(survived(&mut system, thread, 0, 0), expected);
    }
}

#[test]
fn a_fault_that_the_guardian_serves_earns_nothing_for_the_next() {
    let (mut system, thread, root) = having_read(&LIMITED, &[]);
    (0..11).for_each(|_| system.run_on(1, thread).unwrap());
    let frame = system.allocate().unwrap();
    system.map(root, ARENA, frame | USER_PAGE | READ_ONLY).unwrap();
    system.compute(1, 1);
    assert_eq!(system.access(1, ARENA, Access::Read, 0), Ok(0));
    wait(&mut system, SECOND);
    assert!(system.access(1, ARENA + PAGE, Access::Read, 0).is_err());
    system.run_on(1, thread).unwrap();
    assert_eq!(survived(&mut system, thread, 0, 0), 0);
}

#[test]
fn waiting_for_the_guardians_locks_earns_nothing() {
    let (mut system, thread, _) = having_read(&LIMITED, &[]);
    system.board().lock_delay = SECOND;
    assert_eq!(survived(&mut system, thread, 0, 0), 11);
}

#[test]
fn a_loop_of_equal_system_calls_earns_its_time() {
    let (mut system, thread, _) = having_read(&LIMITED, &[]);
    assert_eq!(system.svc(1, RSEQ, &[]), Ok(ENOSYS));
    (0..11).for_each(|_| system.run_on(1, thread).unwrap());
    let call = system.context(1).pc - 4;
    system.board().wire(Reg::ElrEl3, call);
    wait(&mut system, SECOND);
    assert_eq!(system.svc(1, RSEQ, &[]), Ok(ENOSYS));
    assert_eq!(survived(&mut system, thread, 0, 0), 11);
}
