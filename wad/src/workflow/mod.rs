//! Workflows: graphs of steps that wait at gates for a person.
//!
//! `definition` reads the file. `scope`, `gate` and `plan` are the state machine, with no I/O and no
//! clock. `store` keeps scopes in the journal's file, so that one transaction can check a runner's
//! generation and dispatch its write. `walk` carries out the plan, and `phone` hears answers.

pub mod definition;
pub mod gate;
mod limits;
mod order;
pub mod phone;
mod plan;
mod reply;
mod schema;
pub mod scope;
pub mod store;
pub mod template;
#[cfg(test)]
mod tests;
pub mod tool;
pub mod view;
pub mod walk;
