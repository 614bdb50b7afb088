//! What the process's environment says about the daemon.

use std::env;
use std::path::PathBuf;

use nix::unistd::geteuid;
use wa_client::Installation;
use wa_client::systemd::Systemd;
use wa_common::Paths;

/// The daemon outlives its first caller and serves all others, so it gets none of that caller's
/// secrets, profile or lock.
const INHERITED: [&str; 4] = ["HOME", "TMPDIR", "TZDIR", "WA_LOG"];

pub fn installation(paths: Paths) -> Installation {
    Installation {
        paths,
        // Beside `wa`, so that the two are of one release.
        wad: env::current_exe().ok().map(|wa| wa.with_file_name("wad")),
        autostart: env::var_os("WA_AUTOSTART").is_none_or(|value| value != "0"),
        variables: INHERITED
            .into_iter()
            .filter_map(|name| Some((name, env::var_os(name)?)))
            .collect(),
        systemd: systemd(),
    }
}

fn systemd() -> Option<Systemd> {
    let home = env::home_dir();
    let config = match env::var_os("XDG_CONFIG_HOME").map(PathBuf::from) {
        Some(config) if config.is_absolute() => config,
        _ => home.as_ref()?.join(".config"),
    };
    // A cron job has no session, but its user's manager may run all the same.
    let usual = || format!("/run/user/{}", geteuid()).into();
    let runtime_folder = env::var_os("XDG_RUNTIME_DIR").unwrap_or_else(usual).into();
    Some(Systemd { folder: config.join("systemd/user"), home, runtime_folder })
}
