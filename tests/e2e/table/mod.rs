//! What holds for every command, present and future. Each needs one entry in [`samples`].

mod effects;
mod samples;

use std::fs;
use std::process::Command as Program;

use nix::sys::signal::Signal;
use serde_json::{Map, Value, json};
use wa_proto::v1::{Effect, Lifetime};
use wa_proto::{Arg, COMMANDS, Command, Kind};
use wa_tests::{Bed, Ran, Running};

use self::effects::World;
use self::samples::Sample;

const READONLY: &str = r#"permissions."*" = "readonly""#;
/// A blocked workflow ends with this code, and prints its envelope all the same.
const BLOCKED: i32 = 15;

/// Puts each of an area's samples through all checks, in order and in one bed.
fn check(samples: &[Sample]) {
    let bed = Bed::linked();
    for Sample(path, prepare) in samples {
        let command = Command::by_path(path).unwrap_or_else(|| panic!("`{path}` is no command"));
        eprintln!("checking `{path}`");
        let arguments = prepare(&bed);
        let run = |flags: &[&str]| {
            let mut program =
                crate::systemd::with_stub_systemctl(&bed, &["--json", "--allow-dangerous"]);
            program.args(flags).args(path.split(' ')).args(&arguments);
            program
        };
        a_dry_run_starts_nothing_and_shows_no_text(&bed, command, run(&["--dry-run"]));
        under_readonly_it_is_refused_or_changes_nothing(&bed, command, run);
        let before = effects::at_whatsapp(&bed);
        its_output_fits_its_schema(&bed, command, run(&[]));
        if effects::at_whatsapp(&bed) != before {
            // A workflow's steps are commands, each with effects of its own.
            let declares = [Effect::RemoteWrite, Effect::Link].iter().any(|it| command.has(*it));
            assert!(declares || path.starts_with("workflows "), "`{path}` hides a write");
        }
    }
}

fn a_dry_run_starts_nothing_and_shows_no_text(bed: &Bed, command: &Command, mut program: Program) {
    let unused = bed.folder().join("no-state");
    let preview = Running::start(program.env("WA_STATE_DIR", &unused), "").finish().item();
    assert_eq!((&preview["dry_run"], &preview["command"]), (&json!(true), &json!(command.path)));
    assert!(!unused.exists(), "a dry run of `{}` touched the state folder", command.path);
    for arg in command.args.iter().filter(|arg| arg.sensitive || arg.stdin) {
        let shown = &preview["arguments"][arg.field.name];
        assert!(shown.is_null() || shown["hidden"] == true, "{preview:#}");
    }
}

/// Tries the sample, and then the sample with each of the command's switches.
fn under_readonly_it_is_refused_or_changes_nothing(
    bed: &Bed,
    command: &Command,
    program: impl Fn(&[&str]) -> Program,
) {
    let kept = bed.folder().join("kept.toml");
    fs::copy(bed.paths.settings_file(), &kept).unwrap();
    bed.settings(READONLY);
    if command.changes_anything() {
        Running::start(&mut program(&[]), "").finish().fails(5, "permission.denied");
    } else {
        bed.ready();
        let before = World::observe(bed);
        let switches = command.args.iter().filter(|arg| matches!(arg.field.kind, Kind::Bool));
        let mut switches: Vec<_> = switches.map(Arg::label).collect();
        let sample = program(&[]);
        // `--follow` never ends.
        switches.retain(|flag| flag != "--follow" && sample.get_args().all(|word| word != &**flag));
        let scratch = tempfile::tempdir_in(bed.folder()).unwrap();
        for switch in [None].into_iter().chain(switches.into_iter().map(Some)) {
            // Files that it saves must not be in the way of the next run.
            to_its_end(command, program(&[]).args(&switch).current_dir(&scratch));
            assert_eq!(World::observe(bed), before, "`{}` with {switch:?}", command.path);
        }
    }
    fs::rename(kept, bed.paths.settings_file()).unwrap();
}

/// Interrupts a persistent command after its first line, which then stands for its output.
fn to_its_end(command: &Command, program: &mut Program) -> Ran {
    let running = Running::start(program, "");
    if command.lifetime != Lifetime::Persistent {
        return running.finish();
    }
    let stdout = running.line().to_string();
    running.signal(Signal::SIGINT);
    Ran { stdout, ..running.finish() }
}

fn its_output_fits_its_schema(bed: &Bed, command: &Command, mut program: Program) {
    let ran = to_its_end(command, &mut program);
    let output = Ran { code: if ran.code == BLOCKED { 0 } else { ran.code }, ..ran }.ok();
    assert_ne!(output["items"], json!([]), "an empty list shows nothing about its items");

    let info = bed.wa(&["commands", "info", command.path]).item();
    assert!(jsonschema::draft202012::meta::is_valid(&info["input_schema"]));
    let validator = jsonschema::draft202012::new(&closed(info["output_schema"].clone())).unwrap();
    let problems: Vec<_> = validator.iter_errors(&output).map(|error| error.to_string()).collect();
    assert!(problems.is_empty(), "`{}`: {problems:#?}\n{output:#}", command.path);
}

/// The published schema leaves room for later fields. Today's output has no excuse for any.
fn closed(mut schema: Value) -> Value {
    schema["additionalProperties"] = false.into();
    if let Some(Value::Object(types)) = schema.get_mut("$defs") {
        types.values_mut().for_each(|inner| inner["additionalProperties"] = false.into());
    }
    schema
}

#[test]
fn every_command_has_a_sample() {
    let has_sample = |path| samples::AREAS.iter().copied().flatten().any(|sample| sample.0 == path);
    // These two print no envelope, and have their own tests.
    let typed = COMMANDS.iter().filter(|it| !it.hidden && !["mcp", "chat"].contains(&it.path));
    let lacking: Vec<_> =
        typed.map(|command| command.path).filter(|&path| !has_sample(path)).collect();
    assert!(lacking.is_empty(), "add these to a file in tests/e2e/table/samples: {lacking:?}");
}

#[test]
fn readonly_refuses_every_change_over_raw_grpc() {
    let bed = Bed::linked();
    bed.settings(READONLY);
    for command in COMMANDS.iter().filter(|command| command.changes_anything() && !command.local) {
        let required = command.args.iter().filter(|arg| arg.required);
        let arguments: Map<_, _> =
            required.map(|arg| (arg.field.name.to_owned(), any_value(arg))).collect();
        let refusal = bed.grpc(command.path, arguments.into()).expect_err(command.path);
        assert_eq!(refusal.reason(), "permission.denied", "`{}`: {refusal}", command.path);
    }
    assert!(bed.sim.received().is_empty());
}

pub fn any_value(arg: &Arg) -> Value {
    let least = arg.min.unwrap_or(1).max(1);
    let value = match arg.field.kind {
        Kind::Bool => json!(true),
        Kind::Integer | Kind::Number => json!(least),
        Kind::Text => json!("Bob Sample"),
        Kind::Time => json!("2025-01-01T00:00:00Z"),
        Kind::Span => json!("1h"),
        Kind::Json | Kind::Object(_) => json!({}),
        Kind::Enum(names) => json!(names[0].1),
    };
    if arg.field.repeated { vec![value; least as usize].into() } else { value }
}
