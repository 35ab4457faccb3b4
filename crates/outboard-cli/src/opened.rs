//! Finds the session that the flags name, and builds its agent.

use std::collections::BTreeMap;

use outboard::{Definition, Session, SessionInfo, SessionQuery, Store};

use crate::{
    exit::{Failure, Outcome},
    flags::{AgentFlags, SessionFlags},
};

pub(crate) struct Opened {
    pub(crate) session: Session,
    pub(crate) store: Store,
    pub(crate) definition: Definition,
    /// The flags, beside the session's id, that lead back to it.
    pub(crate) words: Vec<String>,
    pub(crate) change: Option<Change>,
}

/// Flags that the session does not remember yet.
pub(crate) struct Change {
    store: Store,
    metadata: BTreeMap<String, String>,
    /// The flags that lead back to the session once it does.
    words: Vec<String>,
}

impl Change {
    /// Stores the flags, and returns the words that then lead back to the session.
    pub(crate) async fn keep(self, session: &str) -> Outcome<Vec<String>> {
        self.store.set_metadata(session, self.metadata).await?;
        Ok(self.words)
    }
}

/// Whether a session that does not exist yet is made.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IfNew {
    Create,
    Refuse,
}

impl Opened {
    pub(crate) async fn new(mut agent: AgentFlags, flags: SessionFlags, if_new: IfNew) -> Outcome<Self> {
        let is_named = flags.latest || flags.session.is_some();
        let given = (agent.names_a_file() || !is_named).then(|| agent.definition()).transpose()?;
        let store = match flags.latest || if_new == IfNew::Refuse {
            true => flags.store.open_existing().await?,
            false => flags.store.open().await?,
        };
        let found = find(&store, &flags, given.as_ref().and_then(Definition::slug), if_new).await?;
        // Another agent's file may carry a session on, but the session's flags were not meant for it.
        let own = found.as_ref().filter(|info| given.as_ref().is_none_or(|given| given.slug() == Some(&info.agent)));
        let is_own = own.is_some();
        let definition = match own {
            Some(info) => {
                agent = agent.or_remembered(info);
                let definition = given.map_or_else(|| remembered(&agent, info), Ok)?;
                agent = agent.or_files_model(&definition, info);
                definition
            }
            None => given.map_or_else(|| agent.definition(), Ok)?,
        };
        let built = agent.build(&definition)?;
        let kept = agent.to_remember()?;
        let info = match found {
            Some(info) => info,
            None => store.create(&flags.session.unwrap_or_else(new_id), built.slug(), kept.metadata.clone()).await?,
        };

        let with_store = |words: Vec<String>| words.into_iter().chain(flags.store.word()).collect::<Vec<_>>();
        let (metadata, left_out) = (kept.over(&info), with_store(kept.left_out));
        let (words, change) = match metadata == info.metadata {
            true => (left_out, None),
            false => {
                let change = is_own.then(|| Change { store: store.clone(), metadata, words: left_out });
                (with_store(agent.words()?), change)
            }
        };
        Ok(Self { session: built.session(&info.id, &store), store, definition, words, change })
    }
}

/// The session that the flags name, if it exists.
async fn find(store: &Store, flags: &SessionFlags, slug: Option<&str>, if_new: IfNew) -> Outcome<Option<SessionInfo>> {
    if flags.latest {
        let query = slug.into_iter().fold(SessionQuery::new().limit(1), SessionQuery::agent);
        let whose = slug.map(|slug| format!(" of the agent `{slug}`")).unwrap_or_default();
        let latest = store.sessions(query).await?.pop();
        return latest.map(Some).ok_or_else(|| Failure::usage(format!("there is no session{whose} to continue")));
    }
    let Some(id) = &flags.session else { return Ok(None) };
    match store.info(id).await? {
        None if if_new == IfNew::Refuse => Err(Failure::usage(format!("there is no session {id:?}"))),
        found => Ok(found),
    }
}

/// A client of the server chooses its session's metadata, which must not lead us to some other agent's file.
fn remembered(agent: &AgentFlags, session: &SessionInfo) -> Outcome<Definition> {
    let definition = agent.definition()?;
    if agent.names_a_file() && definition.slug() != Some(&session.agent) {
        return Err(Failure::usage(format!("the session began with the agent `{}`: name it with -a", session.agent)));
    }
    Ok(definition)
}

/// Short enough to type. The tail of a version 7 UUID is its random part.
pub(crate) fn new_id() -> String {
    format!("{:012x}", uuid::Uuid::now_v7().as_u128() & 0xffff_ffff_ffff)
}
