{{- if .Values.rbac.create }}
{{- $name := include "firesteel.globalName" . }}
{{- $subject := dict "kind" "ServiceAccount" "name" (include "firesteel.serviceAccountName" .) "namespace" .Release.Namespace }}
{{- range $namespace := include "firesteel.servedNamespaces" . | fromJsonArray }}
{{- $metadata := include "firesteel.metadata" (dict "root" $ "name" $name "namespace" $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- $metadata | nindent 2 }}
rules:
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [create, get, list, watch, delete, patch]
  - apiGroups: [spark.apache.org]
    resources: [sparkapplications, sparkclusters]
    verbs: [create, get, list, watch, delete, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch, list, watch]
  # The mark, by which the service notices that its database is behind.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  # In a Role, `namespaces` reaches only the Role's own.
  - apiGroups: [""]
    resources: [pods/log, serviceaccounts, namespaces]
    verbs: [get]
  {{- if include "firesteel.servesSparkUi" $ }}
  # A driver's UI is reached through the API server, which takes a POST for `create`.
  - apiGroups: [""]
    resources: [pods/proxy]
    verbs: [get, create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects: {{- list $subject | toYaml | nindent 2 }}
{{- end }}

{{- $local := include "firesteel.localClusters" . | fromJsonArray }}
{{- $reviewsTokens := false }}
{{- range (.Values.config.auth | default dict).service_accounts }}
{{- $reviewsTokens = or $reviewsTokens (has .cluster $local) }}
{{- end }}
{{- if $reviewsTokens }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $name }}
  labels: {{- include "firesteel.labels" . | nindent 4 }}
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $name }}
  labels: {{- include "firesteel.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
subjects: {{- list $subject | toYaml | nindent 2 }}
{{- end }}
{{- end }}
