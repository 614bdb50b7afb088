//! Reads commands, types, comments and options out of the compiled descriptors.

use prost_reflect::{
    DescriptorPool, DynamicMessage, EnumDescriptor, FieldDescriptor, FileDescriptor, Kind,
    MessageDescriptor, MethodDescriptor, ReflectMessage, Value,
};

/// Types whose Rust form and JSON form are written by hand in `src/scalars.rs`.
pub const SCALARS: [(&str, &str); 3] = [
    ("google.protobuf.Timestamp", "Time"),
    ("google.protobuf.Duration", "Span"),
    ("wa.v1.Json", "Json"),
];

/// Fields that mean the same wherever they appear, and so need no comment there.
const ENVELOPE: [&str; 4] = ["Call", "Paging", "Page", "Notes"];

pub struct Api {
    pub commands: Vec<Command>,
    pub messages: Vec<MessageDescriptor>,
    pub enums: Vec<EnumDescriptor>,
}

impl Api {
    pub fn read(pool: &DescriptorPool) -> Self {
        let is_api = |file: FileDescriptor| {
            file.package_name() == "wa.v1" && !file.name().ends_with("/options.proto")
        };
        let mut commands: Vec<_> = pool
            .services()
            .flat_map(|service| service.methods().collect::<Vec<_>>())
            // What streams from the caller is a transfer that serves commands, and is none itself.
            .filter(|method| !method.is_client_streaming())
            .map(|method| Command { options: Options::of(method.options(), "command"), method })
            .collect();
        // The sort is stable, so the actions of a resource keep the order of their declaration.
        commands.sort_by_key(|command| command.path().split(' ').next().map(str::to_owned));
        Self {
            commands,
            messages: pool
                .all_messages()
                .filter(|message| is_api(message.parent_file()) && scalar(message).is_none())
                .collect(),
            enums: pool.all_enums().filter(|item| is_api(item.parent_file())).collect(),
        }
    }
}

pub struct Command {
    pub method: MethodDescriptor,
    pub options: Options,
}

impl Command {
    pub fn path(&self) -> String {
        self.options.text("path")
    }

    pub fn comment(&self) -> String {
        comment(&self.method.parent_file(), self.method.path())
    }

    /// The fields that a caller sets: the request's own first, then those of its `Paging`.
    pub fn args(&self) -> Vec<FieldDescriptor> {
        let mut args = json_fields(&self.method.input());
        args.sort_by_key(|field| field.parent_message().name() == "Paging");
        args
    }
}

/// The value of one of our option extensions; all defaults where it is absent.
pub struct Options(DynamicMessage);

impl Options {
    fn of(options: DynamicMessage, name: &str) -> Self {
        let pool = options.descriptor().parent_pool().clone();
        let extension = pool.get_extension_by_name(&format!("wa.v1.{name}")).expect("declared");
        Self(options.get_extension(&extension).as_message().expect("a message").clone())
    }

    pub fn arg(field: &FieldDescriptor) -> Self {
        Self::of(field.options(), "arg")
    }

    fn json(field: &FieldDescriptor) -> Self {
        Self::of(field.options(), "json")
    }

    fn value(&self, name: &str) -> Value {
        self.0.get_field_by_name(name).expect("declared in options.proto").into_owned()
    }

    pub fn text(&self, name: &str) -> String {
        self.value(name).as_str().expect("a string").to_owned()
    }

    pub fn optional_text(&self, name: &str) -> Option<String> {
        Some(self.text(name)).filter(|text| !text.is_empty())
    }

    pub fn is(&self, name: &str) -> bool {
        self.value(name).as_bool().expect("a bool")
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        let value = self.0.has_field_by_name(name).then(|| self.value(name))?;
        value.as_u64().or(value.as_u32().map(u64::from))
    }

    pub fn texts(&self, name: &str) -> Vec<String> {
        self.list(name).iter().filter_map(|value| value.as_str().map(str::to_owned)).collect()
    }

    /// The names of an enum option's values, without the enum's prefix.
    pub fn names(&self, name: &str) -> Vec<String> {
        let field = self.0.descriptor().get_field_by_name(name).expect("declared in options.proto");
        let Kind::Enum(item) = field.kind() else { panic!("{name} is no enum") };
        let numbers = self.list(name).into_iter().filter_map(|value| value.as_enum_number());
        numbers.map(|number| value_name(&item, number)).collect()
    }

    fn list(&self, name: &str) -> Vec<Value> {
        match self.value(name) {
            Value::List(values) => values,
            value => vec![value],
        }
    }
}

/// How a field appears in JSON.
pub enum JsonRole {
    Key(String),
    Flatten,
    Skip,
}

pub fn json_role(field: &FieldDescriptor) -> JsonRole {
    let options = Options::json(field);
    match message_name(field).as_deref() {
        Some("Call") => JsonRole::Skip,
        Some("Paging" | "Notes") => JsonRole::Flatten,
        _ if options.is("skip") || field.kind() == Kind::Bytes => JsonRole::Skip,
        _ if options.is("flatten") => JsonRole::Flatten,
        _ if options.text("name").is_empty() => JsonRole::Key(field.name().to_owned()),
        _ => JsonRole::Key(options.text("name")),
    }
}

/// The fields that become keys of the message's JSON object.
pub fn json_fields(message: &MessageDescriptor) -> Vec<FieldDescriptor> {
    let expand = |field: FieldDescriptor| match (json_role(&field), field.kind()) {
        (JsonRole::Flatten, Kind::Message(inner)) => json_fields(&inner),
        (JsonRole::Key(_), _) => vec![field],
        _ => vec![],
    };
    message.fields().flat_map(expand).collect()
}

pub fn flag(field: &FieldDescriptor) -> String {
    let declared = Options::arg(field).text("flag");
    if declared.is_empty() { field.name().replace('_', "-") } else { declared }
}

pub fn message_name(field: &FieldDescriptor) -> Option<String> {
    field.kind().as_message().map(|message| message.name().to_owned())
}

pub fn is_envelope(field: &FieldDescriptor) -> bool {
    message_name(field).is_some_and(|name| ENVELOPE.contains(&name.as_str()))
}

pub fn scalar(message: &MessageDescriptor) -> Option<&'static str> {
    SCALARS.iter().find(|(name, _)| *name == message.full_name()).map(|(_, rust)| *rust)
}

/// `MESSAGE_KIND_VIEW_ONCE` of `MessageKind` is `view_once`.
pub fn value_name(item: &EnumDescriptor, number: i32) -> String {
    let prefix = format!("{}_", heck::AsShoutySnakeCase(item.name()));
    let value = item.get_value(number).expect("a declared value");
    value.name().strip_prefix(&prefix).unwrap_or(value.name()).to_lowercase()
}

pub fn field_comment(field: &FieldDescriptor) -> String {
    comment(&field.parent_file(), field.path())
}

/// The comment above a declaration, with each paragraph on one line.
pub fn comment(file: &FileDescriptor, path: &[i32]) -> String {
    let locations = file.file_descriptor_proto().source_code_info.iter();
    let location = locations.flat_map(|info| &info.location).find(|place| place.path == path);
    let text = location.map(|place| place.leading_comments()).unwrap_or_default();
    let unwrap = |paragraph: &str| paragraph.split_whitespace().collect::<Vec<_>>().join(" ");
    text.trim().split("\n\n").map(unwrap).collect::<Vec<_>>().join("\n\n")
}
