//! Commands whose answer is a file for another tool: the skill, the manual page, an MCP client's entry.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::{Map, json};
use wa_common::paths::{CONFIG_DIR_VAR, STATE_DIR_VAR};
use wa_common::{Error, Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{
    Document, DocumentAnswer, GrantRequest, InstallSkillRequest, InstalledSkill,
    InstalledSkillAnswer,
};

use super::Reply;
use crate::job::{Job, Terms};
use crate::reference;

const SKILL: &str = include_str!("../../../packaging/skill/wa/SKILL.md");

/// Prints the text itself, since its place is a file or a pipe, unless a flag asks for JSON.
pub async fn document(job: &Job, text: String) -> Result<Reply> {
    if job.console.insists_on_json() {
        return Reply::of(&DocumentAnswer { item: Some(Document { text }), notes: None });
    }
    job.console.write(text.as_bytes()).await.and(Ok(Reply::PRINTED))
}

pub async fn manual(job: &Job) -> Result<Reply> {
    document(job, reference::man::page()).await
}

pub async fn skill(job: &Job) -> Result<Reply> {
    document(job, SKILL.to_owned()).await
}

pub async fn install_skill(job: &Job) -> Result<Reply> {
    let named = job.request::<InstallSkillRequest>()?.dir.map(PathBuf::from);
    let folder = named.or_else(|| Some(env::home_dir()?.join(".agents/skills")));
    let folder = folder.ok_or_else(|| {
        Error::new(Reason::MissingArgument, "There is no home folder. Give --dir.")
    })?;
    let file = save(&folder.join("wa/SKILL.md"), SKILL)?;
    Reply::of(&InstalledSkillAnswer { item: Some(InstalledSkill { file }), notes: None })
}

/// A client starts the server from any folder and with little environment, so the entry holds all
/// that the server needs, with full paths.
pub async fn mcp_config(job: &Job) -> Result<Reply> {
    let terms = Terms::of(job)?;
    let profile = &job.call.profile;
    let mut args = vec![profile.clone(), "mcp".to_owned(), "--compact".to_owned()];
    if let Some(name) = &terms.grant {
        // A slip would otherwise show only in the client's log.
        let request = GrantRequest { call: None, name: name.clone() };
        job.client().reach().await?.call(rpc::GrantsShow, request).await?;
        args.push(format!("--grant={name}"));
    }
    args.extend(terms.permissions.iter().map(|limit| format!("--permission={limit}")));
    args.extend(
        terms.files.roots().into_iter().flatten().map(|root| format!("--root={}", root.display())),
    );
    let variables = [(STATE_DIR_VAR, &job.paths().state), (CONFIG_DIR_VAR, &job.paths().config)];
    let variables: Map<_, _> = variables
        .map(|(name, path)| (name.to_owned(), path.to_string_lossy().into()))
        .into_iter()
        .collect();
    let program = env::current_exe().map_err(Error::bug)?;
    let server = json!({ "command": program.to_string_lossy(), "args": args, "env": variables });
    document(job, format!("{:#}\n", json!({ "mcpServers": { format!("wa-{profile}"): server } })))
        .await
}

/// Writes a file, with the folders above it, and gives its name.
pub fn save(file: &Path, text: &str) -> Result<String> {
    let written =
        fs::create_dir_all(file.parent().unwrap_or(file)).and_then(|()| fs::write(file, text));
    written.map(|()| file.display().to_string()).map_err(|cause| {
        Error::new(Reason::FileDenied, format!("{} cannot be written: {cause}.", file.display()))
    })
}
