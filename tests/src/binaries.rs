//! Builds the programs under test. Cargo builds no other package's binaries for a test.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::SystemTime;

/// Names a folder of binaries to use as they are, such as a release build.
const PREBUILT: &str = "WA_TEST_BINARIES";

/// The folder with `wa`, `wad` and `wa-sim`.
pub fn folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| match env::var_os(PREBUILT) {
        Some(prebuilt) => prebuilt.into(),
        None => build(&["--workspace", "--bins"]),
    });
    &FOLDER
}

/// The daemon that trusts the simulator's certificate, as linking needs.
pub fn unverified_wad() -> &'static Path {
    static FILE: LazyLock<PathBuf> = LazyLock::new(|| {
        build(&["--workspace", "--bin", "wad-unverified", "--features", "wad/unverified-server"])
            .join("wad-unverified")
    });
    &FILE
}

/// The library that fails a daemon's writes and moves its clock.
pub fn shim() -> &'static Path {
    static FILE: LazyLock<PathBuf> =
        LazyLock::new(|| build(&["--package", "wa-shim"]).join("libwa_shim.so"));
    &FILE
}

fn build(selection: &[&str]) -> PathBuf {
    let test = env::current_exe().expect("the test knows its path");
    let folder = test.ancestors().find(|folder| folder.join("deps").is_dir());
    let folder = folder.expect("tests run from Cargo's target folder");
    backdate_waproto_descriptor(folder);
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR")).args(["build", "--quiet"]).args(selection);
    cargo.arg("--target-dir").args(folder.parent());
    cargo.args(folder.ends_with("release").then_some("--release"));
    // Build scripts watch these, and would run again for the values that Cargo gave this test.
    for (name, _) in env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG") || name.starts_with("CARGO_MANIFEST"))
    {
        cargo.env_remove(name);
    }
    let built = cargo.output().expect("Cargo runs");
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    folder.to_owned()
}

/// waproto's build script writes a file that it also tells Cargo to watch. The next run of Cargo
/// would see that as changed, and compile waproto and whatsapp-rust once more.
fn backdate_waproto_descriptor(folder: &Path) {
    for build in fs::read_dir(folder.join("build")).expect("Cargo made it").flatten() {
        if let Ok(descriptor) = File::open(build.path().join("out/whatsapp.local.desc")) {
            descriptor.set_modified(SystemTime::UNIX_EPOCH).expect("the file is ours");
        }
    }
}
