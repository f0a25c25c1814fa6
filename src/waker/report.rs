//! Answers the operator's questions.

use std::{sync::Arc, time::Duration};

use hyper::StatusCode;
use serde_json::json;
use tokio::{net::TcpListener, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    Scale, Waker,
    hold::{CONNECT_TIMEOUT, connect},
};
use crate::{
    api::dehydration::{Question, WakerAnswer},
    cluster::describe,
    runtime::serve::{self, Request, Response},
};

#[derive(Debug, thiserror::Error)]
enum Unable {
    #[error("it has not heard of this workload")]
    Unknown,
    #[error("it does not listen for Service {0}")]
    NotListening(String),
    #[error("it knows no ready pod of Service {0}")]
    NoPod(String),
    #[error("it cannot connect to a pod of Service {0}: {1}")]
    Pod(String, std::io::Error),
    #[error("it cannot scale the workload: {}", describe(.0))]
    Api(#[from] kube::Error),
}

impl Waker {
    /// Serves until it is dropped.
    pub async fn report(self: Arc<Self>, listener: TcpListener) {
        let never = CancellationToken::new();
        serve::accept(listener, &never, Duration::ZERO, |stream, _| {
            let waker = self.clone();
            serve::http(stream, never.clone(), move |request| waker.clone().answer(request))
        })
        .await;
    }

    async fn answer(self: Arc<Self>, request: Request) -> Response {
        let path = request.uri().path();
        let asked = Question::ALL
            .into_iter()
            .find_map(|question| Some((question, path.strip_prefix(question.path_prefix())?)));
        let answer = match asked {
            Some((Question::Check, uid)) => match self.check(uid).await {
                Ok(()) => WakerAnswer::Able,
                Err(unable) => WakerAnswer::Unable(unable.to_string()),
            },
            Some((Question::Demand, uid)) => {
                WakerAnswer::Demanded(self.demands.lock().generation(uid))
            }
            None => return serve::text(StatusCode::NOT_FOUND, "try /check/UID or /demand/UID"),
        };
        serve::respond(StatusCode::OK, "application/json", json!(answer).to_string())
    }

    /// Goes through a wake without its effect. The pods come last, as they may count it as use.
    async fn check(&self, uid: &str) -> Result<(), Unable> {
        let _alone = self.checking.lock().await;
        let workload = self.view.borrow().workload(uid).cloned().ok_or(Unable::Unknown)?;
        Scale::of(&self.client, &self.namespace, &workload).rehearse().await?;
        for route in &workload.routes {
            let service = || route.service.clone();
            let listener = self.listeners.lock().get(route.waker_port, Instant::now());
            listener.filter(|it| it.uid == uid).ok_or_else(|| Unable::NotListening(service()))?;
            let pod = self.view.borrow().backend(route).ok_or_else(|| Unable::NoPod(service()))?;
            connect(pod, CONNECT_TIMEOUT).await.map_err(|error| Unable::Pod(service(), error))?;
        }
        Ok(())
    }
}
