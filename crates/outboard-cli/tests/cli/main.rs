//! The real binary against the fake provider. Tools are `sh` scripts, so these tests need Unix.
#![cfg(unix)]

mod advice;
mod approvals;
mod batch;
mod budget;
mod chat;
mod check;
mod configuration;
mod connection;
mod databases;
mod doctor;
mod everyday;
mod failover;
mod generate;
mod history;
mod ids;
mod keys;
mod later;
mod options;
mod recovery;
mod released;
mod replica;
mod results;
mod run;
mod scene;
mod secrets;
mod serve;
mod served;
mod stored;
mod telemetry;
mod terminal;
mod tutorial;
