//! The daemon as a systemd user service: its unit files, and `systemctl`.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs};

use nix::unistd::geteuid;
use wa_common::step::shell_line;
use wa_common::{Error, Paths, Reason, Result};
use wa_proto::v1::Step;

pub const SERVICE: &str = "wad.service";
pub const SOCKET: &str = "wad.socket";

const PACKAGED_SERVICE: &str = include_str!("../../../packaging/systemd/wad.service");
const PACKAGED_SOCKET: &str = include_str!("../../../packaging/systemd/wad.socket");
/// The state folder of the packaged units, below the home folder.
const PACKAGED_STATE: &str = ".local/state/wa";

/// Where a user's own units are.
pub fn folder() -> Option<PathBuf> {
    let config =
        env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(config.or_else(|| Some(env::home_dir()?.join(".config")))?.join("systemd/user"))
}

/// The packaged units with the paths of this installation, by name.
pub fn units(paths: &Paths, wad: &Path) -> Result<[(&'static str, String); 2]> {
    let fill = |unit: &str| {
        let line = |line: &str| {
            Ok(match line.split_once('=') {
                Some(("ExecStart", _)) => format!("ExecStart=\"{}\"", escaped(wad)?),
                Some(("ListenStream", _)) => format!("ListenStream={}", escaped(&paths.socket())?),
                _ if line.starts_with("Environment=WA_STATE_DIR=") => state_line(paths)?,
                _ if line.starts_with("Environment=WA_CONFIG_DIR=") => {
                    format!("Environment=\"WA_CONFIG_DIR={}\"", escaped(&paths.config)?)
                }
                _ => line.to_owned(),
            } + "\n")
        };
        unit.lines().map(line).collect::<Result<String>>()
    };
    Ok([(SERVICE, fill(PACKAGED_SERVICE)?), (SOCKET, fill(PACKAGED_SOCKET)?)])
}

fn state_line(paths: &Paths) -> Result<String> {
    Ok(format!("Environment=\"WA_STATE_DIR={}\"", escaped(&paths.state)?))
}

fn escaped(path: &Path) -> Result<String> {
    let plain = path
        .to_str()
        .filter(|text| !text.contains(|c: char| c.is_control() || "\"'\\$".contains(c)));
    plain.map(|text| text.replace('%', "%%")).ok_or_else(|| {
        let message = format!(
            "A unit cannot name {}, which holds a quote, a backslash, a dollar or a control character. Use another folder.",
            path.display()
        );
        Error::new(Reason::ConfigInvalid, message)
    })
}

/// Whether a unit serves this state folder: one that `daemon install` wrote, or the packaged one, enabled.
pub fn is_installed(paths: &Paths) -> bool {
    let Some(folder) = folder() else { return false };
    match fs::read_to_string(folder.join(SERVICE)) {
        Ok(unit) => state_line(paths).is_ok_and(|ours| unit.lines().any(|line| line == ours)),
        Err(_) => {
            folder.join("default.target.wants").join(SERVICE).exists()
                && env::home_dir().is_some_and(|home| home.join(PACKAGED_STATE) == paths.state)
        }
    }
}

/// Runs `systemctl --user`. The error is what it said.
pub async fn control(arguments: &[&str]) -> Result<(), String> {
    let mut systemctl = tokio::process::Command::new("systemctl");
    // A cron job has no session, but its user's manager may run all the same.
    if env::var_os("XDG_RUNTIME_DIR").is_none() {
        systemctl.env("XDG_RUNTIME_DIR", format!("/run/user/{}", geteuid()));
    }
    let ran = systemctl
        .arg("--user")
        .args(arguments)
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output()
        .await;
    match ran {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
        Err(cause) => Err(format!("systemctl cannot be run: {cause}")),
    }
}

/// Suggests one of systemd's commands.
pub fn step(words: &[&str], why: &str) -> Step {
    let argv: Vec<_> = words.iter().map(|&word| word.to_owned()).collect();
    Step {
        step: format!("systemd.{}", argv[0]),
        command: shell_line(&argv),
        argv,
        why: why.to_owned(),
    }
}
