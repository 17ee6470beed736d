//! The embedded model from outside: a tiny random network, served by a loopback hub.
#![cfg(test)]

mod answers;
mod fetching;
mod files;
mod hub;
mod tiny;
mod tools;
