// SPDX-License-Identifier: BSD-3-Clause
//! Several cores in the Guardian at once, in the orders that `shuttle` picks.
//!
//! Each racer is a coroutine with a [`System`] of its own, and all of those are one machine. A racer
//! keeps its turn until it is in the Guardian, or calls [`System::dawdle`].

use crate::kernel::RACE_BUFFERS;
use crate::{PAGE, System};
use shuttle::scheduler::{PctScheduler, RandomScheduler, Schedule, Scheduler, Task, TaskId};
use shuttle::{Config, FailurePersistence, MaxSteps, Runner};
use std::collections::BTreeSet;
use std::time::Duration;

/// The most that can race. It leaves a core outside the Guardian, to speculate.
pub const MAX_RACERS: usize = crate::CORES - 1;

/// What one of them does.
pub type Racer<T> = Box<dyn FnOnce(&mut System) -> T>;

/// Why a core lets others go on.
#[derive(Clone, Copy)]
pub(crate) enum Turn {
    /// It could go on itself.
    Working,
    /// It needs one of them to.
    Waiting,
}

impl Turn {
    pub fn offer(self) {
        match self {
            Self::Working => shuttle::thread::sleep(Duration::ZERO),
            Self::Waiting => shuttle::thread::yield_now(),
        }
    }
}

/// Stops the first racer at its first turn, and lets the others finish. Then the same for the last
/// racer, then for the second turn of each, and so on.
struct Sweep {
    schedules: usize,
    begun: usize,
    turns: usize,
}

impl Scheduler for Sweep {
    fn new_execution(&mut self) -> Option<Schedule> {
        self.begun += 1;
        (self.begun <= self.schedules).then(|| Schedule::new(0))
    }

    fn next_task(&mut self, ready: &[&Task], last: Option<TaskId>, waits: bool) -> Option<TaskId> {
        let (scene, ready) = (TaskId::from(0), ready.iter().map(|task| task.id()));
        let first = ready.clone().min();
        let Some(last) = last.filter(|&it| it != scene && first != Some(scene)) else {
            self.turns = 0;
            return if first == Some(scene) || self.begun % 2 == 1 { first } else { ready.max() };
        };
        self.turns += 1;
        let gives_way = waits || self.turns == self.begun.div_ceil(2);
        ready.filter(|&it| it > last || it == last && !gives_way).min().or(first)
    }

    fn next_u64(&mut self) -> u64 {
        unreachable!("no scene asks shuttle for a number")
    }
}

/// A number from the environment, or else 0.
fn setting(name: &str) -> u64 {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} must be a number"));
    std::env::var(name).map_or(0, parse)
}

/// Plays a scene, which calls [`System::race`], under about this many schedules. Returns the
/// different values that it had, in order.
///
/// `RACE_EFFORT` in the environment multiplies their number, and `RACE_SEED` picks others.
pub fn explore<T: Ord + Send + 'static>(
    schedules: usize,
    scene: impl Fn() -> T + Clone + Send + Sync + 'static,
) -> Vec<T> {
    let (sender, values) = std::sync::mpsc::channel();
    let scene = move || sender.send(scene()).expect("the receiver lives");
    let mut config = Config::new();
    config.stack_size = 1 << 20;
    config.failure_persistence = FailurePersistence::None;
    // Beyond this, the cores count as waiting for one another (I8).
    config.max_steps = MaxSteps::FailAfter(1_000_000);
    let (seed, effort) = (setting("RACE_SEED"), setting("RACE_EFFORT").max(1) as usize);
    let share = (schedules * effort).div_ceil(6);
    Runner::new(Sweep { schedules: 2 * share, begun: 0, turns: 0 }, config.clone())
        .run(scene.clone());
    // The next keeps the cores in step. The rest stop a core, at a few random points, for a long time.
    Runner::new(RandomScheduler::new_from_seed(seed, share), config.clone()).run(scene.clone());
    Runner::new(PctScheduler::new_from_seed(seed, 2, 2 * share), config.clone()).run(scene.clone());
    Runner::new(PctScheduler::new_from_seed(seed, 4, share), config).run(scene);
    values.try_iter().collect::<BTreeSet<T>>().into_iter().collect()
}

impl System {
    /// Runs these at once, and gives what each returned. Only a scene of [`explore`] may call it.
    pub fn race<T: 'static, const N: usize>(&mut self, racers: [Racer<T>; N]) -> [T; N] {
        const { assert!(N <= MAX_RACERS) };
        self.set_racing(true);
        self.exchange();
        let mut numbers = 0..;
        let tasks = racers.map(|racer| {
            let number = numbers.next().expect("it has no end");
            let mut own = self.sibling();
            own.kernel_core = (self.kernel_core + number) % crate::CORES;
            own.buffer = RACE_BUFFERS + number as u64 * PAGE;
            shuttle::future::spawn_local(async move {
                own.exchange();
                let result = racer(&mut own);
                own.exchange();
                (result, own.statistics)
            })
        });
        let results = tasks.map(|task| {
            let (result, statistics) = shuttle::future::block_on(task).expect("none is cancelled");
            self.statistics.add(&statistics);
            result
        });
        self.exchange();
        self.set_racing(false);
        self.check();
        results
    }

    fn set_racing(&mut self, is_racing: bool) {
        self.bus().is_racing.set(is_racing);
        self.oracle.is_racing = is_racing;
    }

    /// Lets other racers go on between two things that this one does outside the Guardian.
    pub fn dawdle(&mut self) {
        self.stand_aside(Turn::Working);
    }

    pub(crate) fn stand_aside(&mut self, turn: Turn) {
        if self.oracle.is_racing {
            self.exchange();
            turn.offer();
            self.exchange();
        }
    }

    /// Lets other racers go on until a condition ends.
    pub fn wait_while(&mut self, condition: impl Fn(&mut Self) -> bool) {
        while condition(self) {
            assert!(self.oracle.is_racing, "nobody else can end the wait");
            self.stand_aside(Turn::Waiting);
        }
    }
}
