{{- /*
An upgrade from 0.3.0 moves the rules for workloads to zzz-overdraft, which has no caBundle until a
new replica leads. This copy of the old configuration judges until then, and that leader deletes it.
*/}}
{{- $version := "admissionregistration.k8s.io/v1" }}
{{- $kind := "MutatingWebhookConfiguration" }}
{{- $old := lookup $version $kind "" "overdraft" }}
{{- if and $old (not (lookup $version $kind "" "zzz-overdraft")) }}
apiVersion: {{ $version }}
kind: {{ $kind }}
metadata:
  name: overdraft-handover
  labels: {{- include "overdraft.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-upgrade
    admissions.enforcer/disabled: "true"
  ownerReferences:
    - {apiVersion: {{ $version }}, kind: {{ $kind }}, name: overdraft, uid: {{ $old.metadata.uid | quote }}}
webhooks: {{ toJson $old.webhooks }}
{{- end }}
