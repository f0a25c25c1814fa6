{{- if .Values.connectionFactory.enabled }}
# A gateway sends its Secrets to the destination that the spec names. Without this, the right to
# write a ConnectionFactory would be the right to read every Secret in its namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: overdraft-connection-factory-secrets
  labels: {{- include "overdraft.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: [overdraft.dev]
        apiVersions: ["*"]
        resources: [connectionfactories]
  matchConditions:
    - name: spec-is-new
      expression: oldObject == null || object.spec != oldObject.spec
  # One for each field: a single expression would pass CEL's cost limit at three Secrets.
  validations:
    {{- range list "tls.secretName" "destination.tls.caSecretName" "destination.tls.clientCertSecretName" "destination.credentialsSecretName" }}
    - expression: >-
        !object.spec.?{{ replace "." ".?" . }}.hasValue() ||
        authorizer.group('').resource('secrets').namespace(request.namespace).name(object.spec.{{ . }}).check('get').allowed()
      reason: Forbidden
      message: "spec.{{ . }}: whoever creates a ConnectionFactory or changes its spec must be allowed to get the Secret that this names"
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: overdraft-connection-factory-secrets
  labels: {{- include "overdraft.labels" . | nindent 4 }}
spec:
  policyName: overdraft-connection-factory-secrets
  validationActions: [Deny]
{{- end }}
