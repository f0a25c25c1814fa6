//! Another program's mutating webhook, for the pods of one tenant.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use k8s_openapi::ByteString;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::{
    api::{Api, path},
    objects::pod,
    tenant::Tenant,
    wait_until,
};

pub struct OtherWebhook {
    api: Api,
    name: &'static str,
}

impl OtherWebhook {
    /// Registers it under `name`, and waits until it is called. `patch` gives a pod's JSON patch.
    pub fn start(
        tenant: &Tenant,
        name: &'static str,
        patch: impl Fn(&Value) -> Value + Send + 'static,
    ) -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let key = identity.signing_key.serialize_der().try_into().unwrap();
        let config = ServerConfig::builder_with_provider(overdraft::runtime::tls_provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key);
        let (config, listener) =
            (Arc::new(config.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
        let url = format!("https://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                answer(
                    StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket),
                    &patch,
                );
            }
        });
        let configuration = json!({
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": name},
            "webhooks": [{
                "name": "other.example.com",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {"url": url, "caBundle": ByteString(identity.cert.pem().into())},
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": tenant.name}},
                "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
            }],
        });
        tenant.api.create("", &configuration).ok();
        wait_until("the other webhook to be called", || {
            let reply = tenant.api.post(&(tenant.path("Pod", "") + "?dryRun=All"), &pod("dry"));
            reply.warnings.contains(CALLED)
        });
        Self { api: tenant.api.clone(), name }
    }
}

const CALLED: &str = "the other webhook was called";

impl Drop for OtherWebhook {
    fn drop(&mut self) {
        self.api.delete(&path("MutatingWebhookConfiguration", "", self.name));
    }
}

/// Answers one request, and closes the connection.
fn answer(
    stream: StreamOwned<ServerConnection, TcpStream>,
    patch: impl Fn(&Value) -> Value,
) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length =
        head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok())?;
    let review: Value = serde_json::from_reader((&mut reader).take(length)).ok()?;
    let response = json!({
        "uid": review["request"]["uid"],
        "allowed": true,
        "warnings": [CALLED],
        "patchType": "JSONPatch",
        "patch": ByteString(patch(&review["request"]["object"]).to_string().into()),
    });
    let body =
        json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response});
    let (body, mut stream) = (body.to_string(), reader.into_inner());
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close";
    write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).ok()?;
    stream.flush().ok()
}
