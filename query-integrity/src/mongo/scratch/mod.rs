//! Generated collections, for checking the server itself.
//!
//! `generate` draws a `setup`, and `stages` a `statement` on it, with `expressions`. `database` makes the collection and
//! asks it, with the help of `write` and `reference`.

mod backend;
mod database;
mod draw;
mod expressions;
mod features;
mod generate;
mod recorder;
mod reference;
mod replay;
mod setup;
mod shrink;
mod stages;
mod statement;
mod values;
mod write;

pub(crate) use self::database::ScratchCollection;
use self::setup::Setup;
