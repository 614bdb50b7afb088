//! The daemon as a systemd user service: its unit files, and `systemctl`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use wa_common::step::shell_line;
use wa_common::{Error, Paths, Reason, Result};
use wa_proto::v1::Step;

pub const SERVICE: &str = "wad.service";
pub const SOCKET: &str = "wad.socket";

const PACKAGED_SERVICE: &str = include_str!("../../../packaging/systemd/wad.service");
const PACKAGED_SOCKET: &str = include_str!("../../../packaging/systemd/wad.socket");
/// The state folder of the packaged units, below the home folder.
const PACKAGED_STATE: &str = ".local/state/wa";

/// A user's service manager.
pub struct Systemd {
    /// Where the user's own units are.
    pub folder: PathBuf,
    pub home: Option<PathBuf>,
    /// Where `systemctl` finds the manager.
    pub runtime_folder: PathBuf,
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

impl Systemd {
    /// Whether a unit serves this state folder: one that `daemon install` wrote, or the packaged
    /// one, enabled.
    pub fn serves(&self, paths: &Paths) -> bool {
        match fs::read_to_string(self.folder.join(SERVICE)) {
            Ok(unit) => state_line(paths).is_ok_and(|ours| unit.lines().any(|line| line == ours)),
            Err(_) => {
                self.folder.join("default.target.wants").join(SERVICE).exists()
                    && self
                        .home
                        .as_ref()
                        .is_some_and(|home| home.join(PACKAGED_STATE) == paths.state)
            }
        }
    }

    /// Runs `systemctl --user`. The error is what it said.
    pub async fn control(&self, arguments: &[&str]) -> Result<(), String> {
        let mut systemctl = tokio::process::Command::new("systemctl");
        systemctl.env("XDG_RUNTIME_DIR", &self.runtime_folder).arg("--user").args(arguments);
        match systemctl.stdin(Stdio::null()).kill_on_drop(true).output().await {
            Ok(output) if output.status.success() => Ok(()),
            Ok(output) => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
            Err(cause) => Err(format!("systemctl cannot be run: {cause}")),
        }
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
