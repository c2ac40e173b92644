//! Threads, cancellation and progress for one call into the library.
//!
//! The calling thread runs tasks together with a private rayon pool. Only it calls the observer,
//! because only Python's main thread receives signals.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, TryRecvError};
use std::sync::{LazyLock, Mutex};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result, ensure};

/// A callback that receives the completed fraction of the planned work. An error cancels the
/// computation.
pub type Observer = Box<dyn Fn(f64) -> Result<()> + Send + Sync>;

/// The number of rows in one task of a pass over projected data.
pub const ROW_CHUNK: usize = 8192;

const OBSERVER_INTERVAL: Duration = Duration::from_millis(40);
/// The minimum cost of a parallel loop, in nanoseconds. Below it, waking a thread costs more than
/// it saves.
const MIN_PARALLEL_COST: f64 = 60_000.0;
/// The last tasks usually finish within this time, which is shorter than a thread's wake-up
/// latency.
const SPIN_TIMEOUT: Duration = Duration::from_micros(200);

/// Idle pools, each with the ID of the process that started its threads. A call uses a pool
/// exclusively, so that concurrent calls never block each other.
static IDLE_POOLS: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());

thread_local! {
    /// Whether this thread is inside a parallel loop. Nested loops then run serially.
    static IN_PARALLEL_LOOP: Cell<bool> = const { Cell::new(false) };
}

/// The thread pool, cancellation flag and progress counters of one computation.
///
/// Creating and dropping a runtime takes a global lock. Do both while holding the GIL, so that a
/// child process cannot inherit the lock in its locked state through `fork`.
pub struct Runtime {
    pool: Option<ThreadPool>,
    observer: Option<Observer>,
    calling_thread: ThreadId,
    last_observed: Mutex<Instant>,
    cancelled: AtomicBool,
    planned_units: AtomicU64,
    completed_units: AtomicU64,
}

impl Runtime {
    /// A runtime of `thread_count` threads, including the calling thread. `None` means
    /// `RAYON_NUM_THREADS`, else `OMP_NUM_THREADS`, else the number of available cores.
    ///
    /// If the operating system refuses to start the threads, all tasks run on the calling thread,
    /// with the same results.
    pub fn new(thread_count: Option<usize>, observer: Option<Observer>) -> Result<Self> {
        ensure!(thread_count != Some(0), "thread_count must be at least 1; got 0");
        let mut runtime = Self::serial();
        runtime.observer = observer;
        let worker_count = thread_count.unwrap_or_else(get_default_thread_count) - 1;
        if worker_count > 0 {
            runtime.pool = acquire_pool(worker_count);
        }
        Ok(runtime)
    }

    /// A runtime that uses only the calling thread and is never cancelled.
    pub fn serial() -> Self {
        Self {
            pool: None,
            observer: None,
            calling_thread: thread::current().id(),
            last_observed: Mutex::new(Instant::now()),
            cancelled: AtomicBool::new(false),
            planned_units: AtomicU64::new(0),
            completed_units: AtomicU64::new(0),
        }
    }

    /// Adds `units` to the total that progress is measured against.
    pub fn plan_work(&self, units: usize) {
        self.planned_units.fetch_add(units as u64, Relaxed);
    }

    /// Marks `units` of the planned work as completed.
    pub fn advance_progress(&self, units: usize) {
        self.completed_units.fetch_add(units as u64, Relaxed);
    }

    /// Returns an error if the computation is cancelled. It costs about 30 ns; call it at least
    /// every 50 ms.
    pub fn check_cancellation(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        let Some(observer) = &self.observer else { return Ok(()) };
        if thread::current().id() != self.calling_thread {
            return Ok(());
        }
        let mut last = self.last_observed.lock().expect("the mutex is not poisoned");
        if last.elapsed() < OBSERVER_INTERVAL {
            return Ok(());
        }
        *last = Instant::now();
        drop(last);
        let fraction = self.completed_units.load(Relaxed) as f64
            / self.planned_units.load(Relaxed).max(1) as f64;
        observer(fraction.min(1.0)).inspect_err(|_| self.cancelled.store(true, Relaxed))
    }

    /// Returns `task(0), .., task(count - 1)` in order. `cost` estimates one task's duration in
    /// nanoseconds: small loops, and loops nested in a parallel loop, run on the current thread.
    pub fn map<T: Send>(
        &self,
        count: usize,
        cost: f64,
        task: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let run_checked = |index| self.check_cancellation().and_then(|()| task(index));
        match &self.pool {
            Some(pool)
                if count > 1
                    && count as f64 * cost >= MIN_PARALLEL_COST
                    && !IN_PARALLEL_LOOP.get() =>
            {
                self.map_in_parallel(pool, count, run_checked)
            }
            _ => (0..count).map(run_checked).collect(),
        }
    }

    /// [`Runtime::map`] over owned items, such as the chunks of a mutable slice.
    pub fn map_items<I: Send, T: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        cost: f64,
        task: impl Fn(usize, I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
        self.map(slots.len(), cost, |index| {
            let item = slots[index].lock().expect("the mutex is not poisoned").take();
            task(index, item.expect("each task runs once"))
        })
    }

    /// [`Runtime::map`] over consecutive ranges of `chunk_size` rows; `cost` is per row. Sums of
    /// the results are reproducible if `chunk_size` is independent of the thread count.
    pub fn map_ranges<T: Send>(
        &self,
        row_count: usize,
        chunk_size: usize,
        cost: f64,
        task: impl Fn(Range<usize>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.map(row_count.div_ceil(chunk_size), cost * chunk_size.min(row_count) as f64, |index| {
            task(index * chunk_size..row_count.min((index + 1) * chunk_size))
        })
    }

    fn map_in_parallel<T: Send>(
        &self,
        pool: &ThreadPool,
        count: usize,
        task: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let next_index = AtomicUsize::new(0);
        let run_tasks = || {
            let _guard = ParallelLoopGuard::enter();
            let mut results = Vec::new();
            loop {
                let index = next_index.fetch_add(1, Relaxed);
                if index >= count {
                    return results;
                }
                let result = task(index);
                if result.is_err() {
                    next_index.store(count, Relaxed);
                }
                results.push((index, result));
            }
        };
        let mut results = pool.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            for _ in 0..pool.current_num_threads().min(count - 1) {
                let (sender, run_tasks) = (sender.clone(), &run_tasks);
                scope.spawn(move |_| drop(sender.send(run_tasks())));
            }
            drop(sender);
            let mut results = run_tasks();
            let wait_start = Instant::now();
            while wait_start.elapsed() < SPIN_TIMEOUT {
                match receiver.try_recv() {
                    Ok(worker_results) => results.extend(worker_results),
                    Err(TryRecvError::Empty) => std::hint::spin_loop(),
                    Err(TryRecvError::Disconnected) => break,
                }
            }
            loop {
                match receiver.recv_timeout(OBSERVER_INTERVAL) {
                    Ok(worker_results) => results.extend(worker_results),
                    Err(RecvTimeoutError::Timeout) => results
                        .extend(self.check_cancellation().err().map(|error| (count, Err(error)))),
                    Err(RecvTimeoutError::Disconnected) => return results,
                }
            }
        });
        // Report the error that caused a cancellation, not the `Cancelled` of the other tasks.
        results.sort_by_key(|(index, result)| (matches!(result, Err(Error::Cancelled)), *index));
        results.into_iter().map(|(_, result)| result).collect()
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if let (Some(pool), Ok(mut idle)) = (self.pool.take(), IDLE_POOLS.lock()) {
            idle.push((std::process::id(), pool));
        }
    }
}

/// Marks the thread as inside a parallel loop until dropped, including during a panic.
struct ParallelLoopGuard;

impl ParallelLoopGuard {
    fn enter() -> Self {
        IN_PARALLEL_LOOP.set(true);
        Self
    }
}

impl Drop for ParallelLoopGuard {
    fn drop(&mut self) {
        IN_PARALLEL_LOOP.set(false);
    }
}

fn get_default_thread_count() -> usize {
    static CORE_COUNT: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    (["RAYON_NUM_THREADS", "OMP_NUM_THREADS"].iter())
        .filter_map(|name| std::env::var(name).ok()?.trim().parse().ok())
        .find(|&thread_count| thread_count > 0)
        .unwrap_or(*CORE_COUNT)
}

/// Reuses an idle pool or starts a new one; returns `None` if its threads cannot start. A pool
/// inherited through `fork` has no threads, so it is neither used nor dropped.
fn acquire_pool(worker_count: usize) -> Option<ThreadPool> {
    let process_id = std::process::id();
    let mut idle = IDLE_POOLS.lock().expect("the mutex is not poisoned");
    match idle.iter().position(|(owner_id, pool)| {
        *owner_id == process_id && pool.current_num_threads() == worker_count
    }) {
        Some(index) => Some(idle.swap_remove(index).1),
        None => (ThreadPoolBuilder::new().num_threads(worker_count))
            .thread_name(|index| format!("projpursuit-{index}"))
            .build()
            .ok(),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn results_are_ordered_and_nested_loops_run_serially() {
        let runtime = Runtime::new(Some(3), None).unwrap();
        let all_running = Barrier::new(3);
        let results = runtime.map(3, 1e9, |outer| {
            all_running.wait();
            let thread_ids = runtime.map(8, 1e9, |_| Ok(thread::current().id()))?;
            assert!(thread_ids.iter().all(|&id| id == thread::current().id()));
            Ok(outer)
        });
        assert_eq!(results.unwrap(), [0, 1, 2]);
    }

    #[test]
    fn thread_count_must_be_positive() {
        assert!(Runtime::new(Some(0), None).is_err());
        assert!(Runtime::new(Some(1), None).is_ok());
    }

    #[test]
    fn small_loops_run_on_the_calling_thread() {
        let runtime = Runtime::new(Some(2), None).unwrap();
        let thread_ids = runtime.map(100, 10.0, |_| Ok(thread::current().id())).unwrap();
        assert!(thread_ids.iter().all(|&id| id == thread::current().id()));
    }

    #[test]
    fn observer_cancels_a_worker_after_the_calling_thread_finishes() {
        let stop: Observer = Box::new(|_| Err(Error::Invalid("stop".into())));
        let runtime = Runtime::new(Some(2), Some(stop)).unwrap();
        let (calling_thread, both_running) = (thread::current().id(), Barrier::new(2));
        let result = runtime.map(2, 1e9, |_| {
            both_running.wait();
            while thread::current().id() != calling_thread {
                runtime.check_cancellation()?;
            }
            Ok(())
        });
        assert_eq!(result.unwrap_err().to_string(), "stop");
    }

    #[test]
    fn panic_propagates_and_leaves_the_pool_usable() {
        let runtime = Runtime::new(Some(2), None).unwrap();
        let failing = || runtime.map::<()>(4, 1e9, |_| panic!("in a task"));
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(failing)).is_err());
        assert_eq!(runtime.map_ranges(5, 2, 1e9, Ok).unwrap(), [0..2, 2..4, 4..5]);
    }
}
