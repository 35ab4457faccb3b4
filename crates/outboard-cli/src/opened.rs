//! Finds the session that the flags name, and builds its agent.

use std::collections::BTreeMap;

use outboard::{Agent, Definition, Session, SessionInfo, SessionQuery, Store, TurnOptions};

use crate::{
    exit::{Failure, Outcome},
    flags::{
        AgentFlags, IfNew, SessionFlags, UNNAMED_AGENT, check_new_id, find_meant_session, find_session, new_id,
        similar_session,
    },
    hint::Commands,
    terminal::{self, Line},
};

pub(crate) struct Opened {
    pub(crate) session: Session,
    pub(crate) store: Store,
    /// The agent has an output schema.
    pub(crate) is_typed: bool,
    pub(crate) commands: Commands,
    pub(crate) change: Option<Change>,
}

/// A session's agent, and the flags that it was made from, with those that the session remembers.
pub(crate) struct Made {
    pub(crate) agent: Agent,
    pub(crate) flags: AgentFlags,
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

/// The session that a command is to work on.
enum Target {
    Existing(Box<SessionInfo>),
    /// With its id.
    New(String),
}

impl Target {
    /// The session, unless it is new or `given` is another agent than its own. Its flags were not meant for that one.
    fn own(&self, given: Option<&Definition>) -> Option<&SessionInfo> {
        let Self::Existing(info) = self else { return None };
        given.is_none_or(|given| given.slug() == Some(&info.agent)).then_some(info)
    }
}

impl Opened {
    /// No session is created unless the agent is valid, and `options` fit it.
    pub(crate) async fn new(
        agent: AgentFlags,
        options: &TurnOptions,
        flags: SessionFlags,
        if_new: IfNew,
    ) -> Outcome<Self> {
        Ok(Self::with_agent(agent, options, flags, if_new).await?.0)
    }

    /// Like [`new`](Self::new), for a command that may change the agent later.
    pub(crate) async fn with_agent(
        agent: AgentFlags,
        options: &TurnOptions,
        flags: SessionFlags,
        if_new: IfNew,
    ) -> Outcome<(Self, Made)> {
        let is_named = flags.latest || flags.session.is_some();
        let given = (agent.names_a_file() || !is_named).then(|| agent.definition()).transpose()?;
        let store = match if_new {
            IfNew::CreateUnstored => Store::memory(),
            IfNew::Create if !flags.latest => flags.store.open().await?,
            _ => flags.store.open_existing().await?,
        };
        let target = match flags.session.is_none() && flags.latest {
            true => Target::Existing(latest(&store, &agent, given.as_ref().and_then(Definition::slug)).await?.into()),
            false => find(&store, &flags, if_new).await?,
        };
        let agent = target.own(given.as_ref()).into_iter().fold(agent, AgentFlags::or_remembered);
        let mut commands = Commands::new("", flags.store.word());
        commands.is_stored = if_new != IfNew::CreateUnstored;
        Self::open(agent, given, options, store, target, &commands).await
    }

    /// The session `id` of a store that is open, or a new one. Its commands are written like `commands`.
    ///
    /// `agent` has what the session remembers already.
    pub(crate) async fn again(
        agent: AgentFlags,
        options: &TurnOptions,
        store: &Store,
        id: Option<&str>,
        commands: &Commands,
    ) -> Outcome<(Self, Made)> {
        let target = match id {
            Some(id) => Target::Existing(find_session(store, Some(id)).await?.into()),
            None => Target::New(new_id()),
        };
        let given = agent.names_a_file().then(|| agent.definition()).transpose()?;
        Self::open(agent, given, options, store.clone(), target, commands).await
    }

    /// `given` is the agent that the flags name by themselves, if they do.
    async fn open(
        mut agent: AgentFlags,
        given: Option<Definition>,
        options: &TurnOptions,
        store: Store,
        target: Target,
        commands: &Commands,
    ) -> Outcome<(Self, Made)> {
        let own = target.own(given.as_ref());
        let is_own = own.is_some();
        let definition = match own {
            Some(info) => {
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
        let info = match target {
            Target::Existing(info) => *info,
            Target::New(id) => store.create(&id, built.slug(), kept.metadata.clone()).await?,
        };

        let mut commands = commands.for_session(&info.id);
        let metadata = kept.over(&info);
        let is_changed = metadata != info.metadata;
        commands.agent_flags = if is_changed { agent.words()? } else { kept.left_out.clone() };
        let change = (is_changed && is_own).then_some(Change { metadata, left_out: kept.left_out });
        let is_typed = definition.to_json().to_value()["output"].is_object();
        Ok((
            Self { session: built.session(&info.id, &store), store, is_typed, commands, change },
            Made { agent: built, flags: agent },
        ))
    }
}

/// The session that `-c` continues. Two projects can each have an `agent.yaml`, so the slug alone does not tell.
async fn latest(store: &Store, agent: &AgentFlags, slug: Option<&str>) -> Outcome<SessionInfo> {
    let mut query = slug.into_iter().fold(SessionQuery::new().limit(20), SessionQuery::agent);
    loop {
        let page = store.sessions(query.clone()).await?;
        let Some(last) = page.last() else {
            let whose = slug.map(|slug| format!(" of the agent `{slug}`")).unwrap_or_default();
            return Err(Failure::usage(format!("there is no session{whose} to continue")));
        };
        query = query.after(last.updated, &last.id);
        if let Some(found) = page.into_iter().find(|session| !agent.is_other_file_of(session)) {
            return Ok(found);
        }
    }
}

/// The session that `-s` names, or else a new one.
async fn find(store: &Store, flags: &SessionFlags, if_new: IfNew) -> Outcome<Target> {
    let found = match &flags.session {
        None => return Ok(Target::New(new_id())),
        Some(id) if if_new == IfNew::Refuse => find_session(store, Some(id)).await?,
        Some(id) => match find_meant_session(store, id).await? {
            Some(found) => found,
            None => {
                check_new_id(id)?;
                if let Some(other) = similar_session(store, id).await? {
                    let note = format!("{id} is a new session. To continue {other}, give that whole name.");
                    terminal::tell(&Line::note(note));
                }
                return Ok(Target::New(id.clone()));
            }
        },
    };
    Ok(Target::Existing(found.into()))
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
