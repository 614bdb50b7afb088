//! The shape of the generated command table, and the questions that it answers.

use prost::Message;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::COMMANDS;
use crate::names::Names;
use crate::v1::{Call, Effect, Lifetime, Notes, PathKind, UnderGrant};

/// A command's arguments by field name, in their JSON form.
pub type Arguments = Map<String, Value>;

/// One command. `wa/v1/options.proto` explains the fields that come from its declaration.
pub struct Command {
    pub path: &'static str,
    /// The RPC's comment: a summary, then any further paragraphs.
    pub help: &'static str,
    pub examples: &'static [&'static str],
    pub effects: &'static [Effect],
    pub lifetime: Lifetime,
    pub no_profile: bool,
    pub local: bool,
    pub report: bool,
    pub hidden: bool,
    pub asks: bool,
    pub diagnostic: bool,
    pub owner_only: bool,
    pub shows_limits: bool,
    pub under_grant: UnderGrant,
    pub takes_format: bool,
    pub needs_one_of: &'static [&'static str],
    pub mcp_tool: Option<&'static str>,
    pub continues: &'static [&'static str],
    /// The gRPC path, such as `/wa.v1.Messages/Send`.
    pub method: &'static str,
    /// The daemon sends frames before the final answer.
    pub streams: bool,
    pub args: &'static [Arg],
    pub result: &'static Type,
    /// Turns arguments into the encoded request.
    pub encode: fn(Arguments, Call) -> serde_json::Result<Vec<u8>>,
    /// Turns an encoded request into its `Call` and the JSON form of its other fields.
    pub decode_request: fn(&[u8]) -> serde_json::Result<(Call, Value)>,
    /// Turns an encoded response into its JSON envelope.
    pub decode: fn(&[u8]) -> serde_json::Result<Value>,
}

impl Command {
    pub fn by_path(path: &str) -> Option<&'static Self> {
        COMMANDS.iter().find(|command| command.path == path)
    }

    pub fn is<R: Rpc>(&self, _: R) -> bool {
        self.method == R::command().method
    }

    /// The first word of its path.
    pub fn resource(&self) -> &'static str {
        self.path.split(' ').next().unwrap_or_default()
    }

    /// Whether it has the same resource as another command.
    pub fn is_beside<R: Rpc>(&self, _: R) -> bool {
        self.resource() == R::command().resource()
    }

    pub fn summary(&self) -> &'static str {
        self.help.lines().next().unwrap_or_default()
    }

    /// The path with dots: its permission key, and its `kind` in the journal.
    pub fn key(&self) -> String {
        self.path.replace(' ', ".")
    }

    pub fn has(&self, effect: Effect) -> bool {
        self.effects.contains(&effect)
    }

    /// Whether it changes something in WhatsApp, and so takes an operation id.
    pub fn is_write(&self) -> bool {
        self.has(Effect::RemoteWrite)
    }

    /// Whether it changes anything at all, here or in WhatsApp.
    pub fn changes_anything(&self) -> bool {
        [Effect::RemoteWrite, Effect::LocalWrite, Effect::Link].into_iter().any(|it| self.has(it))
    }

    pub fn is_list(&self) -> bool {
        self.result.field("items").is_some()
    }

    /// Whether it takes `--limit`, `--cursor` and `--all`.
    pub fn is_paged(&self) -> bool {
        self.arg("cursor").is_some()
    }

    pub fn arg(&self, name: &str) -> Option<&'static Arg> {
        self.args.iter().find(|arg| arg.field.name == name)
    }

    /// The type of `item`, or of one of `items`.
    pub fn item_type(&self) -> Option<&'static Type> {
        match self.result.field("item").or(self.result.field("items"))?.kind {
            Kind::Object(item) => Some(item),
            _ => None,
        }
    }
}

/// One argument. `wa/v1/options.proto` explains the fields.
pub struct Arg {
    pub field: Field,
    /// Its long flag without the dashes; unused for a positional argument.
    pub flag: &'static str,
    pub position: Option<u32>,
    pub required: bool,
    pub stdin: bool,
    pub sensitive: bool,
    pub target: bool,
    pub incidental: bool,
    pub client: bool,
    pub value_optional: bool,
    pub future: bool,
    pub names_message: bool,
    pub owner_only: bool,
    pub path: PathKind,
    pub conflicts: &'static [&'static str],
    pub needs: Option<&'static str>,
    pub only_with: Option<&'static str>,
    pub overflow: Option<&'static str>,
    pub default: Option<&'static str>,
    pub value_name: Option<&'static str>,
    pub min: Option<u64>,
    pub max: Option<u64>,
}

impl Arg {
    /// The placeholder for its value in help texts.
    pub fn placeholder(&self) -> String {
        match (self.value_name, &self.field.kind) {
            (Some(name), _) => name.to_owned(),
            _ if self.path == PathKind::Folder => "DIR".to_owned(),
            _ if self.is_path() => "FILE".to_owned(),
            (None, Kind::Time) => "TIME".to_owned(),
            (None, Kind::Span) => "DURATION".to_owned(),
            (None, Kind::Json) => "JSON".to_owned(),
            (None, _) => self.field.name.to_uppercase(),
        }
    }

    /// Whether it names a file or a folder, which only `wa` opens.
    pub fn is_path(&self) -> bool {
        self.path != PathKind::Unspecified
    }

    /// How a person would name it: `CHAT` or `--since`.
    pub fn label(&self) -> String {
        if self.position.is_some() { self.placeholder() } else { format!("--{}", self.flag) }
    }
}

/// A message type, as it appears in JSON.
pub struct Type {
    pub name: &'static str,
    pub doc: &'static str,
    pub fields: &'static [Field],
}

impl Type {
    pub fn field(&self, name: &str) -> Option<&'static Field> {
        self.fields.iter().find(|field| field.name == name)
    }
}

pub struct Field {
    pub name: &'static str,
    pub doc: &'static str,
    pub kind: Kind,
    pub repeated: bool,
    /// Its key is left out when it is unset.
    pub optional: bool,
}

pub enum Kind {
    Bool,
    Integer,
    Number,
    Text,
    Time,
    Span,
    Json,
    Enum(Names),
    Object(&'static Type),
}

/// A command as a type.
pub trait Rpc: Send + Sync + 'static {
    type Request: Request;
    type Response: Answer;
    /// Its place in [`COMMANDS`].
    const INDEX: usize;

    fn command() -> &'static Command {
        &COMMANDS[Self::INDEX]
    }
}

pub trait Request: Message + Default + Clone + Serialize + DeserializeOwned + 'static {
    fn call_mut(&mut self) -> &mut Call;
}

pub trait Answer: Message + Default + Serialize + 'static {
    fn notes_mut(&mut self) -> &mut Notes;
    /// Unlike `encode_to_vec`, this is compiled here, so an unoptimised caller does not slow it.
    fn to_bytes(&self) -> Vec<u8>;
}

impl Call {
    /// In `uses`, it stands for `agent`, `grant` and a token. A daemon that ignored them would give
    /// the caller the owner's rights.
    pub const USES_AGENT: &str = "call.agent";

    /// What `uses` must be in a request with these arguments.
    pub fn uses_with(&self, arguments: &Arguments) -> Vec<String> {
        let mut uses: Vec<_> = arguments.keys().cloned().collect();
        if self.agent {
            uses.push(Self::USES_AGENT.to_owned());
        }
        uses
    }
}

/// Any response, as far as its notes go.
#[derive(Message)]
pub struct Noted {
    #[prost(message, tag = "15")]
    pub notes: Option<Notes>,
}

pub(crate) fn decode_request<R: Request>(bytes: &[u8]) -> serde_json::Result<(Call, Value)> {
    let mut request = R::decode(bytes).map_err(serde::de::Error::custom)?;
    Ok((std::mem::take(request.call_mut()), serde_json::to_value(request)?))
}

pub(crate) fn encode<R: Request>(arguments: Arguments, call: Call) -> serde_json::Result<Vec<u8>> {
    let uses = call.uses_with(&arguments);
    let mut request: R = serde_json::from_value(Value::Object(arguments))?;
    *request.call_mut() = Call { uses, ..call };
    Ok(request.encode_to_vec())
}

pub(crate) fn decode<A: Answer>(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::to_value(A::decode(bytes).map_err(serde::de::Error::custom)?)
}
