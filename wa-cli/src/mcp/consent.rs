//! Puts the question of an `ask` write to the person behind the client, by elicitation.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ElicitRequest, ElicitRequestParams, ElicitResult,
    ElicitationAction, InputRequest, InputRequiredResult, ProtocolVersion,
};
use serde::Deserialize;
use serde_json::{Value, json};
use wa_common::{Error, OperationId, Result};
use wa_mcp::Context;

use crate::job::Question;
use crate::views::is_hazard;

const FIELD: &str = "confirm";
const MAX_OPEN_QUESTIONS: usize = 64;

/// From protocol 2026-07-28 on, a server cannot call its client: it answers with the question, and
/// the client repeats the call with the reply. These are the questions that wait for that.
#[derive(Default)]
pub struct Consents(Mutex<VecDeque<Open>>);

struct Open {
    token: String,
    call: Value,
    question: Question,
}

pub enum Answer {
    Now(Question, bool),
    Later(CallToolResponse),
}

impl Consents {
    fn open(&self) -> MutexGuard<'_, VecDeque<Open>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn ask(
        &self,
        question: Question,
        request: &CallToolRequestParams,
        context: &Context,
    ) -> Result<Answer> {
        let elicitation = context.client_capabilities().and_then(|client| client.elicitation);
        if !elicitation.is_some_and(|modes| modes.supports_form()) {
            return Err(question.refusal(
                "This needs a yes from the account's owner, and this MCP client cannot ask them. \
                 They can run it at a terminal, or change the permission.",
            ));
        }
        let form = form(&question, request)?;
        if context.protocol_version().is_none_or(|version| version < ProtocolVersion::V_2026_07_28)
        {
            let reply = wa_mcp::elicit(context, form).await;
            return Ok(Answer::Now(question, reply.is_some_and(|reply| is_yes(&reply))));
        }
        let token = OperationId::generate().to_string();
        let mut open = self.open();
        open.truncate(MAX_OPEN_QUESTIONS - 1);
        open.push_front(Open { token: token.clone(), call: identity(request), question });
        let asked = [(FIELD.to_owned(), InputRequest::Elicitation(ElicitRequest::new(form)))];
        Ok(Answer::Later(InputRequiredResult::new(Some(asked.into()), Some(token)).into()))
    }

    /// The reply that a repeated call carries. It counts once, and only for the call that was asked about.
    pub fn redeem(&self, request: &CallToolRequestParams) -> Option<(Question, bool)> {
        let reply = request.input_responses.as_ref()?.get(FIELD)?;
        let token = request.request_state.as_ref()?;
        let call = identity(request);
        let mut open = self.open();
        let at = open.iter().position(|open| open.token == *token && open.call == call)?;
        Some((
            open.remove(at)?.question,
            ElicitResult::deserialize(reply).is_ok_and(|reply| is_yes(&reply)),
        ))
    }
}

fn identity(request: &CallToolRequestParams) -> Value {
    json!([request.name, request.arguments])
}

/// The person did not type the command, so they are shown all of it.
fn form(question: &Question, request: &CallToolRequestParams) -> Result<ElicitRequestParams> {
    let message = format!("{}\n\n{:#}", question.text, json!(request.arguments));
    let schema = json!({
        "type": "object",
        "properties": { FIELD: { "type": "boolean", "title": "Yes, do it" } },
        "required": [FIELD],
    });
    Ok(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: message.replace(|c| c != '\n' && is_hazard(c), "\u{fffd}"),
        requested_schema: serde_json::from_value(schema).map_err(Error::bug)?,
    })
}

fn is_yes(reply: &ElicitResult) -> bool {
    reply.action == ElicitationAction::Accept
        && reply.content.as_ref().is_some_and(|form| form[FIELD] == true)
}
