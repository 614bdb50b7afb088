//! Keeps glibc from holding on to memory. Elsewhere these do nothing.

#![allow(unsafe_code)]

/// glibc gives threads heaps of their own, and none reuses what another has free. The archive's
/// writer moves from thread to thread, and would leave a cache's worth of memory in each. With
/// only one heap, the threads that take in history spend a fifth of their time on its lock.
pub fn limit_heaps() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes two integers, and locks what it changes.
    unsafe {
        nix::libc::mallopt(nix::libc::M_ARENA_MAX, 2);
    }
}

/// Returns free pages to the system. By itself, glibc returns only those at the end of a heap.
pub fn release() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes an integer, and touches only memory that is free.
    unsafe {
        nix::libc::malloc_trim(0);
    }
}
