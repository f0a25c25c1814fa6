//! Puts questions to a policy's wakers. They run in the tenant's namespace, so their answers are
//! bounded, and decide nothing beyond that policy's own workloads.

use std::net::{IpAddr, SocketAddr};

use futures::future::try_join_all;
use http_body_util::{BodyExt, Limited};

use super::{block::Blocker, survey::Subject};
use crate::api::dehydration::{Question, REPORT_PORT, WakerAnswer};

const MAX_ANSWER_BYTES: usize = 1024;

pub(super) struct Wakers<'a> {
    pub http: &'a reqwest::Client,
    pub addresses: &'a [IpAddr],
}

impl Wakers<'_> {
    /// Has each waker show that it could wake the workload.
    pub async fn check(&self, subject: &Subject) -> Result<(), Blocker> {
        for answer in self.ask_all(Question::Check, subject).await? {
            match answer {
                WakerAnswer::Able => {}
                WakerAnswer::Unable(why) => return Err(Blocker::WakerUnable(why)),
                WakerAnswer::Demanded(_) => return Err(not_understood()),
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
        let answers = self.ask_all(Question::Demand, subject).await?;
        Ok(answers.contains(&WakerAnswer::Demanded(Some(generation))))
    }

    /// A workload that only a timer wakes needs no waker.
    async fn ask_all(
        &self,
        question: Question,
        subject: &Subject,
    ) -> Result<Vec<WakerAnswer>, Blocker> {
        if subject.routes.is_empty() {
            return Ok(Vec::new());
        }
        if self.addresses.is_empty() {
            return Err(Blocker::WakerNotReady);
        }
        try_join_all(self.addresses.iter().map(|it| self.ask(*it, question, &subject.uid))).await
    }

    async fn ask(
        &self,
        waker: IpAddr,
        question: Question,
        uid: &str,
    ) -> Result<WakerAnswer, Blocker> {
        let address = SocketAddr::new(waker, REPORT_PORT);
        let request = self.http.get(format!("http://{address}{}{uid}", question.path_prefix()));
        let response = request.send().await.map_err(|error| {
            let why = if error.is_timeout() { "it timed out" } else { "the connection failed" };
            Blocker::WakerUnreachable(why.into())
        })?;
        let body = Limited::new(reqwest::Body::from(response), MAX_ANSWER_BYTES).collect().await;
        let answer = body.ok().and_then(|body| serde_json::from_slice(&body.to_bytes()).ok());
        answer.ok_or_else(not_understood)
    }
}

fn not_understood() -> Blocker {
    Blocker::WakerUnreachable("the answer is not a waker's".into())
}
