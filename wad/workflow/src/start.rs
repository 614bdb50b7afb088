//! Checks a request to start a workflow, for a real start and for a dry run.

use std::io::{self, Read, Write};

use jiff::Timestamp;
use prost::Message;
use wa_common::Result;
use wa_proto::v1::RunWorkflowRequest;

use super::definition::Definition;
use super::gate;
use super::scope::Scope;

/// The scope that the request would start. Checking its templates can take seconds.
pub fn new_scope(request: &RunWorkflowRequest) -> Result<(Scope, Definition)> {
    let given = gate::given(request.input.as_ref(), &[])?;
    let definition = Definition::checked(&request.source, &request.file)?;
    let input = definition.admit(&given)?;
    let id = request.wf_run_id.as_deref();
    let scope = Scope::new(id, &definition.name, input, &request.folder, Timestamp::now())?;
    Ok((scope, definition))
}

/// Reads an encoded request, and writes the encoded failure that a start would give, if any.
pub fn check_from_stdin() -> io::Result<()> {
    let mut request = Vec::new();
    io::stdin().read_to_end(&mut request)?;
    if let Err(error) = new_scope(&RunWorkflowRequest::decode(request.as_slice())?) {
        io::stdout().write_all(&error.failure().encode_to_vec())?;
    }
    io::stdout().flush()
}
