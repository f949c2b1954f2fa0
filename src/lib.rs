//! Firesteel runs Spark jobs on Kubernetes for other services.
//!
//! Rust callers want [`client`] and [`proto`], which are all that remains with
//! `default-features = false`. The other modules are the service, and are no stable interface.
//! They are listed from the top down, and each imports only from the groups below it.

#[cfg(feature = "server")]
pub mod cli;

#[cfg(feature = "dev")]
pub mod dev;

#[cfg(feature = "server")]
mod config;
#[cfg(feature = "server")]
mod serve;
#[cfg(feature = "server")]
mod telemetry;
#[cfg(feature = "server")]
mod uninstall;

#[cfg(feature = "server")]
mod api;
#[cfg(feature = "server")]
mod worker;

#[cfg(feature = "server")]
mod service;

#[cfg(feature = "server")]
mod cluster;
#[cfg(feature = "server")]
mod oidc;
#[cfg(feature = "server")]
mod outbound;
#[cfg(feature = "server")]
mod render;
#[cfg(feature = "server")]
mod store;
#[cfg(feature = "server")]
mod webhook;

#[cfg(feature = "server")]
mod diagnosis;
#[cfg(feature = "server")]
mod operator;

#[cfg(feature = "server")]
mod model;

pub mod client;
pub mod proto;

#[cfg(all(fuzzing, feature = "server"))]
pub mod fuzz;
