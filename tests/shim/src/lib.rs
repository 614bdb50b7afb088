//! Stands between `wad` and the C library, through `LD_PRELOAD`. The faults are injected below
//! SQLite, redb and tantivy, so that each meets them as it would a failing disk. What they write can
//! be recorded there too.

// `cargo test --lib` would otherwise run a harness that these functions hang.
#![cfg(all(target_os = "linux", not(test)))]
#![allow(unsafe_code)]

mod control;
mod event;
mod files;
mod trace;

use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::{env, ptr};

use control::{KILL, Store, WORDS, Word};
use libc::{c_int, clockid_t, timespec, uid_t};

type Words = [AtomicI64; WORDS];

static CONTROL: LazyLock<&Words> = LazyLock::new(|| {
    let path = env::var_os("WA_SHIM_CONTROL").expect("WA_SHIM_CONTROL names a file");
    let file = File::options().read(true).write(true).open(path).expect("the file opens");
    let (size, access) = (size_of::<Words>(), libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the test made the file this long, and the mapping is never removed.
    unsafe {
        let start =
            libc::mmap(ptr::null_mut(), size, access, libc::MAP_SHARED, file.as_raw_fd(), 0);
        assert_ne!(start, libc::MAP_FAILED);
        &*start.cast()
    }
});

fn word(word: Word) -> &'static AtomicI64 {
    &CONTROL[word as usize]
}

/// Counts a word down, unless it has reached 0.
fn take_one(from: Word) -> bool {
    word(from).fetch_update(SeqCst, SeqCst, |left| (left > 0).then_some(left - 1)).is_ok()
}

fn is_counted(descriptor: c_int) -> bool {
    let stores = word(Word::Stores).load(SeqCst);
    if stores == 0 {
        return false;
    }
    let path = trace::below_profile(&trace::path_of(descriptor)).unwrap_or_default();
    let name = path.to_string_lossy();
    Store::ALL.iter().any(|store| stores & store.bit() != 0 && name.starts_with(store.file()))
}

/// Whether this write fails. If so, `errno` is set.
fn fails(descriptor: c_int) -> bool {
    if !is_counted(descriptor) || take_one(Word::Spared) || !take_one(Word::Doomed) {
        return false;
    }
    word(Word::Failed).fetch_add(1, SeqCst);
    // SAFETY: a signal to this process, or a store to this thread's `errno`.
    unsafe {
        match word(Word::Errno).load(SeqCst) {
            KILL => _ = libc::raise(libc::SIGKILL),
            errno => *libc::__errno_location() = errno as c_int,
        }
    }
    true
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: clockid_t, time: *mut timespec) -> c_int {
    let offset = match clock {
        libc::CLOCK_REALTIME => word(Word::WallOffset).load(SeqCst),
        libc::CLOCK_BOOTTIME => word(Word::BootOffset).load(SeqCst),
        _ => 0,
    };
    // SAFETY: the caller's own arguments, and `time` has been written when it is read.
    unsafe {
        let status = libc::syscall(libc::SYS_clock_gettime, clock, time);
        if status == 0 {
            (*time).tv_sec += offset;
        }
        status as c_int
    }
}

#[unsafe(no_mangle)]
extern "C" fn geteuid() -> uid_t {
    // SAFETY: it takes no argument, and cannot fail.
    let real = unsafe { libc::syscall(libc::SYS_geteuid) };
    (real + word(Word::OtherUser).load(SeqCst)) as uid_t
}
