//! mimalloc, made to return the memory that no later call is likely to reuse.
//!
//! The system allocator maps new pages for every large vector, which can cost more than the
//! arithmetic on it. mimalloc keeps freed pages instead, until it is asked to release them.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use mimalloc::MiMalloc;

/// Memory is released after a job of at least this duration.
const MIN_DURATION_TO_RELEASE: Duration = Duration::from_millis(200);
/// It is also released when a block of at least this size is freed outside any job: a result.
const MIN_BYTES_TO_RELEASE: usize = 48 << 20;

static ACTIVE_JOB_COUNT: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: ReleasingAllocator = ReleasingAllocator;

struct ReleasingAllocator;

// SAFETY: every operation is mimalloc's own, and `collect` allocates nothing from this allocator.
unsafe impl GlobalAlloc for ReleasingAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is passed on unchanged.
        unsafe { MiMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: as for `alloc`.
        unsafe { MiMalloc.realloc(pointer, layout, new_size) }
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as for `alloc`.
        unsafe { MiMalloc.dealloc(pointer, layout) };
        if layout.size() >= MIN_BYTES_TO_RELEASE && ACTIVE_JOB_COUNT.load(Relaxed) == 0 {
            mimalloc::collect(true);
        }
    }
}

/// Runs `job`, which must not unwind, with freed pages kept for reuse until it ends.
pub fn reuse_pages_during<T>(job: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    ACTIVE_JOB_COUNT.fetch_add(1, Relaxed);
    let result = job();
    ACTIVE_JOB_COUNT.fetch_sub(1, Relaxed);
    if start.elapsed() > MIN_DURATION_TO_RELEASE {
        mimalloc::collect(true);
    }
    result
}
