//! A plain client of the API server, which shares no code with the operator's.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use reqwest::{Method, blocking::Client};
use serde_json::{Value, json};

use super::process::{overdraft, stdout, tool};

#[derive(Clone)]
pub struct Api {
    pub kubeconfig: PathBuf,
    pub server: String,
    token: String,
    http: Client,
    user: Option<String>,
    /// The name and UID of the pod that `user` is said to be in.
    pod: Option<[String; 2]>,
}

#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    pub body: Value,
    pub warnings: String,
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.code), "{}: {}", self.code, self.body["message"]);
        self.body
    }

    /// The message of a reply that must have this code.
    #[track_caller]
    pub fn error(self, code: u16) -> String {
        assert_eq!(self.code, code, "{}", self.body);
        self.body["message"].as_str().unwrap().to_owned()
    }

    /// The message of a reply that must be a Capacity's refusal.
    #[track_caller]
    pub fn refused(self) -> String {
        let message = self.error(403);
        super::assert_contains(&message, "CapacityLimitExceeded: exceeded quota: capacity ");
        message
    }
}

impl Api {
    pub fn new(kubeconfig: &Path) -> Self {
        let view = ["config", "view", "--raw", "--minify", "-o", "json", "--kubeconfig"];
        let config: Value =
            serde_json::from_str(&stdout(Command::new(tool("kubectl")).args(view).arg(kubeconfig)))
                .unwrap();
        let cluster = &config["clusters"][0]["cluster"];
        let ca = std::fs::read(
            kubeconfig.with_file_name(cluster["certificate-authority"].as_str().unwrap()),
        )
        .unwrap();
        Self {
            kubeconfig: kubeconfig.to_owned(),
            server: cluster["server"].as_str().unwrap().to_owned(),
            token: config["users"][0]["user"]["token"].as_str().unwrap().to_owned(),
            http: super::http()
                .tls_certs_only(reqwest::Certificate::from_pem_bundle(&ca).unwrap())
                .build()
                .unwrap(),
            user: None,
            pod: None,
        }
    }

    /// The real node's, inside `hack/with-node`.
    pub fn of_node() -> Self {
        let dir = std::env::var("CLUSTER_DIR").expect("these tests run inside hack/with-node");
        Self::new(&Path::new(&dir).join("kubeconfig"))
    }

    /// Sends its requests as `user`, who has only the rights that RBAC gives.
    pub fn as_user(&self, user: &str) -> Self {
        Self { user: Some(user.to_owned()), ..self.clone() }
    }

    /// Adds to `as_user` what a token that is bound to a pod would. Only an administrator may do that.
    pub fn claiming_pod(&self, name: &str, uid: &str) -> Self {
        Self { pod: Some([name, uid].map(String::from)), ..self.clone() }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    /// The code is 0 if the server cannot be reached.
    pub fn send(&self, method: Method, path: &str, content_type: &str, body: &Value) -> Reply {
        let mut request =
            self.http.request(method, format!("{}{path}", self.server)).bearer_auth(&self.token);
        if let Some(user) = &self.user {
            request = request.header("Impersonate-User", user);
        }
        for (field, value) in ["name", "uid"].into_iter().zip(self.pod.iter().flatten()) {
            let header = format!("Impersonate-Extra-authentication.kubernetes.io%2Fpod-{field}");
            request = request.header(header, value);
        }
        if !body.is_null() {
            request = request.header("Content-Type", content_type).body(body.to_string());
        }
        let Ok(response) = request.send() else {
            return Reply { code: 0, body: Value::Null, warnings: String::new() };
        };
        let warnings =
            response.headers().get_all("Warning").iter().map(|it| it.to_str().unwrap()).collect();
        let (code, text) = (response.status().as_u16(), response.text().unwrap_or_default());
        Reply { code, body: serde_json::from_str(&text).unwrap_or(Value::String(text)), warnings }
    }

    /// Null if there is no such thing.
    pub fn get(&self, path: &str) -> Value {
        let reply = self.send(Method::GET, path, "", &Value::Null);
        if reply.code == 200 { reply.body } else { Value::Null }
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        self.get(path)["items"].as_array().cloned().unwrap_or_default()
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send(Method::POST, path, "application/json", body)
    }

    /// `namespace` is empty for an object that has none.
    pub fn create(&self, namespace: &str, object: &Value) -> Reply {
        self.post(&path(object["kind"].as_str().unwrap(), namespace, ""), object)
    }

    pub fn patch(&self, path: &str, patch: Value) -> Reply {
        self.send(Method::PATCH, path, "application/merge-patch+json", &patch)
    }

    pub fn patch_strategic(&self, path: &str, patch: Value) -> Reply {
        self.send(Method::PATCH, path, "application/strategic-merge-patch+json", &patch)
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.send(
            Method::DELETE,
            path,
            "application/json",
            &json!({"propagationPolicy": "Background"}),
        )
    }

    /// Creates the namespace, and waits until pods can be made in it.
    pub fn create_namespace(&self, name: &str, labels: Value) {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}});
        self.create("", &namespace).ok();
        super::wait_until("the default service account", || {
            !self.get(&path("ServiceAccount", name, "default")).is_null()
        });
    }

    /// The notes of the Events in `namespace` that have this reason and are about `name`.
    pub fn events(&self, namespace: &str, name: &str, reason: &str) -> Vec<String> {
        let query = format!("?fieldSelector=involvedObject.name={name},reason={reason}");
        let events = self.list(&(path("Event", namespace, "") + &query));
        events.iter().map(|event| event["message"].as_str().unwrap().to_owned()).collect()
    }

    /// The API server's own metrics.
    pub fn metrics(&self) -> String {
        self.get("/metrics").as_str().unwrap().to_owned()
    }

    fn command(&self, program: PathBuf, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.env("KUBECONFIG", &self.kubeconfig).env("NO_PROXY", "*").args(args);
        command.env("KUBECACHEDIR", self.kubeconfig.with_file_name("cache"));
        command.current_dir(super::process::ROOT);
        command
    }

    pub fn kubectl(&self, args: &[&str]) -> Command {
        self.command(tool("kubectl"), args)
    }

    pub fn helm(&self, args: &[&str]) -> Command {
        self.command(tool("helm"), args)
    }

    pub fn overdraft(&self, args: &[&str]) -> Command {
        self.command(overdraft(), args)
    }
}

/// Of one object, or of its collection if `name` is empty.
pub fn path(kind: &str, namespace: &str, name: &str) -> String {
    let api = match kind {
        "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet" => "/apis/apps/v1",
        "Job" | "CronJob" => "/apis/batch/v1",
        "HorizontalPodAutoscaler" => "/apis/autoscaling/v2",
        "Lease" => "/apis/coordination.k8s.io/v1",
        "EndpointSlice" => "/apis/discovery.k8s.io/v1",
        "NetworkPolicy" => "/apis/networking.k8s.io/v1",
        "MutatingWebhookConfiguration" => "/apis/admissionregistration.k8s.io/v1",
        "CustomResourceDefinition" => "/apis/apiextensions.k8s.io/v1",
        "Role" | "RoleBinding" | "ClusterRole" | "ClusterRoleBinding" => {
            "/apis/rbac.authorization.k8s.io/v1"
        }
        "Capacity" | "ConnectionFactory" | "DehydrationPolicy" => "/apis/overdraft.dev/v1alpha1",
        "ResourceClaim" | "ResourceClaimTemplate" | "ResourceSlice" => "/apis/resource.k8s.io/v1",
        "Workload" => "/apis/kueue.x-k8s.io/v1beta2",
        "Workflow" => "/apis/example.com/v1",
        _ => "/api/v1",
    };
    let kind = kind.to_lowercase();
    let plural = kind.strip_suffix('y').map_or(format!("{kind}s"), |stem| format!("{stem}ies"));
    let scope =
        if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    format!("{api}{scope}/{plural}/{name}").trim_end_matches('/').to_owned()
}

/// A condition's status and reason, as `True/Metering`.
pub fn condition(object: &Value, kind: &str) -> String {
    let found = find_condition(object, kind);
    format!("{}/{}", found["status"].as_str().unwrap_or(""), found["reason"].as_str().unwrap_or(""))
}

pub fn condition_message(object: &Value, kind: &str) -> String {
    find_condition(object, kind)["message"].as_str().unwrap_or("").to_owned()
}

fn find_condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}
