{{- /*
Runs `overdraft release` once the operator and its rights have gone; and, for sleep alone, after an
upgrade or a rollback that leaves it without dehydration.
*/}}
{{- define "overdraft.hook" -}}
name: {{ .name }}
labels: {{- include "overdraft.labels" .chart | nindent 2 }}
annotations:
  helm.sh/hook: {{ .events }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- $flags := ternary list (list "--skip-gateways") .Values.connectionFactory.enabled }}
{{- $jobs := list (dict "chart" . "name" "overdraft-release" "events" "post-delete" "flags" $flags) }}
{{- $events := "post-delete" }}
{{- if not .Values.dehydration.enabled }}
{{- $jobs = append $jobs (dict "chart" . "name" "overdraft-wake" "events" "post-upgrade,post-rollback" "flags" (list "--only-sleep")) }}
{{- $events = "post-delete,post-upgrade,post-rollback" }}
{{- end }}
{{- $shared := dict "chart" . "name" "overdraft-release" "events" $events }}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ .Release.Namespace }}
  {{- include "overdraft.hook" $shared | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "overdraft.hook" $shared | nindent 2 }}
rules:
  {{- include "overdraft.restraintRules" . | nindent 2 }}
  {{- /* Also when dehydration is disabled: workloads may sleep from before. */}}
  {{- include "overdraft.sleepRules" . | nindent 2 }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [overdraft], verbs: [get]}
  {{- if .Values.connectionFactory.enabled }}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "overdraft.hook" $shared | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: overdraft-release}
subjects: [{kind: ServiceAccount, name: overdraft-release, namespace: {{ .Release.Namespace }}}]
{{- range $jobs }}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ $.Release.Namespace }}
  {{- include "overdraft.hook" . | nindent 2 }}
    helm.sh/hook-weight: "1"
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  template:
    spec:
      serviceAccountName: overdraft-release
      restartPolicy: Never
      {{- include "overdraft.pod" $ | nindent 6 }}
      containers:
        - name: release
          {{- include "overdraft.container" $ | nindent 10 }}
          args: {{ prepend .flags "release" | toJson }}
{{- end }}
