//! Runs one tool call, and gives the envelope or the error object that the command line would.

use std::sync::Arc;

use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wa_common::time::parse_duration;
use wa_common::{Error, OperationId, Reason, Result, details};
use wa_mcp::Context;
use wa_proto::table::Arguments;
use wa_proto::v1::Lifetime;
use wa_proto::{Command, Rpc, rpc};

use super::consent::Answer;
use super::result::{self, Form};
use super::tools::{Tool, input_schema};
use super::{Server, offer, slack};
use crate::console::{Console, Fields, items_of};
use crate::drivers::{self, catalogue};
use crate::job::{Job, Question, Request};
use crate::line;

/// The arguments of `wa_read` and `wa_write`.
#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields)]
struct Run {
    command: String,
    /// An object, or one as JSON text.
    arguments: Option<Value>,
    fields: Option<Value>,
    timeout: Option<String>,
    operation_id: Option<String>,
}

/// The arguments of `wa_commands`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Find {
    query: Option<String>,
    command: Option<String>,
    fields: Option<Value>,
}

impl Server {
    pub(super) async fn respond(
        &self,
        tool: Tool,
        request: CallToolRequestParams,
        context: &Context,
    ) -> CallToolResponse {
        self.try_respond(tool, &request, context).await.unwrap_or_else(|error| {
            let object = json!({ "error": error.failure() });
            CallToolResult::error(vec![ContentBlock::text(object.to_string())]).into()
        })
    }

    async fn try_respond(
        &self,
        tool: Tool,
        request: &CallToolRequestParams,
        context: &Context,
    ) -> Result<CallToolResponse> {
        let mut given = request.arguments.clone().unwrap_or_default();
        let run = match tool {
            Tool::Commands => {
                slack::drop_blank(&mut given);
                return self.find(parse(given)?).await.map(Into::into);
            }
            Tool::Typed(command) => {
                let arguments = Some(given.into());
                Run { command: command.path.to_owned(), arguments, ..Run::default() }
            }
            Tool::Read | Tool::Write => {
                slack::drop_blank(&mut given);
                parse(given)?
            }
        };
        let mut asked = self.request(tool, run).await?;
        if let Some((question, is_yes)) = self.consents.redeem(request) {
            question.redirect(&mut asked.0.command, &mut asked.0.arguments);
            question.apply_answer(is_yes, &mut asked.0.call)?;
        }
        let refusal = match self.perform(&asked).await {
            Ok(result) => return Ok(result.into()),
            Err(error) => error,
        };
        let question = Question::of(&refusal).ok_or(refusal)?;
        match self.consents.ask(question, request, context).await? {
            Answer::Later(response) => Ok(response),
            Answer::Now(question, is_yes) => {
                question.redirect(&mut asked.0.command, &mut asked.0.arguments);
                question.apply_answer(is_yes, &mut asked.0.call)?;
                self.perform(&asked).await.map(Into::into)
            }
        }
    }

    async fn request(&self, tool: Tool, run: Run) -> Result<(Request, Option<Fields>)> {
        let command = line::command_at(&run.command)?;
        let mut arguments = object(run.arguments)?;
        slack::drop_unneeded(command, &mut arguments);
        let chosen_fields = arguments.remove("fields").or(run.fields);
        offer::admit(command, &mut arguments, &self.terms.files)?;
        if !tool.runs(command) {
            let message = format!(
                "`{}` does not run through {}. Use {}.",
                command.path,
                tool.name(),
                Tool::of(command).name()
            );
            return Err(Error::new(Reason::InvalidValue, message));
        }
        self.permit_saving(command).await?;
        let inner_id = command.is_write().then(|| arguments.remove("operation_id")).flatten();
        let id = inner_id.map(parse).transpose()?.or(run.operation_id);
        let mut call = self.call();
        // A command that is no write has no journal entry, and ignoring the id would promise one.
        match id.as_deref().map(OperationId::parse).transpose()? {
            Some(_) if !command.is_write() => {
                return Err(invalid(format!("`{}` takes no operation_id", command.path)));
            }
            id => call.operation_id = id.map(|id| id.to_string()).unwrap_or_default(),
        }
        let timeout = run
            .timeout
            .map(|typed| parse_duration(&typed).ok_or_else(|| invalid("timeout is no duration")));
        let request = Request {
            arguments,
            call,
            timeout: timeout.transpose()?,
            ..self.plain_request(command)
        };
        Ok((request, fields(chosen_fields)?))
    }

    pub(super) fn plain_request(&self, command: &'static Command) -> Request {
        Request {
            command,
            profile: self.job.profile.clone(),
            arguments: Arguments::new(),
            call: self.call(),
            token: self.job.token.clone(),
            timeout: None,
            all_pages: false,
            max_input_bytes: None,
        }
    }

    /// Whoever names fields gets just those, and so no rows.
    fn form(&self, has_fields: bool) -> Form {
        match (self.terms.is_compact, has_fields) {
            (false, _) => Form::Full,
            (true, true) => Form::Compact,
            (true, false) => Form::Rows,
        }
    }

    async fn perform(
        &self,
        (request, fields): &(Request, Option<Fields>),
    ) -> Result<CallToolResult> {
        let mut job = self.job_for(request.clone(), fields.clone());
        if job.lifetime == Lifetime::Persistent {
            let message = format!("`{}` would never end. Give it a `count`.", job.command.path);
            return Err(Error::new(Reason::MissingArgument, message));
        }
        drivers::complete_arguments(&mut job).await?;
        let outcome = drivers::run(&mut job).await;
        // The lines that a feed gave before its time ran out are an answer, and hold the cursor.
        let lines = job.console.take_lines();
        let envelope = match outcome {
            Err(error) if lines.is_empty() || !error.is(Reason::TimedOut) => return Err(error),
            outcome => outcome.ok().and_then(|reply| reply.envelope),
        };
        result::of(&job, envelope.unwrap_or_else(|| list(lines)), self.form(fields.is_some()))
            .map_err(|error| job.trail.after_success(error))
    }

    pub(super) fn job_for(&self, request: Request, fields: Option<Fields>) -> Job {
        let console = Console::detached(fields, self.job.console.max_bytes());
        let mut job = drivers::job(request, Arc::clone(&self.job.installation), Arc::new(console));
        job.files = self.terms.files.clone();
        job
    }

    async fn find(&self, find: Find) -> Result<CallToolResult> {
        let offered = self.offered().await?;
        let mut envelope = if let Some(path) = find.command {
            let command = line::command_at(&path)?;
            if !offered.iter().any(|it| it.path == command.path) {
                let message = format!("`{}` is not available to this client.", command.path);
                return Err(Error::new(Reason::PermissionDenied, message)
                    .with(details::PERMISSION, command.key()));
            }
            let mut item = json!(catalogue::info_of(command));
            item["input_schema"] = input_schema(command).into();
            item["tool"] = Tool::of(command).name().into();
            json!({ "item": item })
        } else {
            let query = find.query.unwrap_or_default().to_lowercase();
            let score = |command: &Command| {
                let text = format!("{} {}", command.path, command.summary()).to_lowercase();
                query.split_whitespace().filter(|word| text.contains(word)).count()
            };
            // An agent's wording is rarely ours, so the commands with most of its words fit.
            let best = offered.iter().map(|it| score(it)).max().unwrap_or(0);
            let least = best.max((!query.trim().is_empty()).into());
            let fitting = offered.into_iter().filter(|command| score(command) >= least);
            list(fitting.map(|it| json!({ "path": it.path, "summary": it.summary(), "tool": Tool::of(it).name() })).collect())
        };
        if let Some(fields) = fields(find.fields)? {
            for item in items_of(&mut envelope) {
                *item = fields.select(item);
            }
        }
        let job = self.job_for(self.plain_request(rpc::Commands::command()), None);
        result::of(&job, envelope, self.form(true))
    }
}

fn object(given: Option<Value>) -> Result<Arguments> {
    let parsed: Option<Arguments> = match given {
        Some(Value::String(text)) => serde_json::from_str(&text).map_err(invalid)?,
        given => parse(given)?,
    };
    Ok(parsed.unwrap_or_default())
}

/// As the command line takes them, or as a list.
fn fields(given: Option<Value>) -> Result<Option<Fields>> {
    let typed: String = match given {
        None => return Ok(None),
        Some(list @ Value::Array(_)) => parse::<Vec<String>>(list)?.join(","),
        Some(text) => parse(text)?,
    };
    Fields::parse(&typed).map(Some).ok_or_else(|| invalid("fields is no list of fields"))
}

fn list(items: Vec<Value>) -> Value {
    json!({ "page": { "limit": items.len(), "has_more": false }, "items": items })
}

fn parse<T: DeserializeOwned>(given: impl Into<Value>) -> Result<T> {
    serde_json::from_value(given.into()).map_err(invalid)
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::new(Reason::InvalidValue, format!("The tool's arguments are wrong: {problem}."))
}
