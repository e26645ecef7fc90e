//! Work spread over the cores, with the input and output left to the calling thread and kept in order.

use std::sync::{Mutex, mpsc};
use std::{collections::VecDeque, thread};

/// More gain nothing once the calling thread is busy, and login nodes are shared.
const MAX_WORKERS: usize = 4;
/// Enough to keep the workers busy while the calling thread waits for the disk.
pub const IN_FLIGHT: usize = 12;

/// Calls `work` on each item that `next` yields, and `take` on the results in the same order.
/// The number in flight bounds memory. A single item starts no thread.
pub fn pipeline<C, T: Send, R: Send, E>(
    most_in_flight: usize,
    context: &mut C,
    mut next: impl FnMut(&mut C) -> Result<Option<T>, E>,
    work: impl Fn(T) -> R + Sync,
    mut take: impl FnMut(&mut C, R) -> Result<(), E>,
) -> Result<(), E> {
    let Some(first) = next(context)? else { return Ok(()) };
    let second = match next(context) {
        Ok(Some(second)) => second,
        last => return take(context, work(first)).and(last.map(drop)),
    };
    let workers = thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKERS);
    let (orders, inbox) = mpsc::channel::<(T, mpsc::Sender<R>)>();
    let inbox = Mutex::new(inbox);
    thread::scope(|scope| {
        let orders = orders;
        for _ in 0..workers {
            scope.spawn(|| {
                while let Some((item, reply)) = inbox.lock().ok().and_then(|inbox| inbox.recv().ok()) {
                    let _ = reply.send(work(item));
                }
            });
        }
        let order = |item| {
            let (reply, result) = mpsc::channel();
            let _ = orders.send((item, reply));
            result
        };
        let mut in_flight = VecDeque::from([order(first), order(second)]);
        // What was read before a failure is still handed over.
        let mut finished = None;
        loop {
            while finished.is_none() && in_flight.len() < most_in_flight {
                match next(context) {
                    Ok(Some(item)) => in_flight.push_back(order(item)),
                    last => finished = Some(last.map(drop)),
                }
            }
            // No result means that a worker panicked, which the scope passes on.
            let Some(Ok(result)) = in_flight.pop_front().map(|result| result.recv()) else { break };
            take(context, result)?;
        }
        finished.unwrap_or(Ok(()))
    })
}
