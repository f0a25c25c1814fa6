{{- define "overdraft.selector" -}}
app.kubernetes.io/name: overdraft
app.kubernetes.io/component: operator
{{- end }}

{{- define "overdraft.labels" -}}
app.kubernetes.io/name: overdraft
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "overdraft.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* What the operator's pods and the uninstall hook's share. */}}
{{- define "overdraft.pod" -}}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "overdraft.container" -}}
image: {{ include "overdraft.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
env:
  - {name: OVERDRAFT_NAMESPACE, value: {{ .Release.Namespace | quote }}}
  - {name: OVERDRAFT_LOG, value: {{ .Values.log.level | quote }}}
  - {name: OVERDRAFT_LOG_FORMAT, value: {{ .Values.log.format | quote }}}
  - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
resources: {{ toJson .Values.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* What it takes to find restraints and undo them: the uninstall hook has only these. */}}
{{- define "overdraft.restraintRules" -}}
- {apiGroups: [overdraft.dev], resources: [capacities], verbs: [get, list, watch]}
# Membership and marks; pods' classes, gates and saved CPU limits.
- {apiGroups: [""], resources: [namespaces, pods], verbs: [list, watch, patch]}
- {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
# Starting held Jobs, and marking refused CronJobs.
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch, patch]}
# Learning whether Kueue is installed, and holding what waits in its queues.
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [workloads.kueue.x-k8s.io], verbs: [list, watch]}
- {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [list, watch, patch]}
# Finding a pod's top owner.
- {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [list, watch]}
{{- end }}

{{/* What it takes to undo a sleep. */}}
{{- define "overdraft.sleepRules" -}}
- {apiGroups: [overdraft.dev], resources: [dehydrationpolicies], verbs: [list, watch]}
- {apiGroups: [overdraft.dev], resources: [dehydrationpolicies/status], verbs: [patch]}
- {apiGroups: [apps], resources: [deployments, statefulsets, deployments/scale, statefulsets/scale], verbs: [patch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch, delete]}
{{- end }}
