{{- if .Values.serviceMonitor.enabled -}}
{{- $component := dict "app.kubernetes.io/component" "metrics" -}}
# A Service of its own, so that a load balancer for gRPC does not publish /metrics.
apiVersion: v1
kind: Service
metadata: {{- include "firesteel.metadata" (dict "root" . "suffix" "-metrics" "labels" $component) | nindent 2 }}
spec:
  clusterIP: None
  # A replica that has lost its database is not ready, and has the most to tell.
  publishNotReadyAddresses: true
  selector: {{- include "firesteel.selectorLabels" . | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.listen.httpPort }}, targetPort: http}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "firesteel.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- merge (include "firesteel.selectorLabels" . | fromYaml) $component | toYaml | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # Keeps the metrics' `cluster` where Prometheus gives its targets a label of that name.
      honorLabels: true
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "firesteel.fullname" . | quote }}}
{{- end }}
