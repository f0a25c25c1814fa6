//! A policy's waker, and its rights. Tenants can mint its token, so it gets none that matters.

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::ServiceAccount,
    rbac::v1::{Role, RoleBinding},
};
use kube::{ResourceExt, api::ApiResource};
use serde_json::{Value, json};

use super::survey::{Subject, Survey};
use crate::{
    api::{
        DehydrationPolicy,
        dehydration::{REPORT_PORT, WorkloadKind},
        names,
    },
    cluster::owned::{ADMIN_PORT, Error, Owned, Owner, Pods, Rollout},
    workload::Kind,
};

pub(super) fn kinds() -> Vec<ApiResource> {
    vec![
        ApiResource::erase::<ServiceAccount>(&()),
        ApiResource::erase::<Role>(&()),
        ApiResource::erase::<RoleBinding>(&()),
        ApiResource::erase::<Deployment>(&()),
    ]
}

/// In this order, so that nothing is bound to an account or a role that is someone else's.
pub(super) async fn ensure(
    owned: &Owned,
    policy: &DehydrationPolicy,
    survey: &Survey,
    image: &str,
) -> Result<Rollout, Error> {
    let Some(anchor) = survey.anchor.clone() else { return Ok(Rollout::default()) };
    let (owner, name) =
        (Owner::of(policy).shared_with(anchor), names::waker_of(&policy.name_any()));
    let namespace = policy.namespace().unwrap_or_default();
    owned.ensure::<ServiceAccount>(&owner, &name, json!({})).await?;
    owned.ensure::<Role>(&owner, &name, json!({"rules": rules(policy, &survey.subjects)})).await?;
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
    });
    owned.ensure::<RoleBinding>(&owner, &name, binding).await?;
    let args = [
        "waker".to_owned(),
        format!("--policy={}", policy.name_any()),
        format!("--namespace={namespace}"),
        format!("--admin-listen=[::]:{ADMIN_PORT}"),
    ];
    let pods = Pods {
        image,
        replicas: policy.spec.waker.replicas,
        template: policy.spec.waker.pod_template.clone().unwrap_or_default(),
        memory_limit: "256Mi",
        container: json!({"args": args}),
        ports: vec![json!({"name": "waker-report", "containerPort": REPORT_PORT})],
        spec: json!({"serviceAccountName": name, "automountServiceAccountToken": true}),
    };
    owned.ensure_deployment(&owner, &name, pods).await
}

fn rules(policy: &DehydrationPolicy, subjects: &[Subject]) -> Vec<Value> {
    let mut rules = vec![
        json!({
            "apiGroups": [names::GROUP],
            "resources": ["dehydrationpolicies"],
            "resourceNames": [policy.name_any()],
            "verbs": ["list", "watch"],
        }),
        json!({"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": ["list", "watch"]}),
    ];
    for kind in WorkloadKind::ALL {
        let routed = subjects.iter().filter(|it| it.kind == kind && !it.routes.is_empty());
        let names: Vec<&str> = routed.map(|subject| &*subject.name).collect();
        // A rule without names would cover every workload.
        if !names.is_empty() {
            rules.push(json!({
                "apiGroups": ["apps"],
                "resources": [format!("{}/scale", Kind::from(kind).plural())],
                "resourceNames": names,
                "verbs": ["get", "patch"],
            }));
        }
    }
    rules
}
