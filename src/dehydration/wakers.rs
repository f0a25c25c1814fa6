//! Puts questions to a policy's wakers. They run in the tenant's namespace, so their answers are
//! bounded, and decide nothing beyond that policy's own workloads.

use std::net::{IpAddr, SocketAddr};

use futures::future::try_join_all;
use http_body_util::{BodyExt, Limited};

use super::{block::Blocker, survey::Subject};
use crate::api::dehydration::{Finding, Question, REPORT_PORT};

const MAX_ANSWER_BYTES: usize = 1024;

pub(super) struct Wakers<'a> {
    pub http: &'a reqwest::Client,
    pub addresses: &'a [IpAddr],
}

impl Wakers<'_> {
    /// Has each of them show that it could wake the workload.
    pub async fn check(&self, subject: &Subject) -> Result<(), Blocker> {
        for finding in self.ask_all(Question::Check, subject).await? {
            match finding {
                Finding::Able => {}
                Finding::Unable(why) => return Err(Blocker::WakerUnable(why)),
                Finding::Demanded(_) => return Err(not_understood()),
            }
        }
        Ok(())
    }

    /// During the sleep that began at `generation`.
    pub async fn had_connection(
        &self,
        subject: &Subject,
        generation: i64,
    ) -> Result<bool, Blocker> {
        let findings = self.ask_all(Question::Demand, subject).await?;
        Ok(findings.contains(&Finding::Demanded(Some(generation))))
    }

    /// A workload that only a timer wakes needs no waker.
    async fn ask_all(
        &self,
        question: Question,
        subject: &Subject,
    ) -> Result<Vec<Finding>, Blocker> {
        if subject.routes.is_empty() {
            return Ok(Vec::new());
        }
        if self.addresses.is_empty() {
            return Err(Blocker::WakerNotReady);
        }
        try_join_all(self.addresses.iter().map(|it| self.ask(*it, question, &subject.uid))).await
    }

    async fn ask(&self, waker: IpAddr, question: Question, uid: &str) -> Result<Finding, Blocker> {
        let address = SocketAddr::new(waker, REPORT_PORT);
        let request = self.http.get(format!("http://{address}{}{uid}", question.path_prefix()));
        let response = request.send().await.map_err(|error| {
            let why = if error.is_timeout() { "it timed out" } else { "the connection failed" };
            Blocker::WakerUnreachable(why.into())
        })?;
        let body = Limited::new(reqwest::Body::from(response), MAX_ANSWER_BYTES).collect().await;
        let finding = body.ok().and_then(|body| serde_json::from_slice(&body.to_bytes()).ok());
        finding.ok_or_else(not_understood)
    }
}

fn not_understood() -> Blocker {
    Blocker::WakerUnreachable("the answer is not a waker's".into())
}
