//! Which of the calls that we run may run.

use std::{collections::BTreeMap, fmt, panic::AssertUnwindSafe, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};

use super::Toolbox;
use crate::{error::Result, event::CallPending, tool::Context};

type Hook = dyn Fn(CallPending, Context) -> BoxFuture<'static, Permission> + Send + Sync;

/// What happens to a call, from the most to the least permissive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Permission {
    /// It runs.
    #[default]
    Allow,
    /// It waits for a decision, which may come from another process at any later time.
    Ask,
    /// The model gets an error.
    Deny,
}

/// Which calls may run here or at the caller. A hosted call has already run by the time we see it, so no policy governs it.
/// A preset that is [served](crate::ProviderTool::via) is governed only by a rule that names it.
///
/// ```
/// use outboard::{Permission, Policy};
///
/// let policy = Policy::new(Permission::Allow).ask("refund").deny("delete_account");
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Policy {
    default: Permission,
    named: BTreeMap<String, Permission>,
    hook: Option<Arc<Hook>>,
}

impl Policy {
    /// A policy that gives `default` for each tool that it does not name.
    pub fn new(default: Permission) -> Self {
        Self { default, ..Self::default() }
    }

    /// Lets the tool of this name run. A tool that is named twice gets the stricter rule.
    pub fn allow(self, tool: impl Into<String>) -> Self {
        self.rule(tool.into(), Permission::Allow)
    }

    /// Makes calls to the tool of this name wait for a decision.
    pub fn ask(self, tool: impl Into<String>) -> Self {
        self.rule(tool.into(), Permission::Ask)
    }

    /// Refuses calls to the tool of this name.
    pub fn deny(self, tool: impl Into<String>) -> Self {
        self.rule(tool.into(), Permission::Deny)
    }

    /// Puts `hook` in the place of the default. It sees each call whose input is valid, and a panic in it denies.
    pub fn hook<F>(self, hook: impl Fn(CallPending) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Permission> + Send + 'static,
    {
        self.hook_with_context(move |call, _| hook(call))
    }

    /// Like [`hook`](Self::hook), for a hook that also takes the session's id and metadata.
    ///
    /// ```
    /// use outboard::{Permission, Policy};
    ///
    /// let policy = Policy::default().hook_with_context(|_call, context| async move {
    ///     let is_staff = context.metadata().get("role").is_some_and(|role| role == "staff");
    ///     if is_staff { Permission::Allow } else { Permission::Ask }
    /// });
    /// ```
    pub fn hook_with_context<F>(mut self, hook: impl Fn(CallPending, Context) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Permission> + Send + 'static,
    {
        self.hook = Some(Arc::new(move |call, context| hook(call, context).boxed()));
        self
    }

    fn rule(mut self, tool: String, permission: Permission) -> Self {
        let rule = self.named.entry(tool).or_default();
        *rule = permission.max(*rule);
        self
    }

    pub(super) async fn permission(&self, call: &CallPending, context: Context) -> Permission {
        match (self.named.get(&call.tool), &self.hook) {
            (Some(permission), _) => *permission,
            (None, Some(hook)) => AssertUnwindSafe(async { hook(call.clone(), context).await })
                .catch_unwind()
                .await
                .unwrap_or(Permission::Deny),
            (None, None) => self.default,
        }
    }

    /// What happens to calls of `tool`: `allow`, `ask` or `deny`, or `hook` if that decides.
    pub(super) fn describe(&self, tool: &str) -> &'static str {
        match (self.named.get(tool).unwrap_or(&self.default), &self.hook) {
            (_, Some(_)) if !self.named.contains_key(tool) => "hook",
            (Permission::Allow, _) => "allow",
            (Permission::Ask, _) => "ask",
            (Permission::Deny, _) => "deny",
        }
    }

    /// A served call stands for a hosted one, so only a rule that names its tool applies.
    pub(super) fn for_served(&self, tool: &str) -> Permission {
        self.named.get(tool).copied().unwrap_or(Permission::Allow)
    }

    pub(super) fn restricts(&self) -> bool {
        self.hook.is_some() || self.named.values().chain([&self.default]).any(|rule| *rule != Permission::Allow)
    }

    /// A misspelt name would leave the tool ungoverned.
    pub(super) fn check(&self, toolbox: &Toolbox) -> Result<()> {
        self.named.keys().try_for_each(|name| toolbox.check_name("the policy", name))
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy").field("default", &self.default).field("named", &self.named).finish_non_exhaustive()
    }
}
