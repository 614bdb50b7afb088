//! The gateway's description in OpenAPI 3.1, from the command table.

use serde_json::{Map, Value, json};
use wa_common::schema::Types;
use wa_common::time::DURATION_FORMS;
use wa_common::{OperationId, VERSION};
use wa_proto::{Command, rpc};

use super::events::{self, LAST_EVENT_ID};
use super::input::{self, IDEMPOTENCY_KEY, SCOPE_ID};
use super::route;
use crate::reference::flags;

const SUMMARY: &str = "The commands that a grant can have. Arguments come in the query string, or \
                       in the body of a POST. An answer is the envelope that `wa --json` prints.";

pub fn document() -> Value {
    let mut types = Types::at("#/components/schemas/");
    let mut paths = Map::new();
    for command in route::served() {
        let mut item = json!({
            "parameters": [{ "$ref": "#/components/parameters/profile" }],
            "post": operation(command, &mut types, false),
        });
        if route::is_read(command) {
            item["get"] = operation(command, &mut types, true);
        }
        paths.insert(format!("/v1/{{profile}}/{}", command.path.replace(' ', "/")), item);
    }
    let responses = failures(&types.failure());
    json!({
        "openapi": "3.1.0",
        "info": { "title": "wa", "version": VERSION, "description": SUMMARY },
        "security": [{ "grant": [] }],
        "paths": paths,
        "components": {
            "schemas": types.into_definitions(),
            "responses": responses,
            "parameters": { "profile": {
                "name": "profile",
                "in": "path",
                "required": true,
                "description": "The profile of the token's grant.",
                "schema": { "type": "string" },
            } },
            "securitySchemes": { "grant": {
                "type": "http",
                "scheme": "bearer",
                "description": "The token from `wa PROFILE grants create`.",
            } },
        },
    })
}

fn operation(command: &Command, types: &mut Types, is_get: bool) -> Value {
    let arguments = arguments(command, types);
    let name = command.path.replace([' ', '-'], "_");
    let mut parameters = headers(command);
    let mut operation = json!({
        "operationId": if is_get { format!("get_{name}") } else { name },
        "tags": [command.resource()],
        "summary": command.summary(),
        "description": command.help,
        "responses": responses(command, types),
    });
    if is_get {
        parameters.extend(in_query(&arguments));
    } else {
        let is_required = arguments["required"] != json!([]) || !command.needs_one_of.is_empty();
        let content = bodies(command, arguments);
        operation["requestBody"] = json!({ "required": is_required, "content": content });
    }
    operation["parameters"] = parameters.into();
    operation
}

fn arguments(command: &Command, types: &mut Types) -> Value {
    let mut schema = types.arguments(command);
    let Some(properties) = schema["properties"].as_object_mut() else { return schema };
    properties.retain(|name, _| command.arg(name).is_some_and(input::is_offered));
    let mut add = |name: &str, kind: &str, description: &str| {
        properties.insert(name.to_owned(), json!({ "type": kind, "description": description }));
    };
    // `fields` is left out: an answer that it has cut down would not fit its schema.
    add("timeout", "string", &format!("The time limit, such as {DURATION_FORMS}."));
    if command.is_write() {
        add("operation_id", "string", flags::OPERATION_ID.doc);
    }
    if command.changes_anything() {
        add("yes", "boolean", "Answers `ask`, if the grant may confirm.");
        add("allow_dangerous", "boolean", "The same, for a deletion too.");
    }
    schema
}

fn in_query(arguments: &Value) -> Vec<Value> {
    let mut parameters = Vec::new();
    for (name, schema) in arguments["properties"].as_object().into_iter().flatten() {
        let mut required = arguments["required"].as_array().into_iter().flatten();
        parameters.push(json!({
            "name": name,
            "in": "query",
            "required": required.any(|required| required == name),
            "description": schema["description"],
            "schema": schema,
        }));
    }
    parameters
}

fn headers(command: &Command) -> Vec<Value> {
    let (name, description) = if command.is_write() {
        (IDEMPOTENCY_KEY, flags::OPERATION_ID.doc)
    } else if let Some(arg) = command.arg(SCOPE_ID) {
        (IDEMPOTENCY_KEY, arg.field.doc)
    } else if command.is(rpc::Watch) {
        (LAST_EVENT_ID, "Resume behind the event with this id. It takes the place of `after`.")
    } else {
        return Vec::new();
    };
    let schema = json!({ "type": "string", "minLength": 1, "maxLength": OperationId::MAX_BYTES });
    vec![json!({ "name": name, "in": "header", "description": description, "schema": schema })]
}

fn bodies(command: &Command, arguments: Value) -> Value {
    let mut content = json!({ "application/json": { "schema": arguments } });
    if let Some(file) = input::file_argument(command) {
        let mut form = arguments;
        form["properties"][file.field.name] = json!({
            "type": "string",
            "format": "binary",
            "description": "A file of up to 2 GB. It can also be the whole body, with the other \
                            arguments in the query string. Where a command takes several, \
                            repeat this part.",
        });
        content["multipart/form-data"] = json!({ "schema": form });
    }
    content
}

fn responses(command: &Command, types: &mut Types) -> Value {
    let envelope = json!({ "application/json": { "schema": types.envelope(command) } });
    let any_file = json!({ "schema": { "type": "string", "format": "binary" } });
    let mut responses = if command.is(rpc::Watch) {
        json!({ "200": {
            "description": "Server-sent events. The `data` of each is a Change, and its `id` the cursor.",
            "content": { events::MEDIA_TYPE: { "schema": { "type": "string" } } },
        } })
    } else if command.is(rpc::StoreExport) {
        json!({ "200": { "description": "The export.", "content": { "*/*": any_file } } })
    } else if command.is(rpc::MessagesDownload) {
        let mut content = envelope.clone();
        content["*/*"] = any_file;
        json!({ "200": { "description": "The file, or with `list` the envelope.", "content": content } })
    } else {
        json!({ "200": { "description": "The envelope.", "content": envelope } })
    };
    let may_wait = command.arg("queue").is_some() || command.is_beside(rpc::WorkflowsRun);
    if may_wait && command.changes_anything() {
        let description = "It waits in the outbox or at a gate, and is not done yet.";
        responses["202"] = json!({ "description": description, "content": envelope });
    }
    let failure = |name: &str| json!({ "$ref": format!("#/components/responses/{name}") });
    responses["401"] = failure("Unauthorized");
    if command.changes_anything() {
        responses["424"] = failure("NotToBeRepeated");
    }
    responses["4XX"] = failure("Failure");
    responses["5XX"] = failure("Failure");
    responses
}

fn failures(failure: &Value) -> Value {
    let schema =
        json!({ "type": "object", "properties": { "error": failure }, "required": ["error"] });
    let content = json!({ "application/json": { "schema": schema } });
    json!({
        "Failure": {
            "description": "Branch on `error.reason`. `error.retry.safe` says whether to try again.",
            "headers": { "Retry-After": {
                "description": "The seconds to wait. It is there only if a repeat is safe.",
                "schema": { "type": "integer" },
            } },
            "content": content,
        },
        "Unauthorized": { "description": "The token is missing, wrong or over.", "content": content },
        "NotToBeRepeated": {
            "description": "It failed in a way that a blind repeat does not mend, or its outcome is \
                            unknown. Repeat it only with the same Idempotency-Key, or with \
                            `error.details.operation_id`.",
            "content": content,
        },
    })
}
