//! An envelope as the result of a tool.

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::Value;
use wa_common::Result;
use wa_proto::rpc;
use wa_proto::v1::Effect;

use super::compact;
use super::tools::DATA_NOTICE;
use crate::job::Job;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// The command line's envelope, as text and as structured content.
    Full,
    /// Text alone, without what a model has no use for.
    Compact,
    /// The same, with messages as rows.
    Rows,
}

pub fn of(job: &Job, envelope: Value, form: Form) -> Result<CallToolResult> {
    let mut envelope = job.finish(envelope);
    let picture = take_picture(job, &mut envelope);
    job.console.select_fields(job.command, &mut envelope);
    if form == Form::Rows {
        compact::messages_as_rows(job.command, &mut envelope);
    }
    if form != Form::Full {
        compact::trim_notes(&mut envelope);
    }
    let mut content = vec![ContentBlock::text(job.console.json_text(&envelope)?.trim_end())];
    content.extend(picture);
    if job.command.has(Effect::ShowsMessages) || job.arguments.contains_key("last_message") {
        content.push(ContentBlock::text(DATA_NOTICE));
    }
    let mut result = CallToolResult::success(content);
    result.structured_content = (form == Form::Full).then_some(envelope);
    Ok(result)
}

fn take_picture(job: &Job, envelope: &mut Value) -> Option<ContentBlock> {
    if !job.command.is(rpc::MessagesView) && !job.command.is(rpc::PicturesGet) {
        return None;
    }
    let jpeg = envelope["item"].as_object_mut()?.shift_remove("image")?;
    Some(ContentBlock::image(jpeg.as_str()?, "image/jpeg"))
}
