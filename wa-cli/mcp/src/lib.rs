//! A session of the Model Context Protocol, around a set of tools.
//!
//! rmcp's server is generic, and large. Nothing public here is, so it is compiled in this crate
//! alone, which a release does not optimise.

pub mod http;
mod nulls;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ClientResult, ElicitRequest, ElicitRequestParams,
    ElicitResult, Implementation, ListToolsResult, PaginatedRequestParams, ServerCapabilities,
    ServerConfig, ServerRequest, Tool,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use wa_common::{Error, Reason, Result, VERSION};

use self::nulls::WithoutNulls;

pub type Context = RequestContext<RoleServer>;

pub trait Tools: Send + Sync {
    /// What the model is told about all of them.
    fn instructions(&self) -> &'static str;

    fn list(&self) -> BoxFuture<'_, Result<Vec<Tool>>>;

    /// `None` if no tool has the name. The future is dropped when the client cancels.
    fn call<'a>(
        &'a self,
        request: CallToolRequestParams,
        context: &'a Context,
    ) -> Option<BoxFuture<'a, CallToolResponse>>;
}

/// Serves one client on stdin and stdout, until it leaves.
pub fn serve_stdio(tools: Arc<dyn Tools>) -> BoxFuture<'static, Result<()>> {
    run_session(Session(tools)).boxed()
}

/// Shows the person behind the client a form. `None` if no reply comes.
pub fn elicit(context: &Context, form: ElicitRequestParams) -> BoxFuture<'_, Option<ElicitResult>> {
    // rmcp's own method for this comes with a URL parser, and twenty crates of Unicode tables.
    let request = ServerRequest::ElicitRequest(ElicitRequest::new(form));
    let reply = async {
        match context.peer.send_request(request).await {
            Ok(ClientResult::ElicitResult(result)) => Some(result),
            _ => None,
        }
    };
    reply.boxed()
}

async fn run_session(session: Session) -> Result<()> {
    let (stdin, stdout) = rmcp::transport::stdio();
    match session.serve(WithoutNulls(AsyncRwTransport::new_server(stdin, stdout))).await {
        Ok(running) => {
            running.waiting().await.map_err(Error::bug)?;
            Ok(())
        }
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(cause) => {
            let error = Error::new(Reason::InputInvalid, "stdin did not open an MCP session.");
            Err(error.caused_by(cause))
        }
    }
}

struct Session(Arc<dyn Tools>);

impl ServerHandler for Session {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("wa", VERSION))
            .with_instructions(self.0.instructions())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        match self.0.list().await {
            Ok(tools) => Ok(ListToolsResult::with_all_items(tools)),
            Err(error) => Err(ErrorData::internal_error(error.to_string(), None)),
        }
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(call) = self.0.call(request, &context) else {
            return Err(ErrorData::invalid_params("There is no such tool.", None));
        };
        let response = context.ct.run_until_cancelled(call).await;
        response.ok_or_else(|| ErrorData::internal_error("The call was cancelled.", None))
    }
}
