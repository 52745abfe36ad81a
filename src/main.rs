//! A terminal pair programmer. `docs/architecture.md` says which folder owns what.

mod agent;
mod cli;
mod config;
mod context;
mod edit;
mod exec;
mod features;
mod frontend;
mod lang;
mod llm;
mod logging;
mod net;
mod platform;
mod policy;
mod protocol;
mod runtime;
mod shell;
mod store;
mod tasks;
mod text;
mod tools;
mod validate;
mod workspace;

/// The static binary uses musl, whose own allocator is slow and takes one lock for all threads.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    return_large_buffers_at_once();
    // A helper forks, so it must start before any thread does.
    exec::run_if_helper().unwrap_or_else(cli::main)
}

/// By default, glibc keeps freed buffers of up to 32 MiB for each thread. An edit of a large file passes through
/// several threads, and would leave copies of the file's size in each.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn return_large_buffers_at_once() {
    // SAFETY: these calls only set two of the allocator's limits, and no other thread is running yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
    }
}
