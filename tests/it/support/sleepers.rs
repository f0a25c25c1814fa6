//! A namespace with a DehydrationPolicy, and workloads for it to put to sleep.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpStream},
    ops::Deref,
};

use overdraft::cluster::owned::ADMIN_PORT;
use serde_json::{Value, json};

use super::{
    PATIENCE,
    api::Api,
    http_get, metric,
    objects::{With, container, workload},
    tenant::Tenant,
    wait_eq, wait_for, wait_until,
};

pub const POLICY: &str = "previews";

pub struct Sleepers(pub Tenant);

pub struct Refusal {
    api: Api,
    binding: String,
}

impl Drop for Refusal {
    fn drop(&mut self) {
        self.api.delete(&self.binding);
    }
}

impl Deref for Sleepers {
    type Target = Tenant;

    fn deref(&self) -> &Tenant {
        &self.0
    }
}

/// Puts every workload to sleep as soon as two samples of its gauge `in_use` are zero. It has one
/// waker, whose metrics then tell of every connection.
pub fn policy(name: &str, spec: Value) -> Value {
    let base = json!({
        "selector": {},
        "activity": [{"gauge": "in_use"}],
        "criteria": {},
        "ignorePorts": ["metrics"],
        "mode": "Always",
        "minIdle": "1s",
        "waker": {"replicas": 1},
    });
    json!({
        "apiVersion": "overdraft.dev/v1alpha1",
        "kind": "DehydrationPolicy",
        "metadata": {"name": name},
        "spec": base.with(spec),
    })
}

/// Serves its pod's name, and the gauge `in_use` from the file /tmp/metrics, on port 8080. It shuts
/// down gracefully: it serves for two more seconds. `script` runs first.
pub fn server(kind: &str, name: &str, replicas: u32, script: &str) -> Value {
    let script = format!(
        "trap exit TERM; cd /tmp; echo in_use 0 >metrics; hostname >index.html; {script}\n\
         httpd -f -vv -p 8080 & wait"
    );
    let main = container(&script, json!({})).with(json!({
        "lifecycle": {"preStop": {"sleep": {"seconds": 2}}},
        "volumeMounts": [{"name": "memory", "mountPath": "/memory"}],
    }));
    workload(kind, name).with(json!({"spec": {"replicas": replicas, "template": {
        "metadata": {"annotations": {"prometheus.io/port": "8080"}},
        "spec": {
            "containers": [main],
            "terminationGracePeriodSeconds": 5,
            "volumes": [{"name": "memory", "emptyDir": {"medium": "Memory"}}],
        },
    }}}))
}

/// Port 80 leads to `target`, and the port `metrics` to 8080.
pub fn service(name: &str, target: u16) -> Value {
    let ports = json!([
        {"name": "main", "port": 80, "targetPort": target},
        {"name": "metrics", "port": 9090, "targetPort": 8080},
    ]);
    let spec = json!({"selector": {"app": name}, "ports": ports});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
}

impl Sleepers {
    /// Without a Capacity. `spec` is merged into the policy's.
    pub fn new(api: &Api, namespace: &str, spec: Value) -> Self {
        api.create_namespace(namespace, json!({}));
        Self::of(Tenant { name: namespace.to_owned(), api: api.clone() }, spec)
    }

    pub fn of(tenant: Tenant, spec: Value) -> Self {
        tenant.create(&policy(POLICY, spec)).ok();
        Self(tenant)
    }

    /// A Deployment of `server`, with its Service.
    pub fn add_web(&self, name: &str, replicas: u32, script: &str) {
        self.create(&server("Deployment", name, replicas, script)).ok();
        self.create(&service(name, 8080)).ok();
    }

    /// The same, with one pod that takes some seconds to become ready.
    pub fn add_slow_web(&self, name: &str) {
        let mut web = server("Deployment", name, 1, "");
        web["spec"]["template"]["spec"]["containers"][0]["readinessProbe"] =
            json!({"tcpSocket": {"port": 8080}, "initialDelaySeconds": 6, "periodSeconds": 2});
        self.create(&web).ok();
        self.create(&service(name, 8080)).ok();
    }

    /// Connects again and again, from the workload's scale-up until its Service is its own again.
    #[track_caller]
    pub fn assert_served_while_waking(&self, name: &str) {
        let address = self.address(name);
        wait_until("the scale-up", || self.replicas(name) != 0);
        // Whatever would take the waker away too soon has done so by then.
        wait_until("a pod to start", || {
            self.pods_of(name).iter().any(|pod| pod["status"]["phase"] == "Running")
        });
        wait_until("the slice to go", || {
            fetch(address);
            self.diversions(name).is_empty()
        });
        fetch(address);
    }

    /// What Overdraft made for the policy, as `Kind/name`.
    pub fn wakers_objects(&self) -> Vec<String> {
        let of = |kind: &str, label: &str| {
            let found = self.api.list(&format!("{}?labelSelector={label}", self.path(kind, "")));
            found.iter().map(|it| format!("{kind}/{}", it["metadata"]["name"])).collect::<Vec<_>>()
        };
        let owned = ["Deployment", "ServiceAccount", "Role", "RoleBinding"];
        let owned = owned.map(|kind| of(kind, "overdraft.dev/component=waker"));
        [owned.concat(), of("EndpointSlice", "overdraft.dev/policy-uid")].concat()
    }

    pub fn policy(&self) -> Value {
        self.get("DehydrationPolicy", POLICY)
    }

    pub fn edit_policy(&self, spec: Value) {
        self.patch("DehydrationPolicy", POLICY, json!({"spec": spec})).ok();
    }

    /// The workload's entry in the status of the first policy that has one, or null.
    pub fn record(&self, name: &str) -> Value {
        let policies = self.api.list(&self.path("DehydrationPolicy", ""));
        let lists = policies.iter().filter_map(|policy| policy["status"]["workloads"].as_array());
        lists.flatten().find(|record| record["name"] == name).cloned().unwrap_or_default()
    }

    /// As `Dehydrated/Idle`.
    pub fn state(&self, name: &str) -> String {
        let record = self.record(name);
        let [state, reason] = ["state", "reason"].map(|key| record[key].as_str().unwrap_or(""));
        format!("{state}/{reason}")
    }

    pub fn replicas(&self, name: &str) -> Value {
        let kind =
            if self.get("Deployment", name).is_null() { "StatefulSet" } else { "Deployment" };
        self.get(kind, name)["spec"]["replicas"].take()
    }

    /// Until its last pod has gone.
    #[track_caller]
    pub fn wait_until_asleep(&self, name: &str) {
        let pods = format!("{}?labelSelector=app={name}", self.path("Pod", ""));
        let look = || format!("{}, {} pods", self.state(name), self.api.list(&pods).len());
        wait_eq(look, "Dehydrated/Idle, 0 pods");
    }

    /// Has the API server refuse to scale a Deployment to zero, until the result is dropped.
    pub fn refuse_zero(&self, name: &str) -> Refusal {
        self.refuse(&self.api, name, "", "object.spec.replicas > 0")
    }

    /// The same for the operator's wakes, as if it had stopped just before each.
    pub fn refuse_operators_wake(&self, name: &str) -> Refusal {
        let operator = "system:serviceaccount:overdraft:overdraft";
        let unless = format!("request.userInfo.username != '{operator}'");
        self.refuse(&self.api.as_user(operator), name, "/scale", &unless)
    }

    fn refuse(&self, sender: &Api, name: &str, subresource: &str, unless: &str) -> Refusal {
        let (group, own) = ("admissionregistration.k8s.io/v1", format!("{}-{name}", self.name));
        let rule = json!({"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": [format!("deployments{subresource}")], "resourceNames": [name]});
        let expression = format!("request.namespace != '{}' || {unless}", self.name);
        let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]});
        let bindings = format!("/apis/{group}/validatingadmissionpolicybindings");
        let named = |spec| json!({"metadata": {"name": own}, "spec": spec});
        self.api.post(&format!("/apis/{group}/validatingadmissionpolicies"), &named(spec)).ok();
        self.api
            .post(&bindings, &named(json!({"policyName": own, "validationActions": ["Deny"]})))
            .ok();
        let dry_run = self.path("Deployment", name) + subresource + "?dryRun=All";
        wait_eq(|| sender.patch(&dry_run, json!({"spec": {"replicas": 0}})).code, 422);
        Refusal { api: self.api.clone(), binding: format!("{bindings}/{own}") }
    }

    /// The EndpointSlices that send a Service to the waker.
    pub fn diversions(&self, service: &str) -> Vec<Value> {
        self.api.list(&format!(
            "{}?labelSelector=kubernetes.io/service-name={service},\
             endpointslice.kubernetes.io/managed-by=waker.overdraft.dev",
            self.path("EndpointSlice", "")
        ))
    }

    pub fn address(&self, service: &str) -> SocketAddr {
        let service = self.get("Service", service);
        SocketAddr::new(service["spec"]["clusterIP"].as_str().unwrap().parse().unwrap(), 80)
    }

    pub fn waker_pod(&self) -> Value {
        let pods = format!("{}?labelSelector=overdraft.dev/component=waker", self.path("Pod", ""));
        let is_serving = |pod: &Value| {
            pod["status"]["podIP"].is_string() && pod["metadata"]["deletionTimestamp"].is_null()
        };
        wait_for("the waker's pod", || self.api.list(&pods).into_iter().find(is_serving))
    }

    pub fn waker_address(&self, port: u16) -> SocketAddr {
        SocketAddr::new(
            self.waker_pod()["status"]["podIP"].as_str().unwrap().parse().unwrap(),
            port,
        )
    }

    pub fn waker_metric(&self, name: &str, labels: &[&str]) -> f64 {
        let page = http_get(&format!("http://{}/metrics", self.waker_address(ADMIN_PORT))).unwrap();
        metric(&page, &format!("overdraft_waker_{name}"), labels)
    }
}

pub fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect_timeout(&address, PATIENCE)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    Ok(stream)
}

/// One connection, never retried: sends `request`, and reads to the end.
pub fn exchange(address: SocketAddr, request: &str) -> io::Result<String> {
    let (mut stream, mut answer) = (connect(address)?, String::new());
    stream.write_all(request.as_bytes())?;
    stream.shutdown(Shutdown::Write)?;
    stream.read_to_string(&mut answer)?;
    Ok(answer)
}

/// The name of the pod that answered.
#[track_caller]
pub fn fetch(address: SocketAddr) -> String {
    let answer = exchange(address, "GET /index.html HTTP/1.0\r\n\r\n").unwrap();
    assert!(answer.starts_with("HTTP/1.1 200"), "{address} answered {answer:?}");
    answer.lines().last().unwrap().to_owned()
}
