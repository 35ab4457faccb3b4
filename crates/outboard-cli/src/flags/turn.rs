//! All the flags of a command that starts turns.

use clap::Args;

use super::{agent::AgentFlags, message::OutputFlags, options::OptionFlags, session::SessionFlags};

#[derive(Args)]
pub(crate) struct TurnFlags {
    #[command(flatten)]
    pub(crate) agent: AgentFlags,
    #[command(flatten)]
    pub(crate) options: OptionFlags,
    #[command(flatten)]
    pub(crate) session: SessionFlags,
    #[command(flatten)]
    pub(crate) output: OutputFlags,
}
