{{- $prometheus := .Values.prometheus }}
{{- $secrets := dict
  "token" $prometheus.bearerToken.secretName
  "password" $prometheus.basicAuth.secretName
  "ca" $prometheus.tls.caSecretName
  "client" $prometheus.tls.clientCertSecretName }}
{{- $hasToken := or $secrets.token $prometheus.bearerToken.useServiceAccount }}
{{- if and $hasToken $secrets.password }}
{{- fail "give prometheus.bearerToken or prometheus.basicAuth, not both" }}
{{- end }}
{{- if ne (empty $secrets.password) (empty $prometheus.basicAuth.username) }}
{{- fail "prometheus.basicAuth needs both username and secretName" }}
{{- end }}
{{- /* `helm upgrade --reuse-values` brings no defaults for values that the old chart lacked. */}}
{{- $webhookPort := (.Values.webhook).port | default 10250 | int }}
{{- $adminPort := .Values.adminPort | default 8080 | int }}
{{- $hostNetwork := (.Values.webhook).hostNetwork }}
{{- if and $hostNetwork (has 10250 (list $webhookPort $adminPort)) }}
{{- fail "on the host's network, port 10250 is the kubelet's: with webhook.hostNetwork, set webhook.port to a port that is free on the nodes" }}
{{- end }}
{{- if eq $webhookPort $adminPort }}
{{- fail "webhook.port and adminPort must differ" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: overdraft
  namespace: {{ .Release.Namespace }}
  labels: {{- include "overdraft.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if $hostNetwork }}
    # A node has room for one replica's ports, and there may be no node to spare.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{- include "overdraft.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "overdraft.selector" . | fromYaml) .Values.podLabels | toJson }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: overdraft
      {{- if $hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- include "overdraft.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "overdraft.selector" . | nindent 14 }}
      containers:
        - name: overdraft
          {{- include "overdraft.container" . | nindent 10 }}
          args:
            - run
            - {{ printf "--prometheus=%s" $prometheus.url | quote }}
            - "--webhook-listen=[::]:{{ $webhookPort }}"
            - "--admin-listen=[::]:{{ $adminPort }}"
            - --settle={{ $prometheus.settle }}
            {{- range $name, $value := $prometheus.labels }}
            - {{ printf "--prometheus-label=%s=%s" $name $value | quote }}
            {{- end }}
            {{- range $name, $value := $prometheus.headers }}
            - {{ printf "--prometheus-header=%s=%s" $name $value | quote }}
            {{- end }}
            {{- if $secrets.token }}
            - --prometheus-token-file=/etc/overdraft/token/{{ $prometheus.bearerToken.key }}
            {{- else if $hasToken }}
            - --prometheus-token-file=/var/run/secrets/kubernetes.io/serviceaccount/token
            {{- end }}
            {{- if $secrets.password }}
            - {{ printf "--prometheus-username=%s" $prometheus.basicAuth.username | quote }}
            - --prometheus-password-file=/etc/overdraft/password/{{ $prometheus.basicAuth.key }}
            {{- end }}
            {{- if $secrets.ca }}
            - --prometheus-ca-file=/etc/overdraft/ca/{{ $prometheus.tls.caKey }}
            {{- end }}
            {{- if $secrets.client }}
            - --prometheus-cert-file=/etc/overdraft/client/tls.crt
            - --prometheus-key-file=/etc/overdraft/client/tls.key
            {{- end }}
            {{- range .Values.trustedScalers }}
            - {{ printf "--trusted-scaler=%s" . | quote }}
            {{- end }}
            {{- range .Values.engines }}
            - {{ printf "--engine=%s" (toJson .) | quote }}
            {{- end }}
            {{- if .Values.connectionFactory.enabled }}
            - {{ printf "--gateway-image=%s" (.Values.connectionFactory.image | default (include "overdraft.image" .)) | quote }}
            {{- end }}
            {{- range .Values.sharedMetricsNamespaces }}
            - --shared-metrics-namespace={{ . }}
            {{- end }}
            {{- if .Values.dehydration.enabled }}
            - {{ printf "--waker-image=%s" (.Values.dehydration.image | default (include "overdraft.image" .)) | quote }}
            {{- else }}
            {{- /* The hook that wakes what sleeps. Without the policies, its wakes would look like growth. */}}
            - --trusted-scaler={{ .Release.Namespace }}:overdraft-release
            {{- end }}
            {{- if .Values.certManager.enabled }}
            - --external-certificate
            {{- end }}
          ports:
            - {name: webhook, containerPort: {{ $webhookPort }}}
            - {name: admin, containerPort: {{ $adminPort }}}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          {{- if compact (values $secrets) }}
          volumeMounts:
            {{- range $name, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ $name }}, mountPath: /etc/overdraft/{{ $name }}, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        {{- range $name, $secret := $secrets }}
        {{- if $secret }}
        - {name: {{ $name }}, secret: {secretName: {{ $secret | quote }}}}
        {{- end }}
        {{- end }}
          {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: overdraft
  namespace: {{ .Release.Namespace }}
  labels: {{- include "overdraft.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "overdraft.selector" . | nindent 6 }}
{{- end }}
