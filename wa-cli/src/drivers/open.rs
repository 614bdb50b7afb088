//! `messages open`: saves a message's file, and hands it to the desktop.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;
use tokio::process::Command;
use wa_common::{Error, Reason, Result};
use wa_proto::table::Arguments;
use wa_proto::v1::OpenRequest;
use wa_proto::{Rpc, rpc};

use super::{Reply, download};
use crate::job::Job;

/// A sender chooses the name, and a desktop runs a `.desktop`, a `.jar` or a page's script.
const HARMLESS: &str = "3gp aac amr avi avif bmp csv doc docx epub flac gif heic ics jpeg jpg log m4a \
                        md mkv mov mp3 mp4 odp ods odt oga ogg opus pdf png ppt pptx rtf tif tiff txt \
                        vcf wav webm webp xls xlsx zip";
const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
/// An opener that fails does so at once. One that works may stay for as long as the viewer.
const FAILS_WITHIN: Duration = Duration::from_secs(1);

pub async fn run(job: &Job) -> Result<Reply> {
    let OpenRequest { chat, id, .. } = job.request()?;
    let folder = tempfile::Builder::new().prefix("wa-open-").permissions(private()).tempdir();
    let folder = folder.map_err(|cause| {
        let message =
            format!("The temporary folder cannot be used: {cause}. Set TMPDIR to another.");
        Error::new(Reason::FileDenied, message)
    })?;
    let mut saving = job.clone();
    saving.command = rpc::MessagesDownload::command();
    saving.arguments = Arguments::from_iter([
        ("chat".into(), json!(chat)),
        ("id".into(), json!([id])),
        ("output_dir".into(), json!(folder.path())),
    ]);
    let reply = download::run(&saving).await?;
    let path = reply.envelope.as_ref().and_then(|it| it["items"][0]["path"].as_str());
    let path = path.ok_or_else(|| Error::bug("a download has no path"))?;
    // The viewer reads it after this command has ended.
    drop(folder.keep());
    open(Path::new(path)).await.map_err(|why| {
        Error::new(Reason::NotOpened, format!("It is saved as {path}, but {why}."))
            .detail("path", path)
    })?;
    Ok(reply)
}

fn private() -> std::fs::Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(0o700)
}

async fn open(path: &Path) -> Result<(), String> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if !HARMLESS.split(' ').any(|harmless| harmless == extension) {
        return Err(
            "a file of this kind could run as a program. Open it only if you trust it".into()
        );
    }
    let mut line = env::var_os("WA_OPENER").unwrap_or_else(|| OsString::from(OPENER));
    let name = line.to_string_lossy().into_owned();
    line.push(r#" "$1""#);
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(line).arg("sh").arg(path).process_group(0);
    shell.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let failed =
        |cause: String| format!("{name} failed ({cause}). WA_OPENER names another program");
    let mut opener = shell.spawn().map_err(|cause| failed(cause.to_string()))?;
    match tokio::time::timeout(FAILS_WITHIN, opener.wait()).await {
        Ok(Ok(status)) if !status.success() => Err(failed(status.to_string())),
        _ => Ok(()),
    }
}
