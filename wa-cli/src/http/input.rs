//! A request's arguments and options, from its query string, its headers and its body.

use std::time::Duration;

use hyper::HeaderMap;
use percent_encoding::percent_decode;
use serde_json::Value;
use wa_common::error::quoted;
use wa_common::time::{DURATION_FORMS, parse_duration};
use wa_common::{Error, OperationId, Reason, Result, details};
use wa_proto::table::Arguments;
use wa_proto::v1::{Call, PathKind};
use wa_proto::{Arg, Command};

use crate::console::Fields;
use crate::drivers::check_workflow_name;

pub const IDEMPOTENCY_KEY: &str = "Idempotency-Key";
/// The argument that does for a workflow what an operation id does for a write.
pub const SCOPE_ID: &str = "wf_run_id";

/// Whether a caller over HTTP may give the argument as a value. None of those names a file.
pub fn is_offered(arg: &Arg) -> bool {
    !arg.owner_only && matches!(arg.path, PathKind::Unspecified | PathKind::Workflow)
}

/// The argument that stands for the request's body, or for a part of it.
pub fn file_argument(command: &Command) -> Option<&'static Arg> {
    command.args.iter().find(|arg| arg.path == PathKind::File && !arg.client)
}

/// What a request has said so far.
pub struct Input {
    command: &'static Command,
    values: Arguments,
}

/// What the command line has as global flags.
#[derive(Default)]
pub struct Options {
    pub call: Call,
    pub timeout: Option<Duration>,
    pub fields: Option<Fields>,
}

impl Input {
    pub fn new(command: &'static Command) -> Self {
        Self { command, values: Arguments::new() }
    }

    pub fn add(&mut self, name: String, value: Value) -> Result<()> {
        let arg = self.command.arg(&name);
        if value.is_null() {
            return Ok(());
        }
        if let Some(arg) = arg {
            admit(self.command, arg, &value)?;
        }
        match (self.values.get_mut(&name), value) {
            (None, Value::String(one)) if arg.is_some_and(|arg| arg.field.repeated) => {
                self.values.insert(name, vec![one].into());
            }
            (None, value) => {
                self.values.insert(name, value);
            }
            (Some(Value::Array(earlier)), one @ Value::String(_)) => earlier.push(one),
            (Some(_), _) => {
                let message = format!("{} is given twice. Give it once.", quoted(&name));
                return Err(Error::new(Reason::ConflictingOptions, message));
            }
        }
        Ok(())
    }

    pub fn add_pairs(&mut self, encoded: &[u8]) -> Result<()> {
        pairs(encoded)?.into_iter().try_for_each(|(name, value)| self.add(name, value))
    }

    pub fn add_json(&mut self, body: &[u8]) -> Result<()> {
        let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let object: Arguments = serde_json::from_slice(json).map_err(|cause| {
            let message = format!(
                "The body is not a JSON object in UTF-8: see its line {}, column {}. A quotation \
                 mark or a line end in a text must be escaped.",
                cause.line(),
                cause.column()
            );
            Error::new(Reason::InputInvalid, message)
        })?;
        object.into_iter().try_for_each(|(name, value)| self.add(name, value))
    }

    pub fn finish(mut self, headers: &HeaderMap) -> Result<(Arguments, Options)> {
        let mut options = Options::default();
        if let Some(typed) = self.values.shift_remove("timeout") {
            let timeout = typed.as_str().and_then(parse_duration).filter(|it| !it.is_zero());
            let forms = format!("a duration such as {DURATION_FORMS}");
            options.timeout = Some(timeout.ok_or_else(|| invalid("timeout", &forms))?);
        }
        if let Some(typed) = self.take_text("fields")? {
            let fields = Fields::parse(&typed);
            options.fields = Some(fields.ok_or_else(|| invalid("fields", "a list like id,text"))?);
        }
        options.call.yes = self.take_switch("yes")?;
        options.call.allow_dangerous = self.take_switch("allow_dangerous")?;
        if self.command.is_write() {
            if let Some(id) = self.take_key("operation_id", headers)? {
                options.call.operation_id = OperationId::parse(&id)?.to_string();
            }
        } else if self.command.arg(SCOPE_ID).is_some()
            && let Some(id) = self.take_key(SCOPE_ID, headers)?
        {
            self.values.insert(SCOPE_ID.to_owned(), id.into());
        }
        Ok((self.values, options))
    }

    fn take_text(&mut self, name: &str) -> Result<Option<String>> {
        match self.values.shift_remove(name) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(_) => Err(invalid(name, "a text")),
        }
    }

    fn take_switch(&mut self, name: &str) -> Result<bool> {
        match self.values.shift_remove(name) {
            None => Ok(false),
            Some(value) if value == true || value == "true" => Ok(true),
            Some(value) if value == false || value == "false" => Ok(false),
            Some(_) => Err(invalid(name, "true or false")),
        }
    }

    /// The value of `name`, or else of the header that stands for it.
    fn take_key(&mut self, name: &str, headers: &HeaderMap) -> Result<Option<String>> {
        let mut key = self.take_text(name)?;
        for header in headers.get_all(IDEMPOTENCY_KEY) {
            let text = str::from_utf8(header.as_bytes());
            let text = text.map_err(|_| invalid(IDEMPOTENCY_KEY, "UTF-8 text"))?;
            // The IETF's draft has it in quotation marks, and most clients send it bare.
            let bare = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            let text = bare.unwrap_or(text);
            if key.get_or_insert_with(|| text.to_owned()) != text {
                let message = format!("{name} and {IDEMPOTENCY_KEY} differ. Give only one.");
                return Err(Error::new(Reason::ConflictingOptions, message));
            }
        }
        Ok(key)
    }
}

fn admit(command: &Command, arg: &Arg, value: &Value) -> Result<()> {
    let name = arg.field.name;
    if arg.owner_only {
        let message = format!("`{name}` is for the account's owner alone. Leave it out.");
        let error = Error::new(Reason::PermissionDenied, message);
        return Err(error.with(details::PERMISSION, command.key()));
    }
    if !is_offered(arg) {
        let advice = if arg.client {
            "Leave it out: the answer is the file."
        } else {
            "Send the file itself, as the body or as a part of multipart/form-data."
        };
        let message = format!("`{name}` would name a path on the gateway's machine. {advice}");
        return Err(Error::new(Reason::FileDenied, message).detail("argument", name));
    }
    if arg.path == PathKind::Workflow {
        check_workflow_name(value.as_str().unwrap_or_default())?;
    }
    Ok(())
}

/// A query string or a form. Bytes that are not UTF-8 are refused, since a stand-in for them would
/// be sent to someone.
pub fn pairs(encoded: &[u8]) -> Result<Vec<(String, Value)>> {
    let encoded = text(encoded.to_vec())?.replace('+', " ");
    let decoded = |part: &str| text(percent_decode(part.as_bytes()).collect());
    let mut pairs = Vec::new();
    for pair in encoded.split('&').filter(|pair| !pair.is_empty()) {
        pairs.push(match pair.split_once('=') {
            Some((name, value)) => (decoded(name)?, decoded(value)?.into()),
            // A name alone is a switch that is on.
            None => (decoded(pair)?, true.into()),
        });
    }
    Ok(pairs)
}

pub fn text(bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes)
        .map_err(|_| Error::new(Reason::InputInvalid, "An argument is not UTF-8 text. Convert it."))
}

fn invalid(name: &str, expected: &str) -> Error {
    Error::new(Reason::InvalidValue, format!("`{name}` takes {expected}.")).detail("argument", name)
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn any_text_comes_through_a_query_string(given in prop::collection::vec((".+", ".*"), 0..4)) {
            let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string().replace("%20", "+");
            let encoded: Vec<_> = given.iter().map(|(name, value)| format!("{}={}", encode(name), encode(value))).collect();
            prop_assert_eq!(pairs(encoded.join("&").as_bytes()), Ok(given.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect()));
        }
    }
}
