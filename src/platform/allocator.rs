//! Chooses the allocator, and keeps it from holding on to memory that is free.

use std::time::Duration;

/// The static binary uses musl, whose own allocator is slow and takes one lock for all threads.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Must be called before any thread starts.
pub fn configure_allocator() {
    // By default, glibc keeps freed buffers of up to 32 MiB for each thread. An edit of a large file passes through
    // several threads, and would leave copies of the file's size in each.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these calls only set two of the allocator's limits, and no other thread is running yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
    }
}

/// Gives freed memory back to the system, once the work that has just ended has had `delay` to settle. An allocator
/// does that only when it is next used, so an idle program would keep it.
pub fn release_free_memory_after(delay: Duration) {
    tokio::spawn(async move {
        tokio::time::sleep(delay).await;
        tokio::task::spawn_blocking(release_free_memory);
    });
}

fn release_free_memory() {
    #[cfg(target_env = "musl")]
    mimalloc::collect(true);
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes the allocator's locks, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
