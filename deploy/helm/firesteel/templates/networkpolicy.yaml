{{- with .Values.networkPolicy -}}
{{- if .enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "firesteel.metadata" (dict "root" $) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "firesteel.selectorLabels" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: grpc}]
      from: {{- toYaml .clients | nindent 8 }}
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
