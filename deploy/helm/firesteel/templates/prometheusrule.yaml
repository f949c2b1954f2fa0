{{- if .Values.alerts.enabled -}}
{{- /* Each release watches only itself. */ -}}
{{- $scope := printf "job=%q, namespace=%q" (include "firesteel.fullname" .) .Release.Namespace -}}
{{- $file := .Files.Get "files/alerts.yaml" | replace `job="firesteel"` $scope | fromYaml -}}
{{- range $group := $file.groups -}}
  {{- $rules := list -}}
  {{- range $rule := $group.rules -}}
    {{- with $.Values.alerts.runbookUrl -}}
      {{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" . (lower $rule.alert)) -}}
    {{- end -}}
    {{- if not (has $rule.alert $.Values.alerts.disabled) }}{{ $rules = append $rules $rule }}{{ end -}}
  {{- end -}}
  {{- $_ := set $group "rules" $rules -}}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "firesteel.metadata" (dict "root" . "labels" .Values.alerts.labels) | nindent 2 }}
spec: {{- toYaml $file | nindent 2 }}
{{- end }}
