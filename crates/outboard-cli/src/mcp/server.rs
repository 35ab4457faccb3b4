//! Answers an MCP client's requests.

use std::sync::Arc;

use outboard::{Cost, ServedTool};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        MetaObject, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
};
use serde_json::{Value, json};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::agent::{AgentTool, Answer};
use crate::exit::{Failure, Outcome};

pub(super) enum Offered {
    Preset(ServedTool),
    Agent(AgentTool),
}

#[derive(Clone)]
pub(super) struct Server {
    offered: Arc<[Offered]>,
    calls: TaskTracker,
    stopped: CancellationToken,
}

impl Server {
    pub(super) fn new(offered: Vec<Offered>) -> Outcome<Self> {
        let names = Vec::from_iter(offered.iter().map(Offered::name));
        if let Some((_, name)) = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
            return Err(Failure::usage(format!("two tools are named `{name}`: give the agent another `slug`")));
        }
        Ok(Self { offered: offered.into(), calls: TaskTracker::new(), stopped: CancellationToken::new() })
    }

    /// Cancels the calls that run, and waits until what they spent is stored.
    pub(super) async fn stop(&self) {
        self.stopped.cancel();
        self.calls.close();
        self.calls.wait().await;
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let config = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        config.with_server_info(Implementation::new("outboard", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.offered.iter().map(Offered::listing).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let place = self.offered.iter().position(|tool| tool.name() == request.name);
        let place = place.ok_or_else(|| ErrorData::invalid_params("there is no tool of that name", None))?;
        let (input, server) = (Value::Object(request.arguments.unwrap_or_default()), self.clone());
        // In a task of its own, a turn is stored to its end even if the client has gone.
        let call = self.calls.spawn(async move {
            let is_unwanted = async { _ = server.stopped.run_until_cancelled(context.ct.cancelled()).await };
            server.offered[place].call(input, is_unwanted).await
        });
        Ok(call.await.map_err(|_| ErrorData::internal_error("the tool panicked", None))?.into())
    }
}

impl Offered {
    fn name(&self) -> &str {
        match self {
            Self::Preset(tool) => tool.name(),
            Self::Agent(tool) => tool.agent.slug(),
        }
    }

    fn listing(&self) -> Tool {
        let (description, schema) = match self {
            Self::Preset(tool) => (tool.description(), tool.input_schema().to_value()),
            Self::Agent(tool) => (&*tool.description, AgentTool::input_schema()),
        };
        Tool::new(self.name().to_owned(), description.to_owned(), schema.as_object().cloned().unwrap_or_default())
    }

    /// A failure is a result too, so that the client's model can read it.
    async fn call(&self, input: Value, is_unwanted: impl Future<Output = ()>) -> CallToolResult {
        let answer = match self {
            Self::Agent(tool) => tool.call(input, is_unwanted).await,
            Self::Preset(tool) => tokio::select! {
                end = tool.call(input) => end.map(|end| Answer {
                    text: end.output.get().into(),
                    is_error: false,
                    cost: end.cost.unwrap_or_default(),
                }),
                () = is_unwanted => return result("The call was cancelled.".into(), true, None),
            },
        };
        match answer {
            Ok(Answer { text, is_error, cost }) => result(text, is_error, Some(cost)),
            Err(error) => result(format!("{error:#}"), true, None),
        }
    }
}

fn result(text: String, is_error: bool, cost: Option<Cost>) -> CallToolResult {
    let content = vec![ContentBlock::text(text)];
    let mut result = if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) };
    result.meta = cost.map(|cost| MetaObject([("outboard/cost".to_owned(), json!(cost))].into_iter().collect()));
    result
}
