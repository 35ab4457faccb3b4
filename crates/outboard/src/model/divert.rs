//! Takes a model's requests off the network, so that a provider's batch API can answer them.

use std::io;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, TryFutureExt, future::BoxFuture, stream};
use http::{Method, Request, Response};

use super::Model;

impl Model {
    /// The same model, with the body of each response to a `POST` coming from `answer`. Downloads go out as before.
    pub(crate) fn diverted(self, answer: fn(Request<Bytes>) -> BoxFuture<'static, io::Result<Bytes>>) -> Self {
        let transport = self.transport.clone();
        self.streaming(false).background(false).transport(move |request| {
            if request.method() == Method::POST {
                return answer(request).map_ok(|body| Response::new(stream::iter([Ok(body)]).boxed())).boxed();
            }
            let transport = transport.clone();
            async move { transport.send(request.map(|body| Vec::from(body).into())).await }.boxed()
        })
    }
}
