//! Who may use the page.
//!
//! Every request carries the token in its query. A cookie would not do: browsers send it to every
//! port of the host, and an agent's development server listens on one.

use std::{io, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{HeaderName, HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use subtle::ConstantTimeEq;

use super::App;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
];

pub(super) struct Guard {
    port: u16,
    /// `token=…`, as it stands in a query.
    pass: String,
}

impl Guard {
    pub(super) fn new(port: u16) -> io::Result<Self> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
        let pass = format!("token={:032x}", u128::from_ne_bytes(secret));
        Ok(Self { port, pass })
    }

    pub(super) fn address(&self) -> String {
        format!("http://127.0.0.1:{}/?{}", self.port, self.pass)
    }

    pub(super) fn pass(&self) -> &str {
        &self.pass
    }

    fn check(&self, request: &Request) -> Result<(), &'static str> {
        let header = |name| request.headers().get(name).map(HeaderValue::as_bytes);
        let hosts = ["127.0.0.1", "localhost"].map(|name| format!("{name}:{}", self.port));
        let host = hosts
            .iter()
            .find(|host| header(header::HOST) == Some(host.as_bytes()))
            .ok_or("This page answers only at the address that `cohort ui` printed.")?;
        let is_own = match header(header::ORIGIN) {
            Some(origin) => origin == format!("http://{host}").as_bytes(),
            // Browsers name the origin of everything but a plain read.
            None => matches!(*request.method(), Method::GET | Method::HEAD),
        };
        if !is_own {
            return Err("This page answers only to itself.");
        }
        let mut pairs = request.uri().query().unwrap_or_default().split('&');
        if !pairs.any(|pair| pair.as_bytes().ct_eq(self.pass.as_bytes()).into()) {
            return Err(
                "The token is missing or out of date. Open the whole address that `cohort ui` \
                 printed.",
            );
        }
        Ok(())
    }
}

pub(super) async fn admit(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let mut response = match app.guard.check(&request) {
        Ok(()) => next.run(request).await,
        Err(why) => (StatusCode::FORBIDDEN, why).into_response(),
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| {
        (
            HeaderName::from_static(name),
            HeaderValue::from_static(value),
        )
    }));
    response
}
