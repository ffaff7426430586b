// SPDX-License-Identifier: BSD-3-Clause
//! Random races: two or three cores take actions at once, on a machine that a random run has left.

use super::{Dice, Driver, LOW_MEMORY};
use crate::kernel::{ARENA, SCRATCH, STACK, VMALLOC, linear};
use crate::linux::{CLONE, CLONE_SIGHAND, CLONE_VM};
use crate::race::Racer;
use crate::{PAGE, Result, Statistics};

/// How many races there are on one machine.
const RACES: usize = 24;
/// The most actions before each race, and for each core in it.
const ACTIONS: u64 = 6;

/// Runs one seed's races. Only a scene of [`explore`](crate::race::explore) may call it.
pub fn race(seed: u64, trace: bool) -> Statistics {
    let mut dice = Dice::new(seed);
    let mut system = super::machine(&mut dice, trace);
    let mut driver = Driver::new(&mut system, dice);
    driver.set_stage().and_then(|()| driver.add_relatives()).expect("the kernel is honest so far");
    for _ in 0..RACES {
        if driver.system.free_frames() < 2 * LOW_MEMORY {
            break;
        }
        (0..driver.dice.below(ACTIONS)).for_each(|_| driver.act());
        driver.race();
    }
    driver.finish()
}

impl Driver<'_> {
    /// Gives the first process a second thread, and perhaps a child.
    fn add_relatives(&mut self) -> Result {
        let thread = self.thread()?;
        self.stacks += 1;
        let stack = STACK - super::programs::THREAD_STACK;
        self.system.syscall(thread, CLONE, &[CLONE_VM | CLONE_SIGHAND, stack, 0, 0, 0])?;
        if self.dice.one_in(2) {
            self.system.syscall(thread, CLONE, &[0; 5])?;
        }
        Ok(())
    }

    fn race(&mut self) {
        // Choices that are spread over all of memory would seldom meet.
        let page = self.dice.pick(&[SCRATCH, ARENA, ARENA + PAGE, ARENA + 8 * PAGE]);
        let frame = self.frame();
        [page, linear(frame), VMALLOC].into_iter().for_each(|it| self.system.speculate(it));
        let mut threads: Vec<u64> = self.system.kernel.tasks.keys().copied().collect();
        let mut racer = || -> Racer<()> {
            let position = self.dice.below(threads.len() as u64) as usize;
            let thread = (!threads.is_empty()).then(|| threads.swap_remove(position));
            let (dice, hostility) = (Dice::new(self.dice.any()), self.hostility);
            Box::new(move |system| {
                let focus = Some(super::Focus { page, frame });
                Driver { hostility, focus, ..Driver::new(system, dice) }.take_part(thread);
            })
        };
        let [first, second, third] = [racer(), racer(), racer()];
        if self.dice.one_in(2) {
            self.system.race([first, second]);
        } else {
            self.system.race([first, second, third]);
        }
    }

    /// An honest kernel runs each thread on one core at a time. A hostile one does anything.
    fn take_part(&mut self, thread: Option<u64>) {
        for _ in 0..=self.dice.below(ACTIONS) {
            if self.dice.below(100) < 2 * self.hostility {
                _ = self.attack();
            } else if self.dice.below(100) < self.hostility {
                self.act();
            } else {
                let result = match thread.filter(|_| !self.dice.one_in(3)) {
                    Some(thread) => self.system.run(thread).map(|core| self.execute(core, thread)),
                    None => self.root().and_then(|root| self.manage_alone(root)),
                };
                self.judge(result);
            }
        }
    }

    fn manage_alone(&mut self, root: u64) -> Result {
        self.system.lock_space(root);
        let result = self.manage_memory(root);
        self.system.unlock_space(root);
        result
    }
}
