{{- if .Values.serviceAccount.create -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "firesteel.metadata" (dict "root" . "name" (include "firesteel.serviceAccountName" .) "annotations" .Values.serviceAccount.annotations) | nindent 2 }}
{{- end }}
