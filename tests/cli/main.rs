//! The binary, driven from outside as people and scripts drive it. One test binary, because each is slow to link.
#![cfg(feature = "sim")]

mod apis_off;
mod cases;
mod decode;
mod doctor;
mod evidence;
mod explain;
mod guides;
mod http;
mod init;
mod inventory;
mod keys;
mod large_bodies;
mod log_pipe;
mod notify;
mod plan;
mod process;
mod pubsub;
mod recorded;
mod reference;
mod released;
mod report;
mod review;
mod runbooks;
mod scenario;
mod serve;
mod severity;
mod state;
mod stored;
mod terraform_check;
mod undo;
mod validate;

fn repository() -> &'static std::path::Path {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The folder of outside data that is not part of the project.
fn shared() -> std::path::PathBuf {
    std::env::var_os("STEWARD_SHARED").expect("STEWARD_SHARED is set").into()
}

fn example(file: &str) -> String {
    std::fs::read_to_string(repository().join("examples").join(file)).unwrap()
}
