//! Workflows: graphs of steps that wait at gates for a person.
//!
//! `definition` reads the file. `scope`, `lease`, `gate`, `timers`, `notices` and `plan` are the
//! state machine, with no I/O and no clock.
//! `store` keeps scopes in the journal's file, so that one transaction can check a runner's
//! generation and dispatch its write; `record` is their form there. `view` shows a scope as far as
//! the caller's `sight` goes. Running a plan's commands is left to the handlers.

pub mod definition;
pub mod gate;
pub mod lease;
mod limits;
pub mod notices;
pub mod order;
pub mod plan;
mod record;
pub mod reply;
pub mod schema;
pub mod scope;
pub mod sight;
pub mod start;
pub mod store;
pub mod template;
#[cfg(test)]
mod tests;
pub mod timers;
pub mod tool;
pub mod view;
