{{- with .Values.networkPolicy -}}
{{- if .enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "firesteel.metadata" (dict "root" $) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/instance: {{ quote $.Release.Name }}}
    # The uninstall hook has the service's secrets, and connects where it does.
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [firesteel, firesteel-uninstall]}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: grpc}]
      from: {{- toYaml .clients | nindent 8 }}
    - ports: [{port: files}]
      from:
        {{- range include "firesteel.servedNamespaces" $ | fromJsonArray }}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}
        {{- end }}
        {{- toYaml .clients | nindent 8 }}
    {{- if include "firesteel.servesSparkUi" $ }}
    - ports: [{port: spark-ui}]
      from: {{- toYaml .clients | nindent 8 }}
    {{- end }}
    {{- /* A rule with an empty `from` would admit everyone. */}}
    {{- with .scrapers }}
    - ports: [{port: http}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
  {{- with .egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
