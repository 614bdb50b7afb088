//! The manual page wa(1), in roff.

use wa_common::{Exit, VERSION};
use wa_proto::Command;
use wa_proto::v1::OptionDescription;

use super::{describe, form, global_options, listed, meaning};

const ENVIRONMENT: [(&str, &str); 8] = [
    ("WA_PROFILE", "The profile, when the command line names none."),
    ("WA_PROFILE_LOCK", "The only profile that may be used."),
    ("WA_TOKEN", "The token of a grant. Only that grant's chats and permissions apply."),
    ("WA_AUTOSTART", "With 0, the daemon is never started unasked."),
    ("WA_STATE_DIR", "The profiles, the socket and the log. Default: ~/.local/state/wa."),
    ("WA_CONFIG_DIR", "The folder of config.toml. Default: ~/.config/wa."),
    ("WA_LOG", "The log filter of a daemon that is started, such as debug."),
    ("NO_COLOR", "No colour in text output."),
];

pub fn page() -> String {
    format!(
        ".TH WA 1 \"\" \"wa {VERSION}\"\n.ad l\n.nh\n\
         .SH NAME\nwa \\- your own WhatsApp account from the terminal\n\
         .SH SYNOPSIS\n.B wa\n[PROFILE] RESOURCE ACTION [ARGUMENTS] [OPTIONS]\n\
         .SH DESCRIPTION\n\
         wa reads and writes an account that is linked to it as a device.\n\
         A profile is your name for one account; \\fBwa personal setup\\fR makes one and links it.\n\
         The daemon wad holds the connection, and wa starts it when needed.\n\
         Answers are text at a terminal and JSON anywhere else.\n\
         .PP\nWhatsApp's terms forbid unofficial clients, and it may ban an account that uses one.\n\
         .SH OPTIONS\n{}.SH COMMANDS\n{}.SH ENVIRONMENT\n{}.SH EXIT STATUS\n{}\
         .SH SEE ALSO\n.BR wad (1),\n.BR wa\\-sim (1)\n",
        options(&global_options()),
        listed().map(command).collect::<String>(),
        ENVIRONMENT.map(|(name, meaning)| entry(name, meaning)).concat(),
        Exit::ALL
            .iter()
            .map(|exit| entry(&exit.code().to_string(), exit.meaning()))
            .collect::<String>(),
    )
}

fn command(command: &Command) -> String {
    let described = describe(command);
    format!(
        ".SS \"{}\"\n{}\n{}.PP\n.RS\n.EX\n{}\n.EE\n.RE\n",
        escaped(&described.usage),
        command.help.split("\n\n").map(escaped).collect::<Vec<_>>().join("\n.PP\n"),
        options(&described.options),
        command.examples.iter().copied().map(escaped).collect::<Vec<_>>().join("\n"),
    )
}

fn options(options: &[OptionDescription]) -> String {
    options.iter().map(|option| entry(&form(option), &meaning(option))).collect()
}

fn entry(term: &str, meaning: &str) -> String {
    format!(".TP\n\\fB{}\\fR\n{}\n", escaped(term), escaped(meaning))
}

/// `\&` keeps a leading dot from being taken for a request.
fn escaped(text: &str) -> String {
    let character = |c: char| match c {
        '\\' => r"\e".to_owned(),
        '-' => r"\-".to_owned(),
        '\'' => r"\(aq".to_owned(),
        '"' => r"\(dq".to_owned(),
        '`' => r"\(ga".to_owned(),
        '~' => r"\(ti".to_owned(),
        _ if c.is_ascii() => c.to_string(),
        _ => format!(r"\[u{:04X}]", u32::from(c)),
    };
    format!(r"\&{}", text.chars().map(character).collect::<String>())
}
