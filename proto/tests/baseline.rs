//! Holds the served API to `baseline.txt`: what was released may be added to, and never changed.

use std::collections::BTreeSet;
use std::{env, fs};

use prost::Message;
use prost_types::{FileDescriptorProto, FileDescriptorSet};

const BASELINE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/baseline.txt");

fn served_files() -> Vec<FileDescriptorProto> {
    let files = FileDescriptorSet::decode(wa_proto::DESCRIPTORS).unwrap().file;
    let is_served = |name: &str| name.starts_with("wa/v1/") && !name.starts_with("wa/v1/local");
    files.into_iter().filter(|file| is_served(file.name())).collect()
}

/// One line for each thing that a client's generated code or JSON depends on.
fn promises(files: &[FileDescriptorProto]) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    let stream = |streams| if streams { "stream " } else { "" };
    for file in files {
        for service in &file.service {
            lines.extend(service.method.iter().map(|method| {
                let request =
                    format!("{}{}", stream(method.client_streaming()), method.input_type());
                let response =
                    format!("{}{}", stream(method.server_streaming()), method.output_type());
                format!("rpc {}.{} {request} -> {response}", service.name(), method.name())
            }));
        }
        for message in &file.message_type {
            lines.extend(message.field.iter().map(|field| {
                let label = match field.label().as_str_name() {
                    "LABEL_REPEATED" => "repeated ",
                    _ if field.proto3_optional() => "optional ",
                    _ => "",
                };
                let kind = field.type_name.as_deref().unwrap_or(field.r#type().as_str_name());
                format!(
                    "field {}.{} = {} {label}{kind}",
                    message.name(),
                    field.name(),
                    field.number()
                )
            }));
        }
        for value in file.enum_type.iter().flat_map(|item| &item.value) {
            lines.insert(format!("value {} = {}", value.name(), value.number()));
        }
    }
    lines
}

fn broken<'b>(baseline: &'b str, files: &[FileDescriptorProto]) -> Vec<&'b str> {
    let kept = promises(files);
    baseline.lines().filter(|line| !kept.contains(*line)).collect()
}

#[test]
fn everything_released_is_still_there() {
    let (baseline, files) = (fs::read_to_string(BASELINE).unwrap(), served_files());
    let broken = broken(&baseline, &files);
    assert!(broken.is_empty(), "clients rely on these, so keep them and add new ones: {broken:#?}");
    if env::var_os("UPDATE_BASELINE").is_some() {
        let lines = promises(&files).into_iter().map(|line| line + "\n");
        fs::write(BASELINE, lines.collect::<String>()).unwrap();
    }
}

#[test]
fn a_renumbered_field_is_noticed() {
    let (baseline, mut files) = (fs::read_to_string(BASELINE).unwrap(), served_files());
    let mut messages = files.iter_mut().flat_map(|file| &mut file.message_type);
    messages.find(|message| message.name() == "Call").unwrap().field[0].number = Some(99);
    assert_eq!(broken(&baseline, &files), ["field Call.profile = 1 TYPE_STRING"]);
}
