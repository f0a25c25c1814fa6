apiVersion: v1
kind: ServiceAccount
metadata:
  name: overdraft
  namespace: {{ .Release.Namespace }}
  labels: {{- include "overdraft.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: overdraft
  labels: {{- include "overdraft.labels" . | nindent 4 }}
rules:
  {{- include "overdraft.restraintRules" . | nindent 2 }}
  - {apiGroups: [overdraft.dev], resources: [capacities/status], verbs: [patch]}
  # Which GPU a pod holds. They are watched only while some meter needs them.
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [list, watch]}
  # Refusals are told in the tenant's own namespace, and the webhook is probed with a dry run there.
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  # Keeping caBundle right.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [overdraft, zzz-overdraft]
    verbs: [list, watch, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [overdraft-handover]
    verbs: [list, watch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: overdraft
  labels: {{- include "overdraft.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: overdraft}
subjects: [{kind: ServiceAccount, name: overdraft, namespace: {{ .Release.Namespace }}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: overdraft
  namespace: {{ .Release.Namespace }}
  labels: {{- include "overdraft.labels" . | nindent 4 }}
rules:
  # Checkpoints, monthly totals and the record of refusals.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, delete]}
  # RBAC cannot limit `create` to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [overdraft], verbs: [get, update]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [overdraft-webhook-tls], verbs: [list, watch]}
  {{- if not .Values.certManager.enabled }}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [overdraft-webhook-tls], verbs: [update]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: overdraft
  namespace: {{ .Release.Namespace }}
  labels: {{- include "overdraft.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: overdraft}
subjects: [{kind: ServiceAccount, name: overdraft, namespace: {{ .Release.Namespace }}}]
