//! Some clients call a tool with `"arguments": null`, which rmcp refuses before any handler sees it.

use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequest, CallToolRequestMethod, ClientRequest, ConstString, CustomRequest,
    JsonRpcMessage,
};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::Value;

/// A transport on which such a null is as good as none.
pub struct WithoutNulls<T>(pub T);

impl<T: Transport<RoleServer>> Transport<RoleServer> for WithoutNulls<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.0.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let mut message = self.0.receive().await?;
        if let JsonRpcMessage::Request(envelope) = &mut message
            && let ClientRequest::CustomRequest(unparsed) = &envelope.request
            && let Some(call) = tool_call(unparsed)
        {
            envelope.request = ClientRequest::CallToolRequest(call);
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.0.close().await
    }
}

fn tool_call(unparsed: &CustomRequest) -> Option<CallToolRequest> {
    if unparsed.method != CallToolRequestMethod::VALUE {
        return None;
    }
    let mut params = unparsed.params.clone()?;
    drop_from(&mut params);
    let mut call = CallToolRequest::new(serde_json::from_value(params).ok()?);
    call.extensions = unparsed.extensions.clone();
    Some(call)
}

pub fn drop_from(params: &mut Value) {
    if let Value::Object(params) = params {
        params.retain(|_, value| !value.is_null());
    }
}
