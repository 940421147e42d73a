//! Today's binary, held against what each release in `tests/released` read, wrote and offered.

mod breaks;
mod command_line;
mod facts;
mod outputs;
mod policies;
mod release;
mod server;
mod state;
mod stored;
mod terraform;
