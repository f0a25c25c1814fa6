{{- define "overdraft.webhookConfiguration" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ .name }}
  labels: {{- include "overdraft.labels" .chart | nindent 4 }}
  annotations:
    # Or AKS edits the namespaceSelector.
    admissions.enforcer/disabled: "true"
{{- end }}

{{- define "overdraft.webhook" -}}
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
timeoutSeconds: 2
reinvocationPolicy: IfNeeded
# The operator sets caBundle and the path. They survive an upgrade because they are not here.
clientConfig:
  service: {name: overdraft, namespace: {{ .Release.Namespace }}}
{{- end -}}

apiVersion: v1
kind: Service
metadata:
  name: overdraft
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "overdraft.labels" . | nindent 4 }}
    app.kubernetes.io/component: operator
spec:
  selector: {{- include "overdraft.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: admin, port: 8080, targetPort: admin}
---
# Labels a new namespace of a throttled Capacity, before any work can be created in it.
{{- /* 0.3.0 has both of these names. A rollback therefore finds caBundle and the path in place. */}}
{{ include "overdraft.webhookConfiguration" (dict "chart" . "name" "overdraft") }}
webhooks:
  - name: admit.overdraft.dev
    {{- include "overdraft.webhook" . | nindent 4 }}
    failurePolicy: Ignore
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [namespaces], scope: Cluster}
---
# Configurations are called in the order of their names, so this one sees what the others have changed.
{{ include "overdraft.webhookConfiguration" (dict "chart" . "name" "zzz-overdraft") }}
webhooks:
  - name: admit.overdraft.dev
    {{- include "overdraft.webhook" . | nindent 4 }}
    failurePolicy: Ignore
    namespaceSelector:
      matchLabels: {overdraft.dev/throttled: "true"}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/resize, replicationcontrollers, replicationcontrollers/scale]
        scope: Namespaced
      - operations: [CREATE, UPDATE]
        apiGroups: [apps]
        apiVersions: [v1]
        resources:
          [deployments, deployments/scale, replicasets, replicasets/scale, statefulsets, statefulsets/scale, daemonsets]
        scope: Namespaced
      - {operations: [CREATE, UPDATE, DELETE], apiGroups: [batch], apiVersions: [v1], resources: [jobs], scope: Namespaced}
      - operations: [CREATE, UPDATE]
        apiGroups: [autoscaling]
        apiVersions: [v2]
        resources: [horizontalpodautoscalers]
        scope: Namespaced
      - {operations: [CREATE, UPDATE], apiGroups: [kueue.x-k8s.io], apiVersions: [v1beta2], resources: [workloads], scope: Namespaced}
  # A pod that waits for Kueue is not refused, so whoever takes it out of the queue starts new work.
  - name: dequeue.overdraft.dev
    {{- include "overdraft.webhook" . | nindent 4 }}
    failurePolicy: Ignore
    namespaceSelector:
      matchLabels: {overdraft.dev/throttled: "true"}
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
    matchConditions:
      - name: removes-kueues-gate
        expression: >-
          [oldObject, object].map(pod, has(pod.spec.schedulingGates) &&
            pod.spec.schedulingGates.exists(gate, gate.name == 'kueue.x-k8s.io/admission')) == [true, false]
  # Matches only the dry run behind the condition Enforcing. It fails closed, so that the API server
  # tells why it cannot call the operator.
  - name: probe.overdraft.dev
    {{- include "overdraft.webhook" . | nindent 4 }}
    failurePolicy: Fail
    namespaceSelector:
      matchLabels: {overdraft.dev/throttled: "true"}
    objectSelector:
      matchLabels: {overdraft.dev/probe: "true"}
    rules:
      - {operations: [CREATE], apiGroups: [events.k8s.io], apiVersions: [v1], resources: [events], scope: Namespaced}
