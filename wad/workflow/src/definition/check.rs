//! Finds what would fail later: a broken graph, a wrong command or argument, a name that a
//! template cannot read.

use jiff::ZonedDateTime;
use serde_json::Value;
use wa_common::arguments;
use wa_common::error::quoted;
use wa_proto::v1::Lifetime;
use wa_proto::{Command, rpc};

use super::source::{KeyPath, Mistake};
use super::{Action, ActionKind, Definition, END, EPILOGUE, Node, Question, Work};
use crate::gate::DOUBT_SUFFIX;
use crate::limits;
use crate::schema::{Fields, Schema};
use crate::scope::is_name;
use crate::template::{Context, Snippet};

type Checked = Result<(), Mistake>;

pub fn definition(definition: &Definition) -> Checked {
    let top = KeyPath::default();
    name(&top.at("name"), &definition.name)?;
    schema(&top.at("input"), &definition.input)?;
    graph(definition)?;

    let templates = &Context::default();
    let later: Vec<_> =
        definition.nodes.iter().map(|node| (node, definition.after(node))).collect();
    for node in &definition.nodes {
        let place = place_of(node);
        let earlier = later.iter().filter(|(_, after)| after.contains(&node.name.as_str()));
        let nodes = earlier.map(|(node, _)| *node).collect();
        let mut visible = Visible { definition, templates, nodes, extra: None };
        match &node.work {
            Work::Action(action) => visible.step(&place, action)?,
            Work::Gate(question) => visible.question(&place, question)?,
        }
        visible.nodes.push(node);
        for (index, branch) in node.branches.iter().enumerate() {
            visible.source(&place.at("branch").at(index), Snippet::Expression(&branch.when))?;
        }
    }

    let place = top.at(EPILOGUE);
    let mut visible =
        Visible { definition, templates, nodes: definition.nodes.iter().collect(), extra: None };
    if let Some(action) = &definition.epilogue {
        visible.step(&place, action)?;
        visible.extra = Some(EPILOGUE);
    }
    definition.result.iter().try_for_each(|result| visible.value(&place.at("result"), result))
}

fn place_of(node: &Node) -> KeyPath {
    KeyPath::default().at("nodes").at(&node.name)
}

fn name(place: &KeyPath, name: &str) -> Checked {
    if is_name(name, limits::NAME_BYTES) {
        return Ok(());
    }
    Err(place.fault(format!(
        "{} is no name. Use up to {} letters, digits, `.`, `-` and `_`, and start with a letter or digit.",
        quoted(name),
        limits::NAME_BYTES
    )))
}

fn schema(place: &KeyPath, schema: &Schema) -> Checked {
    schema.check().map_err(|why| place.fault(format!("The JSON Schema cannot be used: {why}.")))
}

fn timers(place: &KeyPath, question: &Question) -> Checked {
    if question.on_deadline.is_some() && question.deadline.is_none() {
        return Err(place.at("on_deadline").fault("It needs a `deadline`, such as \"2d\"."));
    }
    match (question.remind, question.deadline) {
        (Some(_), _) if question.ask.is_none() => {
            Err(place.at("remind").fault("Nobody is there to remind. Add `ask`, or remove it."))
        }
        (Some(remind), Some(deadline)) if remind >= deadline => {
            Err(place.at("remind").fault("The deadline would come first. Make `remind` shorter."))
        }
        _ => Ok(()),
    }
}

fn graph(definition: &Definition) -> Checked {
    let targets = |place: KeyPath, names: &[String]| {
        let unknown = names.iter().find(|name| *name != END && definition.node(name).is_none());
        unknown.map_or(Ok(()), |name| {
            let known = definition.nodes.iter().map(|node| node.name.as_str()).chain([END]);
            Err(place.fault(format!("{} is no node. {}", quoted(name), choose(known))))
        })
    };
    targets(KeyPath::default().at("start"), &definition.start)?;
    for node in &definition.nodes {
        let place = place_of(node);
        name(&place, &node.name)?;
        if [END, EPILOGUE].contains(&node.name.as_str()) || node.name.ends_with(DOUBT_SUFFIX) {
            return Err(place.fault("wa uses this name itself. Choose another."));
        }
        targets(place.at("next"), &node.next)?;
        targets(place.at("on_deadline"), node.on_deadline())?;
        for (index, branch) in node.branches.iter().enumerate() {
            targets(place.at("branch").at(index), &branch.to)?;
        }
    }
    for node in &definition.nodes {
        let name = node.name.as_str();
        if definition.after(node).contains(&name) {
            let problem = "It leads back to itself, and a step runs only once. Let the path go on to \"end\".";
            return Err(place_of(node).fault(problem));
        }
        let mut first = definition.start.iter().filter_map(|start| definition.node(start));
        if !first.any(|start| start.name == name || definition.after(start).contains(&name)) {
            let problem =
                "No path from `start` reaches it. Name it in a `next` or a `branch`, or remove it.";
            return Err(place_of(node).fault(problem));
        }
    }
    Ok(())
}

fn choose<'a>(known: impl IntoIterator<Item = &'a str>) -> String {
    match known.into_iter().collect::<Vec<_>>().as_slice() {
        [] => "There is none to use here.".to_owned(),
        known => format!("Use one of {}.", known.join(", ")),
    }
}

/// What the templates at one place can read.
#[derive(Clone)]
struct Visible<'a> {
    definition: &'a Definition,
    templates: &'a Context,
    nodes: Vec<&'a Node>,
    /// A further name: `args` in a tool, or `epilogue` in the result.
    extra: Option<&'static str>,
}

impl Visible<'_> {
    fn step(&self, place: &KeyPath, action: &Action) -> Checked {
        self.action(place, action, "args")?;
        let ActionKind::Run { command, args } = &action.kind else { return Ok(()) };
        let lacking =
            command.args.iter().find(|arg| arg.required && !args.contains_key(arg.field.name));
        lacking.map_or(Ok(()), |arg| {
            let problem =
                format!("`{}` needs `{}`. Add it to `args`.", command.path, arg.field.name);
            Err(place.at("args").fault(problem))
        })
    }

    fn action(&self, place: &KeyPath, action: &Action, args_key: &str) -> Checked {
        match &action.kind {
            ActionKind::Run { command, args } => {
                runnable(&place.at("run"), command)?;
                self.arguments(&place.at(args_key), command, args)
            }
            ActionKind::Exec { argv, stdin, .. } => {
                argv.iter().try_for_each(|word| self.value(&place.at("exec"), word))?;
                stdin.iter().try_for_each(|stdin| self.value(&place.at("stdin"), stdin))
            }
        }
    }

    fn arguments(&self, place: &KeyPath, command: &Command, args: &Fields) -> Checked {
        for (name, value) in args {
            let place = place.at(name);
            let Some(arg) = command.arg(name) else {
                let known = command.args.iter().map(|arg| arg.field.name);
                let problem = format!("`{}` has no argument {}.", command.path, quoted(name));
                return Err(place.fault(format!("{problem} {}", choose(known))));
            };
            self.value(&place, value)?;
            if is_constant(value) {
                arguments::check_alone(command, arg, value.clone(), &ZonedDateTime::default())
                    .map_err(|error| place.fault(error.message()))?;
            }
        }
        Ok(())
    }

    fn question(&self, place: &KeyPath, question: &Question) -> Checked {
        self.value(&place.at("gate"), &question.text)?;
        schema(&place.at("schema"), &question.schema)?;
        timers(place, question)?;
        if let Some(audience) = &question.ask {
            self.value(&place.at("ask").at("chat"), &audience.chat)?;
            self.value(&place.at("ask").at("from"), &audience.from)?;
        }
        for tool in &question.tools {
            let place = place.at("tools").at(&tool.name);
            name(&place, &tool.name)?;
            tool.bind.iter().try_for_each(|(key, it)| self.value(&place.at("bind").at(key), it))?;
            tool.schema.iter().try_for_each(|it| schema(&place.at("schema"), it))?;
            Visible { extra: Some("args"), ..self.clone() }.action(&place, &tool.action, "bind")?;
        }
        Ok(())
    }

    fn value(&self, place: &KeyPath, value: &Value) -> Checked {
        match (Snippet::of(value), value) {
            (Some(source), _) => self.source(place, source),
            (None, Value::Array(values)) => values
                .iter()
                .enumerate()
                .try_for_each(|(index, it)| self.value(&place.at(index), it)),
            (None, Value::Object(table)) => {
                table.iter().try_for_each(|(key, it)| self.value(&place.at(key), it))
            }
            (None, _) => Ok(()),
        }
    }

    fn source(&self, place: &KeyPath, source: Snippet<'_>) -> Checked {
        let references = self.templates.references(source);
        let references = references
            .map_err(|why| place.fault(format!("The template cannot be used: {why}.")))?;
        references.iter().try_for_each(|dotted| self.reference(place, dotted))
    }

    fn reference(&self, place: &KeyPath, dotted: &str) -> Checked {
        let words: Vec<_> = dotted.split('.').collect();
        let among =
            |index: usize, what: &str, known: Option<Vec<&str>>| match (words.get(index), known) {
                (Some(word), Some(known)) if !known.contains(word) => {
                    let read = words[..=index].join(".");
                    Err(place.fault(format!("`{read}` is no {what}. {}", choose(known))))
                }
                _ => Ok(()),
            };
        let roots = ["input", "nodes", "scope"].into_iter().chain(self.extra);
        among(0, "name that a template can read", Some(roots.collect()))?;
        match words[0] {
            "input" => among(1, "field of [input]", self.definition.input.names()),
            "scope" => among(1, "field of the scope", Some(vec!["id", "workflow"])),
            "nodes" => {
                let names = self.nodes.iter().map(|node| node.name.as_str());
                among(1, "node that comes before this point", Some(names.collect()))?;
                let node = words.get(1).and_then(|name| self.definition.node(name));
                among(2, "part of that node's result", node.and_then(result_fields))
            }
            _ => Ok(()),
        }
    }
}

fn runnable(place: &KeyPath, command: &Command) -> Checked {
    // With these, a workflow could loosen its own limits or answer its own gates.
    let why = if command.owner_only || command.shows_limits || command.is_beside(rpc::WorkflowsRun)
    {
        "it changes what a workflow is bound by. Run it yourself instead"
    } else if command.local || command.no_profile || command.lifetime == Lifetime::Persistent {
        "it is no one-shot command on a profile. Use `exec` for it"
    } else {
        return Ok(());
    };
    Err(place.fault(format!("A workflow cannot run `{}`: {why}.", command.path)))
}

fn result_fields(node: &Node) -> Option<Vec<&str>> {
    match &node.work {
        Work::Gate(question) => question.schema.names(),
        Work::Action(Action { kind: ActionKind::Run { command, .. }, .. }) => {
            Some(if command.is_list() { vec!["items", "page"] } else { vec!["item"] })
        }
        Work::Action(_) => Some(vec!["stdout", "exit_code", "json"]),
    }
}

fn is_constant(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.contains('{'),
        Value::Array(values) => values.iter().all(is_constant),
        other => !other.is_object(),
    }
}
