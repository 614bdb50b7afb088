//! Finds and reads a workflow file.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use wa_common::error::quoted;
use wa_common::workflow::MAX_FILE_BYTES;
use wa_common::{Error, Reason, Result};

use crate::job::Job;

const EXTENSION: &str = ".toml";

/// Whether `given` names a workflow in the `workflows` folder. Such a name never reaches another file.
fn is_name(given: &str) -> bool {
    !given.contains('/') && !given.ends_with(EXTENSION)
}

/// A workflow can run programs, so an agent starts only those that the owner has put in their folder.
pub fn check_workflow_name(name: &str) -> Result<()> {
    if Path::new(name).file_stem().is_some_and(|stem| stem == name) {
        return Ok(());
    }
    let message = format!(
        "{} is a path. Give the name of a workflow in the `workflows` folder.",
        quoted(name)
    );
    Err(Error::new(Reason::FileDenied, message))
}

/// The file's path and its text.
pub fn read(job: &Job, given: &str) -> Result<(String, String)> {
    let folder = job.paths().config.join("workflows");
    let path = if is_name(given) {
        folder.join(format!("{given}{EXTENSION}"))
    } else {
        PathBuf::from(given)
    };
    let shown = path.display().to_string();
    let mut bytes = Vec::new();
    let read = File::open(&path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    let (reason, problem) = match read.map_err(|cause| (cause.kind(), cause)) {
        Err((io::ErrorKind::NotFound, _)) if is_name(given) => return Err(unknown(given, &folder)),
        Err((io::ErrorKind::NotFound, _)) => (Reason::FileNotFound, "does not exist".to_owned()),
        Err((io::ErrorKind::PermissionDenied, _)) => {
            (Reason::FileDenied, "may not be read".to_owned())
        }
        Err((_, cause)) => (Reason::InputInvalid, format!("cannot be read: {cause}")),
        Ok(length) if length > MAX_FILE_BYTES => (
            Reason::InputTooLarge,
            format!("is larger than {} KiB. Split the workflow", MAX_FILE_BYTES >> 10),
        ),
        Ok(_) => match String::from_utf8(bytes) {
            Ok(text) => return Ok((shown, text)),
            Err(_) => (Reason::InputInvalid, "is not UTF-8 text. Convert it with iconv".to_owned()),
        },
    };
    Err(Error::new(reason, format!("The workflow file {shown} {problem}.")).detail("file", shown))
}

fn unknown(name: &str, folder: &Path) -> Error {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = files
        .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(EXTENSION)?.to_owned()))
        .collect();
    names.sort();
    let known =
        if names.is_empty() { String::new() } else { format!(" It holds {}.", names.join(", ")) };
    let message = format!(
        "{} has no workflow {}. Write a file elsewhere as a path, such as ./release.toml.{known}",
        folder.display(),
        quoted(name)
    );
    Error::new(Reason::WorkflowNotFound, message).detail("workflows", names)
}

/// Where a new scope's programs run and its paths start: here, or over MCP at the first root.
pub fn working_folder(job: &Job) -> Result<String> {
    let root = job.files.roots().and_then(|roots| roots.first().cloned());
    let folder = root
        .or_else(|| std::env::current_dir().ok())
        .and_then(|path| path.into_os_string().into_string().ok());
    folder.ok_or_else(|| {
        Error::new(
            Reason::InputInvalid,
            "The current folder is gone, or its name is not UTF-8. Change to another.",
        )
    })
}
