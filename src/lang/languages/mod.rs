//! One entry a language.

mod c;
mod dotnet;
mod go;
mod java;
mod javascript;
mod php;
mod python;
mod ruby;
mod rust;
mod shell;

use super::Language;

pub static ALL: [&Language; 10] = [
    &shell::SHELL,
    &rust::RUST,
    &go::GO,
    &python::PYTHON,
    &javascript::JAVASCRIPT,
    &c::C,
    &java::JAVA,
    &ruby::RUBY,
    &php::PHP,
    &dotnet::DOTNET,
];
