{{/* Short enough for the suffixes that the chart adds. */}}
{{- define "firesteel.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-firesteel" .Release.Name) (contains "firesteel" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside the release's namespace, where two releases of one name could meet. */}}
{{- define "firesteel.globalName" -}}
{{- printf "%s.%s" (include "firesteel.fullname" .) .Release.Namespace -}}
{{- end }}

{{- define "firesteel.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (include "firesteel.fullname" .) -}}
{{- end }}

{{- define "firesteel.image" -}}
{{- with .Values.image -}}
{{- if .digest }}{{ .repository }}@{{ .digest }}{{ else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end }}

{{- define "firesteel.selectorLabels" -}}
app.kubernetes.io/name: firesteel
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "firesteel.labels" -}}
{{ include "firesteel.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* An object's metadata. Takes `root`, and optionally name, suffix, namespace, labels and annotations. */}}
{{- define "firesteel.metadata" -}}
name: {{ print (.name | default (include "firesteel.fullname" .root)) (.suffix | default "") | quote }}
namespace: {{ .namespace | default .root.Release.Namespace | quote }}
labels: {{- merge (include "firesteel.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- with .annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* What the service's container and the migration's share. Takes `root` and `databaseKey`. */}}
{{- define "firesteel.container" -}}
{{- $values := .root.Values -}}
image: {{ include "firesteel.image" .root | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext: {{- toYaml $values.securityContext | nindent 2 }}
resources: {{- toYaml $values.resources | nindent 2 }}
env:
  - name: FIRESTEEL_DATABASE_URL
    valueFrom:
      secretKeyRef: {name: {{ quote $values.database.secretName }}, key: {{ quote .databaseKey }}}
  # Credential plugins keep caches there.
  - {name: HOME, value: /tmp}
  {{- with $values.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with $values.envFrom }}
envFrom: {{- toYaml . | nindent 2 }}
{{- end }}
volumeMounts:
  - {name: config, mountPath: /etc/firesteel, readOnly: true}
  - {name: tmp, mountPath: /tmp}
  {{- with $values.volumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
