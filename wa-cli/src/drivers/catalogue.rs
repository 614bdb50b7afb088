//! `commands` and `commands info`.

use serde_json::Value;
use wa_common::{Result, schema};
use wa_proto::Command;
use wa_proto::v1::{
    CatalogueAnswer, CommandInfo, CommandInfoAnswer, CommandInfoRequest, ListCommandsRequest,
    SchemaCoverage,
};

use super::Reply;
use crate::job::Job;
use crate::{line, reference};

pub async fn list(job: &Job) -> Result<Reply> {
    let words = line::known_words(&job.request::<ListCommandsRequest>()?.path.join(" "))?;
    Reply::of(&CatalogueAnswer { item: Some(reference::catalogue(&words)), notes: None })
}

pub async fn info(job: &Job) -> Result<Reply> {
    let command = line::command_at(&job.request::<CommandInfoRequest>()?.path.join(" "))?;
    Reply::of(&CommandInfoAnswer { item: Some(info_of(command)), notes: None })
}

pub fn info_of(command: &Command) -> CommandInfo {
    let coverage =
        if schema::covers_result(command) { SchemaCoverage::Full } else { SchemaCoverage::Partial };
    CommandInfo {
        schema_version: reference::SCHEMA_VERSION,
        command: Some(reference::describe(command)),
        input_schema: Some(Value::from(schema::arguments(command)).into()),
        output_schema: Some(Value::from(schema::result(command)).into()),
        output_schema_coverage: coverage.into(),
    }
}
