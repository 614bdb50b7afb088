//! Records the changes to a profile's folder, in the order in which they happen.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;
use std::{env, thread};

use libc::{c_char, c_int, c_long};

use crate::control::Word;
use crate::event::Event;
use crate::word;

/// Long enough for a test to hear a promise that was made ahead of its sync.
const SYNC_TAKES: Duration = Duration::from_millis(2);

static TRACE: LazyLock<Mutex<File>> = LazyLock::new(|| {
    let control = env::var_os("WA_SHIM_CONTROL").expect("WA_SHIM_CONTROL names a file");
    let path = Path::new(&control).with_file_name("trace");
    Mutex::new(File::options().append(true).open(path).expect("the test has made the trace"))
});

fn is_on() -> bool {
    word(Word::Recording).load(SeqCst) != 0
}

/// `None` outside a profile's folder, and for a file that has no name.
pub fn below_profile(path: &Path) -> Option<PathBuf> {
    let mut parts = path.iter().skip_while(|part| *part != "profiles");
    parts.nth(1)?;
    let has_name = !path.as_os_str().as_bytes().ends_with(b" (deleted)");
    has_name.then(|| parts.collect())
}

pub fn path_of(descriptor: c_int) -> PathBuf {
    fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap_or_default()
}

/// The path of an open file, if it is recorded.
pub fn opened(descriptor: c_int) -> Option<PathBuf> {
    if is_on() { below_profile(&path_of(descriptor)) } else { None }
}

/// The path of `name` in an open folder, if it is recorded.
pub unsafe fn named(folder: c_int, name: *const c_char) -> Option<PathBuf> {
    if !is_on() {
        return None;
    }
    // SAFETY: the caller was given it as a path.
    let name = OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes());
    below_profile(&path_of(folder).join(name))
}

/// Makes a system call. If that succeeds, `events` says what it did; a write took its `bytes`.
pub fn record<T>(
    subject: Option<T>,
    call: impl FnOnce() -> c_long,
    events: impl FnOnce(T, usize) -> Vec<Event>,
    bytes: &[u8],
) -> c_long {
    let Some(subject) = subject else { return call() };
    let trace = TRACE.lock().expect("nothing panics");
    let result = call();
    let Ok(count) = usize::try_from(result) else { return result };
    let mut entry = Vec::new();
    for event in events(subject, count) {
        serde_json::to_writer(&mut entry, &event).expect("paths are UTF-8");
        entry.push(b'\n');
        if let Event::Write { length, .. } = event {
            entry.extend(&bytes[..length]);
        }
    }
    // SAFETY: it reads `entry`. The C library's `write` would come back here.
    let written =
        unsafe { libc::syscall(libc::SYS_write, trace.as_raw_fd(), entry.as_ptr(), entry.len()) };
    assert_eq!(usize::try_from(written), Ok(entry.len()));
    result
}

pub fn record_sync(descriptor: c_int, call: impl FnOnce() -> c_long) -> c_long {
    if opened(descriptor).is_some() {
        thread::sleep(SYNC_TAKES);
    }
    record(opened(descriptor), call, |path, _| vec![Event::Sync(path)], &[])
}
