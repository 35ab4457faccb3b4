//! Turns a session's events into what a person or a program reads.

pub(crate) mod batch;
mod call;
pub(crate) mod figures;
mod markdown;
mod problem;
mod sources;
mod story;
mod suggestions;
pub(crate) mod summary;
mod turns;

use std::io;

pub(crate) use call::proposal;
pub(crate) use markdown::markdown;
use outboard::{Event, EventKind};
pub(crate) use story::{Story, transcript};
pub(crate) use turns::{last_turn, undone};

use crate::terminal::{self, Line};

/// How a running turn is shown.
pub(crate) enum View {
    Json,
    Story(Box<Story>),
}

impl View {
    pub(crate) fn live(is_typed: bool) -> Self {
        Self::Story(Story::live(is_typed).into())
    }

    pub(crate) fn show(&mut self, event: &Event) -> io::Result<()> {
        match (self, &event.kind) {
            (Self::Story(story), _) => story.show(event),
            (Self::Json, kind) => {
                if let EventKind::SessionError(error) = kind
                    && error.fatal
                {
                    terminal::tell(&Line::error(problem::describe(error)));
                }
                terminal::print_json(event)
            }
        }
    }

    /// Sets whether the next turn gives a typed answer.
    pub(crate) fn set_typed(&mut self, is_typed: bool) {
        if let Self::Story(story) = self {
            story.set_typed(is_typed);
        }
    }

    pub(crate) fn is_animated(&self) -> bool {
        matches!(self, Self::Story(story) if story.is_animated())
    }

    pub(crate) fn animate(&mut self) {
        if let Self::Story(story) = self {
            story.animate();
        }
    }

    /// Gives the terminal up, as before a question.
    pub(crate) fn pause(&mut self) {
        if let Self::Story(story) = self {
            story.pause();
        }
    }

    /// Closes the turn with its sources, files and bill. The turn's own status stands if nobody reads them.
    pub(crate) fn conclude(&mut self) -> io::Result<()> {
        let Self::Story(story) = self else { return Ok(()) };
        story.conclude().or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
    }
}
