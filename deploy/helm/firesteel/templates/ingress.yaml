{{- if include "firesteel.hasIngress" . }}
---
{{ include "firesteel.ingress" (dict "root" . "ingress" .Values.ingress "port" .Values.service.port) }}
{{- end }}
{{- if include "firesteel.hasSparkUiIngress" . }}
---
{{ include "firesteel.ingress" (dict "root" . "ingress" .Values.sparkUi.ingress "port" .Values.sparkUi.port "suffix" "-spark-ui") }}
{{- end }}
