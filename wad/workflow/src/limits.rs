//! How large the parts of a workflow may be.

use std::time::Duration;

use serde_json::Value;
use wa_common::{Error, Reason, Result};

pub const NODES: usize = 100;
/// For all templates between two steps.
pub const PLANNING: Duration = Duration::from_secs(10);
/// An id and a node's name must fit one operation id together.
pub const ID_BYTES: usize = 64;
pub const NAME_BYTES: usize = 40;
pub const TEMPLATE_BYTES: usize = 8 << 10;
pub const SCHEMA_BYTES: usize = 32 << 10;
/// One input, answer or filled template, as JSON.
pub const VALUE_BYTES: usize = 256 << 10;
pub const STDOUT_BYTES: u32 = 256 << 10;
/// One step's arguments, or its result. A program's output may be there twice, as text and as JSON.
pub const STEP_BYTES: usize = 1 << 20;
/// Far below the depth at which a stored scope could not be read back.
pub const VALUE_DEPTH: usize = 32;
/// All that the steps of one scope record, so that `show` fits the default output limit.
pub const RECORDED_BYTES: usize = 2 << 20;
/// Older calls of gate tools are dropped past either of these.
pub const TOOL_CALLS: usize = 100;
pub const TOOL_CALL_BYTES: usize = 1 << 20;

/// Refuses a value that is too large or too deep to keep. `what` starts the sentence.
pub fn admit(what: &str, value: &Value) -> Result<()> {
    if !is_shallow(value) {
        let message = format!("{what} is nested more than {VALUE_DEPTH} deep. Flatten it.");
        return Err(Error::new(Reason::InputTooLarge, message).detail("limit", VALUE_DEPTH));
    }
    within(what, value.to_string().len(), VALUE_BYTES)
}

pub fn within(what: &str, bytes: usize, limit: usize) -> Result<()> {
    if bytes <= limit {
        return Ok(());
    }
    let message = format!("{what} is larger than {} KiB. Make it smaller.", limit >> 10);
    Err(Error::new(Reason::InputTooLarge, message).detail("limit", limit))
}

pub fn is_shallow(value: &Value) -> bool {
    fn fits(value: &Value, depth: usize) -> bool {
        match value {
            Value::Array(values) => depth > 0 && values.iter().all(|it| fits(it, depth - 1)),
            Value::Object(values) => depth > 0 && values.values().all(|it| fits(it, depth - 1)),
            _ => true,
        }
    }
    fits(value, VALUE_DEPTH)
}
