//! The handlers of the HTTP routes, one file for each area.

pub mod about;
pub mod admin;
pub mod cardinality;
pub mod catalog;
pub mod graph;
pub mod openapi;
pub mod put;
pub mod query;
pub mod stats;
pub mod status;
pub mod web;
