//! The C library's calls that change files. In each, the caller's own arguments go to the system
//! call that it meant, which is all that makes them safe.

use std::path::PathBuf;
use std::slice;
use std::sync::atomic::Ordering::SeqCst;

use libc::{AT_FDCWD, c_char, c_int, c_long, c_void, mode_t, off_t, size_t, ssize_t, syscall};

use crate::control::Word;
use crate::event::Event;
use crate::trace::{named, opened, record, record_sync};
use crate::{fails, word};

/// Without an offset it writes at the file's position.
unsafe fn put(file: c_int, start: *const c_void, count: size_t, offset: Option<off_t>) -> ssize_t {
    if fails(file) {
        return -1;
    }
    let call = || match offset {
        Some(offset) => unsafe { syscall(libc::SYS_pwrite64, file, start, count, offset) },
        None => unsafe { syscall(libc::SYS_write, file, start, count) },
    };
    let events = |path, length| {
        let position = || unsafe { libc::lseek(file, 0, libc::SEEK_CUR) } - length as off_t;
        vec![Event::Write { path, offset: offset.unwrap_or_else(position) as usize, length }]
    };
    let bytes =
        if count == 0 { &[] } else { unsafe { slice::from_raw_parts(start.cast(), count) } };
    record(opened(file), call, events, bytes) as ssize_t
}

#[unsafe(no_mangle)]
unsafe extern "C" fn write(file: c_int, start: *const c_void, count: size_t) -> ssize_t {
    unsafe { put(file, start, count, None) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pwrite(
    file: c_int,
    start: *const c_void,
    count: size_t,
    at: off_t,
) -> ssize_t {
    unsafe { put(file, start, count, Some(at)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pwrite64(
    file: c_int,
    start: *const c_void,
    count: size_t,
    at: off_t,
) -> ssize_t {
    unsafe { put(file, start, count, Some(at)) }
}

#[unsafe(no_mangle)]
extern "C" fn ftruncate(file: c_int, length: off_t) -> c_int {
    if fails(file) {
        return -1;
    }
    let call = || unsafe { syscall(libc::SYS_ftruncate, file, length) };
    let events = |path, _| vec![Event::Resize { path, length: length as usize }];
    record(opened(file), call, events, &[]) as c_int
}

#[unsafe(no_mangle)]
extern "C" fn ftruncate64(file: c_int, length: off_t) -> c_int {
    ftruncate(file, length)
}

fn sync(file: c_int, number: c_long) -> c_int {
    if fails(file) {
        return -1;
    }
    word(Word::Syncs).fetch_add(1, SeqCst);
    record_sync(file, || unsafe { syscall(number, file) }) as c_int
}

#[unsafe(no_mangle)]
extern "C" fn fsync(file: c_int) -> c_int {
    sync(file, libc::SYS_fsync)
}

#[unsafe(no_mangle)]
extern "C" fn fdatasync(file: c_int) -> c_int {
    sync(file, libc::SYS_fdatasync)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open(name: *const c_char, flags: c_int, mode: mode_t) -> c_int {
    let call = || unsafe { syscall(libc::SYS_openat, AT_FDCWD, name, flags, mode) };
    // The shim opens its own files in this way, before it can tell what to record.
    if flags & (libc::O_CREAT | libc::O_TRUNC) == 0 {
        return call() as c_int;
    }
    let events = |path: PathBuf, _| {
        let mut events = vec![Event::Create(path.clone())];
        if flags & libc::O_TRUNC != 0 {
            events.push(Event::Resize { path, length: 0 });
        }
        events
    };
    record(unsafe { named(AT_FDCWD, name) }, call, events, &[]) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open64(name: *const c_char, flags: c_int, mode: mode_t) -> c_int {
    unsafe { open(name, flags, mode) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mkdir(name: *const c_char, mode: mode_t) -> c_int {
    let call = || unsafe { syscall(libc::SYS_mkdirat, AT_FDCWD, name, mode) };
    let events = |path, _| vec![Event::CreateFolder(path)];
    record(unsafe { named(AT_FDCWD, name) }, call, events, &[]) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rename(from: *const c_char, to: *const c_char) -> c_int {
    let call = || unsafe { syscall(libc::SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0) };
    let paths = unsafe { named(AT_FDCWD, from).zip(named(AT_FDCWD, to)) };
    record(paths, call, |(from, to), _| vec![Event::Rename { from, to }], &[]) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn unlinkat(folder: c_int, name: *const c_char, flags: c_int) -> c_int {
    let call = || unsafe { syscall(libc::SYS_unlinkat, folder, name, flags) };
    record(unsafe { named(folder, name) }, call, |path, _| vec![Event::Remove(path)], &[]) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn unlink(name: *const c_char) -> c_int {
    unsafe { unlinkat(AT_FDCWD, name, 0) }
}
