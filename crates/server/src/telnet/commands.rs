//! Every telnet command, with the role that it needs.

use tidemark::{Form, Settings};

use crate::Role::{self, Admin, Any, Open, Read, Write};
use crate::http::route::mode_serves;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Add(Form),
    Sync,
    Auth,
    Stats,
    DropCaches,
    Version,
    Help,
    Exit,
    Stop,
}

/// In the order that `help` lists them.
pub const COMMANDS: [(&str, Role, Action); 11] = [
    ("stats", Read, Action::Stats),
    ("dropcaches", Admin, Action::DropCaches),
    ("version", Any, Action::Version),
    ("exit", Open, Action::Exit),
    ("help", Any, Action::Help),
    ("put", Write, Action::Add(Form::Put)),
    ("rollup", Write, Action::Add(Form::Rollup)),
    ("histogram", Write, Action::Add(Form::Histogram)),
    ("diediedie", Admin, Action::Stop),
    ("sync", Any, Action::Sync),
    ("auth", Open, Action::Auth),
];

/// The commands that the settings leave on.
pub fn served(settings: &Settings) -> impl Iterator<Item = (&'static str, Role, Action)> {
    COMMANDS.into_iter().filter(|&(_, role, action)| match action {
        Action::Add(_) => mode_serves(settings.mode, role),
        Action::Stop => !settings.no_diediedie,
        Action::Auth => settings.credentials_file.is_some(),
        _ => true,
    })
}
