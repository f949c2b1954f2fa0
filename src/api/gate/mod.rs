//! The layers that every call but a health check passes, whichever way it came in.

mod admit;
mod authenticate;
mod background;
mod browsers;
mod measure;

use std::sync::Arc;

use axum::{Router, middleware::from_fn_with_state};
use tower::ServiceBuilder;

pub use admit::admit;
pub use authenticate::SessionSecret;
pub use browsers::host_of;

use crate::service::Service;

/// From the outside in: a call is measured, a foreign web page's is refused, its caller is established,
/// and it is let in if there is room. A handler finds the caller among the request's extensions.
pub fn guard(routes: Router, service: Arc<Service>) -> Router {
    let gate = ServiceBuilder::new()
        .layer(from_fn_with_state(Arc::new(measure::Meters::new()), measure::measure))
        .layer(from_fn_with_state(service.clone(), browsers::refuse_foreign_pages))
        .layer(from_fn_with_state(service.clone(), authenticate::authenticate))
        .layer(from_fn_with_state(service, admit::admit));
    routes.layer(gate)
}
