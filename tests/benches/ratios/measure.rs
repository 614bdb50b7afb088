//! Times of whole processes, and what a daemon has used. The latter is read from Linux's `/proc`.

use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;
use wa_tests::Bed;

pub const TRUE: &str = "`/bin/true`";

const WARM_UP: usize = 10;
const RUNS: usize = 301;
const TWO_HOUSEKEEPINGS: Duration = Duration::from_secs(65);
/// `/proc` counts CPU time in hundredths of a second.
const TICK: Duration = Duration::from_millis(10);

/// The median time of each command. They take turns, so that all meet the same load.
pub fn medians<const N: usize>(mut commands: [Command; N]) -> [Duration; N] {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..WARM_UP + RUNS {
        for (command, times) in commands.iter_mut().zip(&mut times) {
            times.push(time(command));
        }
    }
    times.map(|mut times| median(&mut times[WARM_UP..]))
}

pub fn median(times: &mut [Duration]) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// From its start to its exit, which must be a success.
pub fn time(command: &mut Command) -> Duration {
    command.stdout(Stdio::null());
    let start = Instant::now();
    let status = command.status().unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    let time = start.elapsed();
    assert!(status.success(), "{command:?}: {status}");
    time
}

/// The CPU time of one run of a command.
pub fn cpu_time(command: &mut Command) -> Duration {
    let of_children = || {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
        let micros = (usage.user_time() + usage.system_time()).num_microseconds();
        Duration::from_micros(micros.unsigned_abs())
    };
    let before = of_children();
    time(command);
    of_children() - before
}

/// What a daemon has used since it started.
#[derive(Clone, Copy)]
pub struct Usage {
    pub cpu: Duration,
    /// Of the programs that it has run to their end.
    pub children_cpu: Duration,
    /// The most memory that was resident at once, mapped files included.
    pub peak_bytes: u64,
    pub resident_bytes: u64,
    /// What the kernel has had to write to the disk for it, in whole pages.
    pub written_bytes: u64,
}

impl Usage {
    pub fn of_daemon(bed: &Bed) -> Self {
        let pid = bed.daemon_pid().expect("the daemon runs");
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        let user_and_system = |first| {
            let fields = stat.rsplit(')').next().unwrap().split_whitespace().skip(first).take(2);
            TICK * fields.map(|ticks| ticks.parse::<u32>().unwrap()).sum::<u32>()
        };
        let bytes = |name| memory(pid, name).unwrap();
        Self {
            cpu: user_and_system(11),
            children_cpu: user_and_system(13),
            peak_bytes: bytes("VmHWM:"),
            resident_bytes: bytes("VmRSS:"),
            written_bytes: number(pid, "io", "write_bytes:").unwrap(),
        }
    }
}

/// The bytes in one line of a process's status; `None` once it has ended.
pub fn memory(pid: Pid, name: &str) -> Option<u64> {
    Some(number(pid, "status", name)? * 1024)
}

/// The number behind `name` in one of a process's files.
pub fn number(pid: Pid, file: &str, name: &str) -> Option<u64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
    text.split_whitespace().skip_while(|word| *word != name).nth(1)?.parse().ok()
}

/// The daemon's resident memory once it has had time to see that it is idle.
pub fn bytes_at_rest(bed: &Bed) -> u64 {
    sleep(TWO_HOUSEKEEPINGS);
    Usage::of_daemon(bed).resident_bytes
}
