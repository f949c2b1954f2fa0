{{/*
These three are empty or "true". The parentheses allow for a missing section, as after
`helm upgrade --reuse-values` of a release that had none.
*/}}
{{- define "firesteel.hasIngress" -}}
{{- if (.Values.ingress).enabled }}true{{ end -}}
{{- end }}

{{- define "firesteel.servesSparkUi" -}}
{{- if (.Values.sparkUi).enabled }}true{{ end -}}
{{- end }}

{{- define "firesteel.hasSparkUiIngress" -}}
{{- if and (include "firesteel.servesSparkUi" .) (.Values.sparkUi.ingress).enabled }}true{{ end -}}
{{- end }}

{{/* Where people reach the console. Empty if the values do not tell. */}}
{{- define "firesteel.publicUrl" -}}
{{- if .Values.config.public_url -}}
  {{- .Values.config.public_url -}}
{{- else if include "firesteel.hasIngress" . -}}
  {{- include "firesteel.ingressUrl" .Values.ingress -}}
{{- end -}}
{{- end }}

{{/* Likewise for the Spark UIs. */}}
{{- define "firesteel.uiUrl" -}}
{{- if .Values.config.ui_url -}}
  {{- .Values.config.ui_url -}}
{{- else if include "firesteel.hasSparkUiIngress" . -}}
  {{- include "firesteel.ingressUrl" .Values.sparkUi.ingress -}}
{{- end -}}
{{- end }}

{{/* Takes an `ingress` section. */}}
{{- define "firesteel.ingressUrl" -}}
{{- if .tlsSecret }}https{{ else }}http{{ end }}://{{ .host -}}
{{- end }}

{{/* An Ingress for one port of the Service. Takes `root`, an `ingress` section, `port`, and optionally `suffix`. */}}
{{- define "firesteel.ingress" -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "firesteel.metadata" (dict "root" .root "suffix" .suffix "annotations" .ingress.annotations) | nindent 2 }}
spec:
  {{- with .ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .ingress.tlsSecret }}
  tls:
    - hosts: [{{ quote .ingress.host }}]
      secretName: {{ quote .ingress.tlsSecret }}
  {{- end }}
  rules:
    - host: {{ quote .ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "firesteel.fullname" .root | quote }}
                port: {number: {{ int .port }}}
{{- end }}
