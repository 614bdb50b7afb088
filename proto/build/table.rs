//! Emits the command table, the description of each type, and one marker type per command.

use heck::{ToShoutySnakeCase, ToUpperCamelCase};
use prost_reflect::{EnumDescriptor, FieldDescriptor, Kind, MessageDescriptor};

use crate::model::{self, Api, Command, JsonRole, Options};

pub fn emit(api: &Api) -> String {
    let mut commands: String = api.commands.iter().map(command).collect();
    commands = format!("pub static COMMANDS: &[Command] = &[{commands}];");
    let types: String = api.messages.iter().map(message_type).collect();
    let envelopes: String = api.messages.iter().map(envelope).collect();
    let enums: String = api.enums.iter().map(named).collect();
    let markers: String = api.commands.iter().enumerate().map(marker).collect();
    let mut writes = String::new();
    let mut others = String::new();
    for command in api.commands.iter().filter(|command| !command.options.is("local")) {
        let is_write = command.options.names("effects").iter().any(|name| name == "remote_write");
        let list = if is_write { &mut writes } else { &mut others };
        *list += &(marker_name(command) + " ");
    }
    format!(
        "/// Every command, grouped by resource.
        {commands}
        /// The description of each message type.
        pub mod types {{ use super::*; {types} }}
        /// One type per command, for calling or handling it with its own request and response.
        pub mod rpc {{ use super::*; {markers} }}
        {envelopes} {enums}
        /// Calls a macro with the names in [`rpc`] of all commands that the daemon serves:
        /// the writes, a semicolon, and the others.
        #[macro_export]
        macro_rules! served_rpcs {{ ($then:ident) => {{ $then! {{ {writes}; {others} }} }}; }}"
    )
}

fn marker_name(command: &Command) -> String {
    command.path().to_upper_camel_case()
}

fn marker((index, command): (usize, &Command)) -> String {
    format!(
        "#[doc = {doc:?}] pub struct {name};
        impl Rpc for {name} {{
            type Request = v1::{request};
            type Response = v1::{response};
            const INDEX: usize = {index};
        }}\n",
        doc = format!("`{}`", command.path()),
        name = marker_name(command),
        request = command.method.input().name(),
        response = command.method.output().name(),
    )
}

fn command(command: &Command) -> String {
    let (options, method) = (&command.options, &command.method);
    let variants = |option: &str, kind: &str| {
        let names = options.names(option).into_iter();
        names.map(|name| format!("v1::{kind}::{},", name.to_upper_camel_case())).collect::<String>()
    };
    let switches = [
        "no_profile",
        "local",
        "report",
        "hidden",
        "asks",
        "diagnostic",
        "owner_only",
        "shows_limits",
        "takes_format",
    ];
    format!(
        "Command {{ path: {path:?}, help: {help:?}, examples: &{examples:?}, effects: &[{effects}],
            lifetime: {lifetime} {switches} method: {method:?}, streams: {streams},
            continues: &{continues:?}, args: &[{args}], result: &types::{result},
            needs_one_of: &{needs_one_of:?}, mcp_tool: {mcp_tool:?}, under_grant: {under_grant}
            encode: crate::table::encode::<v1::{request}>,
            decode_request: crate::table::decode_request::<v1::{request}>,
            decode: crate::table::decode::<v1::{response}> }},\n",
        path = command.path(),
        help = command.comment(),
        examples = options.texts("examples"),
        continues = options.texts("continues"),
        needs_one_of = options.texts("needs_one_of"),
        mcp_tool = options.optional_text("mcp_tool"),
        effects = variants("effects", "Effect"),
        under_grant = variants("under_grant", "UnderGrant"),
        lifetime = variants("lifetime", "Lifetime"),
        switches = booleans(options, &switches),
        method = format!("/{}/{}", method.parent_service().full_name(), method.name()),
        streams = method.is_server_streaming(),
        args = command.args().iter().map(arg).collect::<String>(),
        result = method.output().name().to_shouty_snake_case(),
        request = method.input().name(),
        response = method.output().name(),
    )
}

fn arg(declared: &FieldDescriptor) -> String {
    let options = Options::arg(declared);
    let switches = [
        "required",
        "stdin",
        "sensitive",
        "target",
        "incidental",
        "client",
        "value_optional",
        "future",
        "owner_only",
        "names_message",
    ];
    format!(
        "Arg {{ field: {field} flag: {flag:?}, position: {position:?}, {switches}
            default: {default:?}, value_name: {value_name:?}, min: {min:?}, max: {max:?},
            path: v1::PathKind::{path}, conflicts: &{conflicts:?}, needs: {needs:?},
            only_with: {only_with:?}, overflow: {overflow:?} }},",
        field = field(declared),
        flag = model::flag(declared),
        position = options.number("position"),
        switches = booleans(&options, &switches),
        default = options.optional_text("default"),
        value_name = options.optional_text("value_name"),
        path = options.names("path").concat().to_upper_camel_case(),
        conflicts = options.texts("conflicts"),
        needs = options.optional_text("needs"),
        only_with = options.optional_text("only_with"),
        overflow = options.optional_text("overflow"),
        min = options.number("min"),
        max = options.number("max"),
    )
}

fn booleans(options: &Options, names: &[&str]) -> String {
    names.iter().map(|name| format!("{name}: {},", options.is(name))).collect()
}

fn message_type(message: &MessageDescriptor) -> String {
    format!(
        "pub static {}: Type = Type {{ name: {:?}, doc: {:?}, fields: &[{}] }};\n",
        message.name().to_shouty_snake_case(),
        message.name(),
        model::comment(&message.parent_file(), message.path()),
        model::json_fields(message).iter().map(field).collect::<String>(),
    )
}

fn field(field: &FieldDescriptor) -> String {
    let kind = match field.kind() {
        Kind::Bool => "Bool".to_owned(),
        Kind::String => "Text".to_owned(),
        Kind::Double | Kind::Float => "Number".to_owned(),
        Kind::Enum(item) => format!("Enum(<v1::{} as Named>::NAMES)", item.name()),
        Kind::Message(message) => model::scalar(&message).map_or_else(
            || format!("Object(&types::{})", message.name().to_shouty_snake_case()),
            str::to_owned,
        ),
        _ => "Integer".to_owned(),
    };
    let JsonRole::Key(name) = model::json_role(field) else { unreachable!("only keys are listed") };
    format!(
        "Field {{ name: {name:?}, doc: {:?}, kind: Kind::{kind}, repeated: {}, optional: {} }},",
        model::field_comment(field),
        field.is_list(),
        field.supports_presence() || field.kind().as_enum().is_some(),
    )
}

/// Gives the pipeline access to the `Call` of a request and the `Notes` of a response.
fn envelope(message: &MessageDescriptor) -> String {
    const TO_BYTES: &str = "fn to_bytes(&self) -> Vec<u8> { prost::Message::encode_to_vec(self) }";
    let accessor = |field: FieldDescriptor| {
        let (role, kind, others) = match model::message_name(&field)?.as_str() {
            "Call" => ("Request", "Call", ""),
            "Notes" => ("Answer", "Notes", TO_BYTES),
            _ => return None,
        };
        Some(format!(
            "impl {role} for v1::{} {{
                fn {field}_mut(&mut self) -> &mut v1::{kind} {{ self.{field}.get_or_insert_default() }}
                {others}
            }}\n",
            message.name(),
            field = field.name(),
        ))
    };
    message.fields().filter_map(accessor).collect()
}

fn named(item: &EnumDescriptor) -> String {
    let numbers = item.values().map(|value| value.number()).filter(|&number| number != 0);
    let names: Vec<_> = numbers.map(|number| (number, model::value_name(item, number))).collect();
    format!("impl Named for v1::{} {{ const NAMES: Names = &{names:?}; }}\n", item.name())
}
