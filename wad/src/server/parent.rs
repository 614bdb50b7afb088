//! How the daemon's life is tied to the `wa` that started it.

use std::fs;
use std::os::fd::RawFd;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Parent {
    /// Keep nothing of it: not its terminal, nor the files that it had open.
    Leave,
    /// Stop when it ends, even if it is killed.
    Follow,
}

impl Parent {
    /// To be called before the process opens anything.
    pub fn apply(self) {
        // Otherwise the lock of `flock FILE wa …`, or a pipe that someone reads to its end, would
        // stay open for the daemon's whole life.
        let entries = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
        let open: Vec<RawFd> =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        for fd in open.into_iter().filter(|&fd| fd > 2) {
            nix::unistd::close(fd).ok();
        }
        // Ctrl-C at the terminal is for `wa`.
        nix::unistd::setsid().ok();
        #[cfg(target_os = "linux")]
        if matches!(self, Self::Follow) {
            nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGTERM).ok();
        }
    }
}
