{{- if .Values.networkPolicy.enabled }}
{{- $namespaces := append .Values.networkPolicy.metricsFrom .Release.Namespace }}
{{- with regexFind "^[^.:]+[.][a-z][-a-z0-9]*([.]svc|:|$)" (urlParse .Values.prometheus.url).host }}
{{- $namespaces = append $namespaces (index (regexSplit "[.:]" . -1) 1) }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: overdraft
  namespace: {{ .Release.Namespace }}
  labels: {{- include "overdraft.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "overdraft.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # No selector can name the API server. The ports go by name, so both hold while one changes.
    - ports: [{port: webhook}]
    - ports: [{port: admin}]
      from:
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: {{ uniq $namespaces | toJson }}}
{{- end }}
