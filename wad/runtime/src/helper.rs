//! `wad` once more, as a process with little time and memory, for work that could take the daemon
//! down.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use nix::sys::resource::{Resource, setrlimit};

/// `flag` chooses its work.
pub fn command(flag: &str) -> io::Result<Command> {
    // This path stays the running version when an upgrade replaces the file.
    let is_linux = cfg!(target_os = "linux");
    let program = if is_linux { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    // In a group of its own, a Ctrl-C for the daemon does not make its input look at fault.
    command.arg0("wad").arg(flag).process_group(0).env_clear().stderr(Stdio::null());
    Ok(command)
}

/// The helper calls it first.
pub fn confine(cpu_seconds: u64, memory_bytes: u64) {
    for (resource, limit) in [
        (Resource::RLIMIT_CPU, cpu_seconds),
        (Resource::RLIMIT_DATA, memory_bytes),
        (Resource::RLIMIT_CORE, 0),
    ] {
        // It fails only where a lower limit holds already.
        setrlimit(resource, limit, limit).ok();
    }
}
