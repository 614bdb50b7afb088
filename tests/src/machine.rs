//! The machine under a test's daemon: its disk and its clock, which the test can make fail.

#[path = "../shim/src/control.rs"]
mod control;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub use control::Store;
use control::{KILL, WORDS, Word};
use nix::errno::Errno;
use tempfile::TempDir;

use crate::binaries;

/// A count of failing writes that lasts until [`Machine::mend_disk`].
pub const ALL_WRITES: i64 = i64::MAX;

/// Set where a test must fail, and not do less, if it cannot have a file system of its own.
const DEMAND_MOUNTS: &str = "WA_TEST_DEMAND_MOUNTS";

/// A folder whose `wa` starts the real `wad` with the shim loaded.
pub struct Machine {
    programs: TempDir,
    control: File,
}

impl Machine {
    pub(crate) fn new() -> Self {
        let built = binaries::folder();
        let programs = tempfile::Builder::new().prefix("machine").tempdir_in(built).unwrap();
        let beside = |name| programs.path().join(name);
        // `wa` would follow a symbolic link, and find the real daemon beside itself.
        fs::hard_link(built.join("wa"), beside("wa")).unwrap();
        symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/shim/wad"), beside("wad")).unwrap();
        symlink(built.join("wad"), beside("real-wad")).unwrap();
        symlink(binaries::shim(), beside("shim.so")).unwrap();
        let control = File::create_new(beside("control")).unwrap();
        control.set_len(WORDS as u64 * 8).unwrap();
        Self { programs, control }
    }

    pub(crate) fn programs(&self) -> &Path {
        self.programs.path()
    }

    /// Puts a daemon that the test starts by itself onto this machine.
    pub fn load_shim(&self, daemon: &mut Command) {
        daemon.env("LD_PRELOAD", binaries::shim());
        daemon.env("WA_SHIM_CONTROL", self.programs().join("control"));
    }

    fn set(&self, word: Word, value: i64) {
        self.control.write_all_at(&value.to_ne_bytes(), word as u64 * 8).unwrap();
    }

    fn get(&self, word: Word) -> i64 {
        let mut value = [0; 8];
        self.control.read_exact_at(&mut value, word as u64 * 8).unwrap();
        i64::from_ne_bytes(value)
    }

    /// Lets `spared` writes or syncs of these stores through, and then fails `count` of them.
    pub fn fail_writes(&self, stores: &[Store], spared: i64, count: i64, errno: Errno) {
        self.arm(stores, spared, count, errno as i64);
    }

    /// Lets `spared` writes or syncs of these stores through, and kills the daemon at the next.
    pub fn kill_at_write(&self, stores: &[Store], spared: i64) {
        self.arm(stores, spared, 1, KILL);
    }

    fn arm(&self, stores: &[Store], spared: i64, count: i64, errno: i64) {
        self.mend_disk();
        self.set(Word::Failed, 0);
        self.set(Word::Spared, spared);
        self.set(Word::Doomed, count);
        self.set(Word::Errno, errno);
        self.set(Word::Stores, stores.iter().map(|store| store.bit()).sum());
    }

    /// Since the last fault was set.
    pub fn failed_writes(&self) -> i64 {
        self.get(Word::Failed)
    }

    pub fn mend_disk(&self) {
        self.set(Word::Stores, 0);
    }

    /// How many syncs its daemons have asked for.
    pub fn syncs(&self) -> u64 {
        self.get(Word::Syncs).unsigned_abs()
    }

    /// Starts an empty trace of the profile's folder, and returns its path. No daemon may be running.
    pub fn record(&self) -> PathBuf {
        let path = self.programs().join("trace");
        File::create(&path).unwrap();
        self.set(Word::Recording, 1);
        path
    }

    /// Sets the time of day forward or back, as `date --set` does.
    pub fn step_clock(&self, seconds: i64) {
        self.set(Word::WallOffset, self.get(Word::WallOffset) + seconds);
    }

    /// Moves the clocks that clock_gettime(2) says run on during a suspend.
    pub fn suspend(&self, seconds: i64) {
        self.step_clock(seconds);
        self.set(Word::BootOffset, self.get(Word::BootOffset) + seconds);
    }

    /// Makes the daemon believe that another user runs it.
    pub fn change_user(&self, is_other: bool) {
        self.set(Word::OtherUser, is_other.into());
    }

    /// Moves `folder` to a small file system, for daemons that start from now on. `None` where the
    /// kernel gives this user no namespace to mount one in.
    pub fn small_disk(&self, folder: &Path) -> Option<SmallDisk> {
        // The shell stays in the old folder, below the mount.
        let script =
            r#"mount -t tmpfs -o size=64m,mode=700 disk "$0" && cp -R . "$0" && echo && read _"#;
        let mut unshare = Command::new("unshare");
        unshare.args(["--user", "--map-root-user", "--mount", "sh", "-c", script]).arg(folder);
        unshare.current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut holder = unshare.spawn().expect("util-linux has unshare");
        let is_mounted = BufReader::new(holder.stdout.take().unwrap()).lines().next().is_some();
        let filler = format!("/proc/{}/root{}/filler", holder.id(), folder.display()).into();
        let disk = SmallDisk { holder, filler };
        if !is_mounted {
            assert!(std::env::var_os(DEMAND_MOUNTS).is_none(), "no file system could be mounted");
            return None;
        }
        fs::write(self.programs().join("namespace"), format!("{}\n", disk.holder.id())).unwrap();
        Some(disk)
    }
}

/// A real file system that can be filled to its last block.
pub struct SmallDisk {
    /// Keeps the namespace with the mount alive.
    holder: Child,
    filler: PathBuf,
}

impl SmallDisk {
    pub fn fill(&self) {
        let mut filler = File::create(&self.filler).unwrap();
        let block = vec![0; 1 << 20];
        loop {
            if let Err(cause) = filler.write_all(&block) {
                return assert_eq!(cause.kind(), ErrorKind::StorageFull);
            }
        }
    }

    pub fn free(&self) {
        fs::remove_file(&self.filler).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        self.holder.kill().unwrap();
        self.holder.wait().unwrap();
    }
}
