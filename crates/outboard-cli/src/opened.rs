//! Finds the session that the flags name, and builds its agent.

use std::collections::BTreeMap;

use outboard::{Definition, Session, SessionInfo, SessionQuery, Store, TurnOptions};

use crate::{
    exit::{Failure, Outcome},
    flags::{AgentFlags, SessionFlags, UNNAMED_AGENT, find_session},
    hint::Commands,
};

pub(crate) struct Opened {
    pub(crate) session: Session,
    pub(crate) store: Store,
    /// The agent has an output schema.
    pub(crate) is_typed: bool,
    pub(crate) commands: Commands,
    pub(crate) change: Option<Change>,
}

/// Flags that the session does not remember yet.
pub(crate) struct Change {
    metadata: BTreeMap<String, String>,
    /// The flags that it cannot remember.
    left_out: Vec<String>,
}

impl Change {
    /// Stores the flags, and returns those that still have to be typed again.
    pub(crate) async fn keep(self, store: &Store, session: &str) -> Outcome<Vec<String>> {
        store.set_metadata(session, self.metadata).await?;
        Ok(self.left_out)
    }
}

/// Whether a session that does not exist yet is made.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IfNew {
    Create,
    Refuse,
}

impl Opened {
    /// No session is created unless the agent is valid, and `options` fit it.
    pub(crate) async fn new(
        mut agent: AgentFlags,
        options: &TurnOptions,
        flags: SessionFlags,
        if_new: IfNew,
    ) -> Outcome<Self> {
        let is_named = flags.latest || flags.session.is_some();
        let given = (agent.names_a_file() || !is_named).then(|| agent.definition()).transpose()?;
        let store = match flags.latest || if_new == IfNew::Refuse {
            true => flags.store.open_existing().await?,
            false => flags.store.open().await?,
        };
        let found = find(&store, &flags, given.as_ref().and_then(Definition::slug), if_new).await?;
        // Another agent's file may continue a session, but the session's flags were not meant for it.
        let own = found.as_ref().filter(|info| given.as_ref().is_none_or(|given| given.slug() == Some(&info.agent)));
        let is_own = own.is_some();
        let definition = match own {
            Some(info) => {
                agent = agent.or_remembered(info);
                if info.agent == UNNAMED_AGENT {
                    agent = agent.or_default_model()?;
                }
                let definition = given.map_or_else(|| remembered(&agent, info), Ok)?;
                agent = agent.or_files_model(&definition, info);
                definition
            }
            None => {
                agent = agent.or_default_model()?;
                given.map_or_else(|| agent.definition(), Ok)?
            }
        };
        let built = agent.build(&definition)?;
        built.check_options(options)?;
        let kept = agent.to_remember()?;
        let info = match found {
            Some(info) => info,
            None => store.create(&flags.session.unwrap_or_else(new_id), built.slug(), kept.metadata.clone()).await?,
        };

        let mut commands = Commands::new(&info.id, flags.store.word());
        let metadata = kept.over(&info);
        let is_changed = metadata != info.metadata;
        commands.agent_flags = if is_changed { agent.words()? } else { kept.left_out.clone() };
        let change = (is_changed && is_own).then_some(Change { metadata, left_out: kept.left_out });
        let is_typed = definition.to_json().to_value()["output"].is_object();
        Ok(Self { session: built.session(&info.id, &store), store, is_typed, commands, change })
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
    match if_new {
        IfNew::Create => Ok(store.info(id).await?),
        IfNew::Refuse => find_session(store, Some(id)).await.map(Some),
    }
}

/// A client of the server chooses its session's metadata, which must not lead us to some other agent's file.
fn remembered(agent: &AgentFlags, session: &SessionInfo) -> Outcome<Definition> {
    if !agent.names_a_model_or_file() {
        let advice = "name an agent file with -a FILE or a model with -m PROVIDER/MODEL";
        return Err(Failure::usage(format!("the session {:?} does not remember a model: {advice}", session.id)));
    }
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
