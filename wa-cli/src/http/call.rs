//! Runs the command of one request, for the holder of its token.

use std::io;
use std::sync::Arc;

use futures::{FutureExt, TryStreamExt};
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE};
use hyper::http::request::Parts;
use hyper::{HeaderMap, StatusCode};
use tokio_util::io::StreamReader;
use wa_common::error::quoted;
use wa_common::media::MAX_FILE_BYTES;
use wa_common::{Error, Exit, ProfileName, Reason, Result};
use wa_http::{Chunks, Form, Response, read_whole};
use wa_proto::table::Arguments;
use wa_proto::v1::{Call, Lifetime};
use wa_proto::{Command, rpc};

use super::input::{self, Input};
use super::{answer, download, events};
use crate::console::{Console, Fields};
use crate::drivers::{self, Reply, attach};
use crate::job::{Job, Request};
use crate::transfer::InputFile;

pub struct Caller {
    gateway: Job,
    profile: ProfileName,
    token: String,
}

/// A file that the daemon holds.
struct Upload {
    token: String,
    name: Option<String>,
}

impl Caller {
    pub fn new(gateway: &Job, profile: ProfileName, token: &str) -> Self {
        Self { gateway: gateway.clone(), profile, token: token.to_owned() }
    }

    /// The daemon refuses it, unless it is the token's.
    pub fn for_profile(self, profile: ProfileName) -> Self {
        Self { profile, ..self }
    }

    pub fn request(&self, command: &'static Command) -> Request {
        Request {
            command,
            profile: Some(self.profile.clone()),
            arguments: Arguments::new(),
            call: Call::default(),
            token: Some(self.token.clone()),
            timeout: None,
            all_pages: false,
            max_input_bytes: None,
        }
    }

    pub fn job(&self, request: Request, fields: Option<Fields>) -> Job {
        let console = Arc::new(Console::detached(fields, None));
        let mut job = drivers::job(request, Arc::clone(&self.gateway.installation), console);
        job.files = self.gateway.files.clone();
        job
    }

    pub async fn run(
        &self,
        command: &'static Command,
        request: wa_http::Request,
    ) -> Result<Response> {
        let (head, body) = request.into_parts();
        let mut input = Input::new(command);
        input.add_pairs(head.uri.query().unwrap_or_default().as_bytes())?;
        let uploads = self.read_body(command, &head.headers, body, &mut input).await?;
        let (mut arguments, options) = input.finish(&head.headers)?;
        let has_upload = !uploads.is_empty();
        if let [Upload { name: Some(name), .. }, ..] = &uploads[..]
            && let Some(arg) = command.arg("filename")
        {
            arguments.entry(arg.field.name).or_insert(name.as_str().into());
        }
        attach::put_tokens(&mut arguments, uploads.into_iter().map(|it| it.token).collect());
        let request = Request {
            arguments,
            call: options.call,
            timeout: options.timeout,
            ..self.request(command)
        };
        let job = self.job(request, options.fields);
        let response = perform(job, &head, has_upload).await;
        Ok(response.unwrap_or_else(|error| answer::failure(command, &error)))
    }

    async fn read_body(
        &self,
        command: &'static Command,
        headers: &HeaderMap,
        body: Chunks,
        input: &mut Input,
    ) -> Result<Vec<Upload>> {
        let text_of = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let content_type = text_of(CONTENT_TYPE).unwrap_or_default();
        let essence = content_type.split(';').next().unwrap_or_default().trim().to_lowercase();
        let size = text_of(CONTENT_LENGTH).and_then(|length| length.parse::<u64>().ok());
        let takes_file = input::file_argument(command).is_some();
        let is_json = essence == "application/json" || essence.ends_with("+json");
        let is_text = is_json
            || ["", "application/x-www-form-urlencoded"].contains(&essence.as_str())
            || essence.starts_with("text/");
        if essence == "multipart/form-data" {
            InputFile::check_body(
                size.unwrap_or(0),
                MAX_FILE_BYTES + wa_http::MAX_BODY_BYTES as u64,
            )?;
            return self.read_form(command, content_type, body, input).await;
        }
        if takes_file && !is_text {
            InputFile::check_body(size.unwrap_or(0), MAX_FILE_BYTES)?;
            return Ok(vec![Upload { token: self.upload(command, body, None).await?, name: None }]);
        }
        let body = read_whole(body).await?;
        match essence.as_str() {
            _ if body.is_empty() => {}
            _ if is_json => input.add_json(&body)?,
            // That is the type which `curl -d` gives to JSON too.
            "application/x-www-form-urlencoded" if !body.trim_ascii().starts_with(b"{") => {
                input.add_pairs(&body)?;
            }
            _ => {
                let message = format!(
                    "The body does not fit the Content-Type {}. Send JSON as application/json, and \
                     a file as multipart/form-data or application/octet-stream.",
                    quoted(&essence)
                );
                return Err(Error::new(Reason::HttpMediaType, message));
            }
        }
        Ok(Vec::new())
    }

    async fn read_form(
        &self,
        command: &'static Command,
        content_type: &str,
        body: Chunks,
        input: &mut Input,
    ) -> Result<Vec<Upload>> {
        let file_part = input::file_argument(command).map(|arg| arg.field.name);
        let mut form = Form::new(content_type, body, file_part)?;
        let most = 1 + command.arg("more_files").and_then(|arg| arg.max).unwrap_or(0);
        let mut uploads = Vec::new();
        while let Some(part) = form.next().await? {
            let is_file = part.file_name.is_some();
            if Some(part.name.as_str()) == file_part && is_file && (uploads.len() as u64) < most {
                let name = part.file_name.as_deref().and_then(last_part);
                // The first file's name goes as an argument.
                let hint = if uploads.is_empty() { None } else { name.clone() };
                let token = self.upload(command, part.chunks, hint).await?;
                uploads.push(Upload { token, name });
            } else if is_file {
                let message = match file_part {
                    Some(name) if most > 1 => {
                        format!(
                            "`{}` takes up to {most} files, each as a part `{name}`.",
                            command.path
                        )
                    }
                    Some(name) => {
                        format!("`{}` takes one file, as the part `{name}`.", command.path)
                    }
                    None => format!("`{}` takes no file. Leave it out.", command.path),
                };
                return Err(Error::new(Reason::UnknownOption, message));
            } else {
                input.add(part.name, input::text(read_whole(part.chunks).await?)?.into())?;
            }
        }
        Ok(uploads)
    }

    async fn upload(
        &self,
        command: &'static Command,
        body: Chunks,
        name: Option<String>,
    ) -> Result<String> {
        // The server limits a slow client by itself.
        let job = self.job(self.request(command), None).with_lifetime(Lifetime::Persistent);
        let reader = StreamReader::new(body.map_err(io::Error::other));
        let source = InputFile::of_body(Box::new(reader), MAX_FILE_BYTES).with_name(name);
        Ok(source.upload(&job, &job.client().reach().await?).await?.token)
    }
}

/// Some clients send the whole path.
fn last_part(file_name: &str) -> Option<String> {
    let name = file_name.rsplit(['/', '\\']).next()?;
    (!name.trim().is_empty()).then(|| name.to_owned())
}

async fn perform(mut job: Job, head: &Parts, has_upload: bool) -> Result<Response> {
    drivers::complete_arguments(&mut job).await?;
    if job.command.is(rpc::Watch) {
        return events::stream(job, &head.headers).await;
    }
    if job.command.is(rpc::StoreExport) {
        return download::export(job).await;
    }
    if job.command.is(rpc::MessagesDownload) && job.arguments.get("list") != Some(&true.into()) {
        return download::file(job).await;
    }
    let reply = if has_upload {
        drivers::run_with(&mut job, |job| attach::run_uploaded(job).boxed()).await?
    } else {
        drivers::run(&mut job).await?
    };
    enveloped(&job, reply)
}

fn enveloped(job: &Job, reply: Reply) -> Result<Response> {
    let mut envelope = job.finish(reply.envelope.unwrap_or_default());
    let is_waiting = reply.exit == Exit::WorkflowBlocked || envelope["item"]["outbox"].is_object();
    job.console.select_fields(job.command, &mut envelope);
    let status = if is_waiting { StatusCode::ACCEPTED } else { StatusCode::OK };
    Ok(answer::json(status, job.console.json_text(&envelope)?))
}
