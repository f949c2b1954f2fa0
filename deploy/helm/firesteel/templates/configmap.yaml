{{- include "firesteel.validate" . -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "firesteel.metadata" (dict "root" .) | nindent 2 }}
data:
  firesteel.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
