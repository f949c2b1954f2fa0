{{/* Faults that the schema cannot see, or cannot explain. They are reported together. */}}
{{- define "firesteel.validate" -}}
{{- $config := .Values.config -}}
{{- $auth := $config.auth | default dict -}}
{{- $faults := list -}}

{{- if not .Values.image.repository -}}
  {{- $faults = append $faults "image.repository: is required; build deploy/Dockerfile, push the image, and name it here" -}}
{{- end -}}
{{- if not .Values.database.secretName -}}
  {{- $faults = append $faults (printf "database.secretName: is required; name a Secret whose key %q holds the Postgres URL" .Values.database.key) -}}
{{- end -}}
{{- if not $config.targets -}}
  {{- $faults = append $faults "config.targets: is empty; add one, such as {etl: {namespace: spark, service_account: spark}}" -}}
{{- end -}}
{{- if not (or $auth .Values.allowAnonymous) -}}
  {{- $faults = append $faults "config.auth: is required, or whoever reaches the Service could run code in the cluster; add it, or set allowAnonymous" -}}
{{- end -}}
{{- if not (or .Values.serviceAccount.create .Values.serviceAccount.name) -}}
  {{- $faults = append $faults "serviceAccount.name: is required when serviceAccount.create is false" -}}
{{- end -}}
{{- if eq (int .Values.listen.grpcPort) (int .Values.listen.httpPort) -}}
  {{- $faults = append $faults "listen.httpPort: is listen.grpcPort too; choose another" -}}
{{- end -}}
{{- if has (int .Values.listen.filesPort) (list (int .Values.listen.grpcPort) (int .Values.listen.httpPort)) -}}
  {{- $faults = append $faults "listen.filesPort: is one of the other two ports; choose another" -}}
{{- end -}}

{{- if include "firesteel.servesSparkUi" . -}}
  {{- $taken := list (int .Values.listen.grpcPort) (int .Values.listen.httpPort) (int .Values.listen.filesPort) (int .Values.service.port) -}}
  {{- if has (int .Values.sparkUi.port) $taken -}}
    {{- $faults = append $faults "sparkUi.port: is service.port or one of listen's ports too; choose another" -}}
  {{- end -}}
{{- end -}}

{{- $consoleHosts := list -}}
{{- if include "firesteel.hasIngress" . -}}
  {{- $consoleHosts = append $consoleHosts .Values.ingress.host -}}
  {{- if not .Values.ingress.host -}}
    {{- $faults = append $faults "ingress.host: is required; name the console's host, such as firesteel.example.com" -}}
  {{- end -}}
{{- end -}}
{{- if include "firesteel.hasSparkUiIngress" . -}}
  {{- with $config.public_url }}{{ $consoleHosts = append $consoleHosts (lower (urlParse .).hostname) }}{{ end -}}
  {{- $host := .Values.sparkUi.ingress.host -}}
  {{- if not $host -}}
    {{- $faults = append $faults "sparkUi.ingress.host: is required; name a host for the Spark UIs alone, such as spark-ui.example.com" -}}
  {{- else if has $host $consoleHosts -}}
    {{- $faults = append $faults (printf "sparkUi.ingress.host: %q is the console's host too, where a job's pages could act as whoever views them; give the Spark UIs a host of their own" $host) -}}
  {{- end -}}
{{- end -}}
{{- with $config.ui_url -}}
  {{- if eq (lower . | trimSuffix "/") (include "firesteel.publicUrl" $ | lower | trimSuffix "/") -}}
    {{- $faults = append $faults "config.ui_url: is the console's URL too, where a job's pages could act as whoever views them; give the Spark UIs a host of their own" -}}
  {{- end -}}
{{- end -}}

{{- $namespaces := include "firesteel.localNamespaces" . | fromJson -}}
{{- if and (hasKey $namespaces .Release.Namespace) (not .Values.allowJobsInReleaseNamespace) -}}
  {{- $faults = append $faults (printf "config.targets: jobs in the release's namespace %q could mount its Secrets, and so become admins; give them another, or set allowJobsInReleaseNamespace" .Release.Namespace) -}}
{{- end -}}

{{- /* Or its jobs would run without the cloud identity that was meant for them. */ -}}
{{- $made := list -}}
{{- range include "firesteel.ownJobAccounts" . | fromJsonArray }}{{ $made = append $made .name }}{{ end -}}
{{- range $account, $_ := .Values.jobAccounts.annotations -}}
  {{- if not (has $account $made) -}}
    {{- $faults = append $faults (printf "jobAccounts.annotations.%s: this release does not make that account; correct the name, or remove this and annotate the account yourself" $account) -}}
  {{- end -}}
{{- end -}}

{{- if and .Values.certificateNames (not (include "firesteel.makesCertificate" .)) -}}
  {{- $faults = append $faults "certificateNames: the chart makes no certificate with config.tls, with allowPlaintext or without config.auth; remove one or the other" -}}
{{- end -}}

{{- range $name, $channel := $config.notifications -}}
  {{- if and $channel.url (eq ($channel.format | default "") "slack") -}}
    {{- $faults = append $faults (printf "config.notifications.%s.url: Slack's URL is its password, and the configuration is a ConfigMap; put it in one of secretFiles, and name that in url_file" $name) -}}
  {{- end -}}
{{- end -}}

{{- /* A misspelt cluster would silently cost its targets their Roles. */ -}}
{{- $clusters := keys ($config.clusters | default (dict "default" dict)) | sortAlpha -}}
{{- $mentions := list -}}
{{- range $name, $target := $config.targets -}}
  {{- $path := printf "config.targets.%s" $name -}}
  {{- if eq (empty $target.namespace) (empty $target.virtual_cluster_config) -}}
    {{- $faults = append $faults (printf "%s: needs either namespace or virtual_cluster_config" $path) -}}
  {{- end -}}
  {{- if and (not $target.clusters) (gt (len $clusters) 1) -}}
    {{- $faults = append $faults (printf "%s.clusters: is required, since there are several; list some of %s" $path (join ", " $clusters)) -}}
  {{- end -}}
  {{- range include "firesteel.clustersOf" $target | fromJsonArray -}}
    {{- $mentions = append $mentions (dict "path" (print $path ".clusters") "name" .) -}}
  {{- end -}}
{{- end -}}
{{- range $auth.service_accounts -}}
  {{- $mentions = append $mentions (dict "path" "config.auth.service_accounts" "name" .cluster) -}}
{{- end -}}
{{- range $mentions -}}
  {{- if not (has .name $clusters) -}}
    {{- $faults = append $faults (printf "%s: there is no cluster %q; use one of %s" .path .name (join ", " $clusters)) -}}
  {{- end -}}
{{- end -}}

{{- /* Not in the schema, whose message would quote what may be a token. */ -}}
{{- range $name, $digests := $auth.tokens -}}
  {{- range $digests -}}
    {{- if not (regexMatch "^sha256:[0-9a-fA-F]{64}$" .) -}}
      {{- $faults = append $faults (printf "config.auth.tokens.%s: must be sha256: and 64 hex digits; `firesteel token new` makes one" $name) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- range $index, $provider := $auth.oidc -}}
  {{- if not (or $provider.audience $provider.client_id) -}}
    {{- $faults = append $faults (printf "config.auth.oidc[%d]: needs audience, client_id or both" $index) -}}
  {{- end -}}
{{- end -}}

{{- $files := dict -}}
{{- range $index, $provider := $auth.oidc -}}
  {{- with $provider.client_secret_file }}{{ $_ := set $files (printf "config.auth.oidc[%d].client_secret_file" $index) . }}{{ end -}}
{{- end -}}
{{- range $key, $file := $config.tls }}{{ $_ := set $files (print "config.tls." $key) $file }}{{ end -}}
{{- range $name, $cluster := $config.clusters -}}
  {{- with get ($cluster | default dict) "kubeconfig" }}{{ $_ := set $files (printf "config.clusters.%s.kubeconfig" $name) . }}{{ end -}}
{{- end -}}
{{- range $path, $file := $files -}}
  {{- if contains "\n" $file -}}
    {{- $faults = append $faults (printf "%s: must be a file's name, not its content; put that in a Secret and list it in secretFiles" $path) -}}
  {{- else if not (or $.Values.secretFiles (isAbs $file)) -}}
    {{- $faults = append $faults (printf "%s: nothing provides %q; list its Secret in secretFiles" $path $file) -}}
  {{- end -}}
{{- end -}}

{{- with .Values.networkPolicy -}}
  {{- if and .enabled (not .clients) -}}
    {{- $faults = append $faults "networkPolicy.clients: is empty; list who may call, such as [{podSelector: {}}]" -}}
  {{- end -}}
  {{- if and .enabled $.Values.serviceMonitor.enabled (not .scrapers) -}}
    {{- $faults = append $faults "networkPolicy.scrapers: is empty, which shuts Prometheus out; list its pods" -}}
  {{- end -}}
{{- end -}}

{{- $alerts := list -}}
{{- range (.Files.Get "files/alerts.yaml" | fromYaml).groups }}{{ range .rules }}{{ $alerts = append $alerts .alert }}{{ end }}{{ end -}}
{{- range .Values.alerts.disabled -}}
  {{- if not (has . $alerts) -}}
    {{- $faults = append $faults (printf "alerts.disabled: there is no alert %q; use some of %s" . (join ", " $alerts)) -}}
  {{- end -}}
{{- end -}}

{{- if $faults }}{{ fail (print "\n" (join "\n" $faults)) }}{{ end -}}
{{- end }}
