//! Builds the commands that answers and errors suggest.

use wa_proto::v1::Step;
use wa_proto::{Command, Rpc};

use crate::ids::ProfileName;

/// Suggests a command. `args` hold ids and placeholders, never a user's text.
/// `why` reads well before a colon and the command, as in "To link it".
pub fn step<R: Rpc>(profile: Option<&ProfileName>, _: R, args: &[&str], why: &str) -> Step {
    step_of(profile, R::command(), args, why)
}

/// The same, for a command that is known only at run time.
pub fn step_of(profile: Option<&ProfileName>, command: &Command, args: &[&str], why: &str) -> Step {
    let path = command.path;
    let words = ["wa"].into_iter().chain(profile.map(ProfileName::as_str));
    let argv: Vec<_> =
        words.chain(path.split(' ')).chain(args.iter().copied()).map(str::to_owned).collect();
    Step { step: command.key(), command: shell_line(&argv), argv, why: why.to_owned() }
}

/// The words as a POSIX shell must be given them.
pub fn shell_line(argv: &[String]) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "@%+=:,./-_".contains(c);
    let quote = |word: &String| {
        if !word.is_empty() && word.chars().all(is_plain) {
            word.clone()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    argv.iter().map(quote).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_the_line_back_as_the_same_words() {
        let words = ["printf", "%s\\n", "it's", "$(id)", "a b", "", "1@lid"].map(String::from);
        let output = std::process::Command::new("sh").arg("-c").arg(shell_line(&words)).output();
        assert_eq!(output.unwrap().stdout, b"it's\n$(id)\na b\n\n1@lid\n");
    }
}
