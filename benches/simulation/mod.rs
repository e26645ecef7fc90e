//! A simulated busy cluster whose causes are known: 2,000 nodes, 1.5 jobs a second, seeded, at any size.

pub mod formats;
pub mod grade;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fastrand::Rng;

pub const NODES: u32 = 2000;
pub const START: i64 = 1_767_225_600;
const JOBS_PER_SECOND: f64 = 1.5;
const SECONDS_BETWEEN_FAILURES: f64 = 3300.0;
const REQUEUE_DELAY: i64 = 121;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumIter, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Shape {
    Usual,
    WideJobs,
    MostlyArrays,
    UniqueNames,
    Shuffled,
    ManyRestarts,
}

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub seed: u64,
    pub attempts: u64,
    pub shape: Shape,
    /// The first so many nodes fail far more often than the rest.
    pub bad_nodes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Node(u32),
    Preempted,
    Requeued,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attempt {
    pub submit: i64,
    pub raw_id: u64,
    /// The array's id and the task's index.
    pub task: Option<(u64, u32)>,
    pub eligible: i64,
    pub start: i64,
    pub end: i64,
    pub first_node: u32,
    pub width: u32,
    pub user: u32,
    pub name: u64,
    pub cpus: u32,
    pub restarts: u32,
    pub state: &'static str,
    pub cause: Option<Cause>,
    pub is_last: bool,
    length: i64,
    may_requeue: bool,
}

impl Attempt {
    pub fn id(&self) -> String {
        self.task.map_or(self.raw_id.to_string(), |(array, task)| format!("{array}_{task}"))
    }
}

/// Yields attempts in order of Submit, as sacct prints them.
pub struct Cluster {
    plan: Plan,
    rng: Rng,
    clock: f64,
    next_id: u64,
    yielded: u64,
    /// For each node, when its jobs are ended and how.
    events: Vec<Vec<(i64, Cause)>>,
    queue: BinaryHeap<Reverse<Attempt>>,
}

impl Cluster {
    pub fn new(plan: Plan) -> Cluster {
        let mut rng = Rng::with_seed(plan.seed);
        let horizon = plan.attempts as f64 / JOBS_PER_SECOND;
        let failures =
            (horizon / SECONDS_BETWEEN_FAILURES * if plan.shape == Shape::ManyRestarts { 25.0 } else { 1.0 }) as usize;
        let mut events = vec![Vec::new(); NODES as usize];
        let mut add = |rng: &mut Rng, first: u32, count: u32, is_failure: bool| {
            let at = START + rng.i64(0..=horizon as i64);
            (first..(first + count).min(NODES)).for_each(|node| {
                events[node as usize].push((at, if is_failure { Cause::Node(node) } else { Cause::Requeued }))
            });
        };
        for _ in 0..failures {
            // One failure in fifty takes a whole chassis.
            let (node, count) = (rng.u32(..NODES), if rng.u32(..50) == 0 { 8 } else { 1 });
            add(&mut rng, node, count, true);
        }
        for _ in 0..failures / 4 {
            let node = rng.u32(..NODES);
            add(&mut rng, node, 1, false);
        }
        (0..plan.bad_nodes * 8).for_each(|index| add(&mut rng, index / 8, 1, true));
        events.iter_mut().for_each(|own| own.sort());
        Cluster { plan, rng, clock: START as f64, next_id: 1_000_000, yielded: 0, events, queue: BinaryHeap::new() }
    }

    /// Places a queued attempt on nodes, and finds out how it ends.
    fn run(&mut self, mut attempt: Attempt) {
        attempt.start = attempt.eligible + self.rng.i64(1..600);
        attempt.first_node = self.rng.u32(..=NODES - attempt.width);
        let due = attempt.start + attempt.length;
        let on_its_nodes = (attempt.first_node..attempt.first_node + attempt.width).filter_map(|node| {
            let own = &self.events[node as usize];
            own.get(own.partition_point(|(at, _)| *at <= attempt.start)).copied()
        });
        let preemption =
            (self.rng.u32(..4000) == 0).then(|| (attempt.start + self.rng.i64(1..=attempt.length), Cause::Preempted));
        let ending = on_its_nodes
            .chain(preemption)
            .filter(|(at, cause)| *at < due && (attempt.may_requeue || *cause != Cause::Requeued))
            .min();
        (attempt.end, attempt.cause) = (ending.map_or(due, |(at, _)| at), ending.map(|(_, cause)| cause));
        attempt.is_last = ending.is_none() || !attempt.may_requeue;
        attempt.state = match (attempt.cause, self.rng.u32(..100)) {
            (Some(Cause::Node(_)), _) => "NODE_FAIL",
            (Some(Cause::Preempted), _) => "PREEMPTED",
            (Some(Cause::Requeued), _) => "REQUEUED",
            (None, 0..8) => "FAILED",
            (None, 8..12) => "CANCELLED by 5120",
            (None, 12..15) => "TIMEOUT",
            (None, _) => "COMPLETED",
        };
        self.queue.push(Reverse(attempt));
        if !attempt.is_last {
            self.run(Attempt {
                submit: attempt.end,
                eligible: attempt.end + REQUEUE_DELAY,
                restarts: attempt.restarts + 1,
                ..attempt
            });
        }
    }

    fn submit(&mut self) {
        let (rng, shape, submit) = (&mut self.rng, self.plan.shape, self.clock as i64);
        let is_array = rng.u32(..1000) < if shape == Shape::MostlyArrays { 300 } else { 8 };
        let tasks = if is_array { rng.u32(2..100) } else { 1 };
        let width = match rng.u32(..100) {
            0..30 if shape == Shape::WideJobs => rng.u32(8..=128),
            0..8 => rng.u32(2..=8),
            _ => 1,
        };
        // --begin, at times exactly as long as the requeue delay, and dependencies.
        let wait = match rng.u32(..100) {
            0 => 120,
            1..4 => rng.i64(60..7200),
            4..8 => rng.i64(5..40_000),
            _ => 0,
        };
        let (user, cpus, may_requeue) = ((rng.f64().powi(3) * 800.0) as u32, 1 << rng.u32(..6), rng.u32(..100) >= 13);
        let (array, name) = (self.next_id, u64::from(user) * 8 + rng.u64(..8));
        for task in 0..tasks {
            // The last task keeps the array's id.
            let raw_id = array + u64::from((task + 1) % tasks);
            let longest: f64 = if self.rng.u32(..200) == 0 { 345_600.0 } else { 36_000.0 };
            let length = (30.0 * (longest / 30.0).powf(self.rng.f64())) as i64;
            let name = if shape == Shape::UniqueNames { self.rng.u64(1 << 40..) } else { name };
            let (task, cpus) = (is_array.then_some((array, task)), cpus * width);
            let queued = Attempt {
                submit,
                raw_id,
                task,
                eligible: submit + wait,
                start: 0,
                end: 0,
                first_node: 0,
                width,
                user,
                name,
                cpus,
                restarts: 0,
                state: "",
                cause: None,
                is_last: true,
                length,
                may_requeue,
            };
            self.run(queued);
        }
        self.next_id += u64::from(tasks);
        let tasks_per_submission = if shape == Shape::MostlyArrays { 15.9 } else { 1.4 };
        self.clock -= (1.0 - self.rng.f64()).ln() * tasks_per_submission / JOBS_PER_SECOND;
    }
}

impl Iterator for Cluster {
    type Item = Attempt;

    /// Once the plan's size is reached nothing new is submitted, but every chain is seen to its end.
    fn next(&mut self) -> Option<Attempt> {
        while self.yielded < self.plan.attempts
            && self.queue.peek().is_none_or(|first| first.0.submit >= self.clock as i64)
        {
            self.submit();
        }
        self.yielded += 1;
        self.queue.pop().map(|first| first.0)
    }
}
