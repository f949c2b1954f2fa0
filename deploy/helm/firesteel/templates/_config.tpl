{{/* The service's configuration file. */}}
{{- define "firesteel.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- if include "firesteel.makesCertificate" . -}}
  {{- $_ := set $config "tls" (dict "cert" "generated.crt" "key" "generated.key") -}}
{{- end -}}
{{- with include "firesteel.publicUrl" . }}{{ $_ := set $config "public_url" . }}{{ end -}}
{{- with include "firesteel.uiUrl" . }}{{ $_ := set $config "ui_url" . }}{{ end -}}
{{- /* Pods of other clusters cannot reach a Service of this one. */ -}}
{{- $hasOtherClusters := gt (len ($config.clusters | default dict)) (len (include "firesteel.localClusters" . | fromJsonArray)) -}}
{{- if not (and $hasOtherClusters $config.public_url) -}}
  {{- $url := printf "http://%s-files.%s.svc:%d" (include "firesteel.fullname" .) .Release.Namespace (int .Values.listen.filesPort) -}}
  {{- $_ := set $config "files" (merge ($config.files | default dict) (dict "url" $url)) -}}
{{- end -}}
{{- toYaml $config -}}
{{- end }}

{{/* What the chart has to know of `config`. Each result is JSON, since a template returns only text. */}}

{{/* The names of the clusters that the service reaches as its own ServiceAccount. */}}
{{- define "firesteel.localClusters" -}}
{{- $names := list -}}
{{- range $name, $cluster := .Values.config.clusters | default (dict "default" dict) -}}
  {{- if not (get ($cluster | default dict) "kubeconfig") -}}
    {{- $names = append $names $name -}}
  {{- end -}}
{{- end -}}
{{- toJson $names -}}
{{- end }}

{{/* The clusters that a target names: one, a list, or a map of weights. */}}
{{- define "firesteel.clustersOf" -}}
{{- $clusters := .clusters | default list -}}
{{- if kindIs "map" $clusters }}{{ $clusters = keys $clusters | sortAlpha }}{{ end -}}
{{- if kindIs "string" $clusters }}{{ $clusters = list $clusters }}{{ end -}}
{{- toJson $clusters -}}
{{- end }}

{{/* This cluster's target namespaces, each with its accounts: {NAMESPACE: {driver: [], executor: []}}. */}}
{{- define "firesteel.localNamespaces" -}}
{{- $local := include "firesteel.localClusters" . | fromJsonArray -}}
{{- $namespaces := dict -}}
{{- range $name, $target := .Values.config.targets -}}
  {{- $isLocal := false -}}
  {{- range include "firesteel.clustersOf" $target | fromJsonArray | default $local -}}
    {{- $isLocal = or $isLocal (has . $local) -}}
  {{- end -}}
  {{- if $isLocal -}}
    {{- $namespace := $target.namespace | default (include "firesteel.dataprocNamespace" $target) | default $name -}}
    {{- $accounts := get $namespaces $namespace | default (dict "driver" list "executor" list) -}}
    {{- range $role := list "driver" "executor" -}}
      {{- $account := $target.service_account -}}
      {{- if kindIs "map" $account }}{{ $account = get $account $role }}{{ end -}}
      {{- $_ := set $accounts $role (append (get $accounts $role) $account | compact | uniq) -}}
    {{- end -}}
    {{- $_ := set $namespaces $namespace $accounts -}}
  {{- end -}}
{{- end -}}
{{- toJson $namespaces -}}
{{- end }}

{{/*
The namespaces where the service gets its rights. One that has left `config` stays until an upgrade
finds no job's resource in it, or the service could neither follow those nor lift their finalizers.
*/}}
{{- define "firesteel.servedNamespaces" -}}
{{- $served := include "firesteel.localNamespaces" . | fromJson | keys | concat .Values.rbac.extraNamespaces -}}
{{- if .Values.rbac.create -}}
  {{- $installed := lookup "v1" "ConfigMap" .Release.Namespace (include "firesteel.fullname" .) -}}
  {{- range $namespace := dig "metadata" "annotations" "firesteel.dev/namespaces" "[]" $installed | fromJsonArray -}}
    {{- range $type := list "sparkoperator.k8s.io/v1beta2/SparkApplication" "spark.apache.org/v1/SparkApplication" "spark.apache.org/v1/SparkCluster" -}}
      {{- if and (not (has $namespace $served)) ($.Capabilities.APIVersions.Has $type) -}}
        {{- range (lookup (dir $type) (base $type) $namespace "").items -}}
          {{- if dig "metadata" "labels" "firesteel.dev/installation" "" . }}{{ $served = append $served $namespace }}{{ end -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $served | uniq | sortAlpha | toJson -}}
{{- end }}

{{/*
The namespace in a target's virtual_cluster_config, as text. As in the service, a block may be a
list of one, a key may be in camelCase, and the whole may be wrapped in its own name once more.
*/}}
{{- define "firesteel.dataprocNamespace" -}}
{{- $node := .virtual_cluster_config -}}
{{- range $step := list "virtual_cluster_config" "kubernetes_cluster_config" "kubernetes_namespace" -}}
  {{- if kindIs "slice" $node }}{{ $node = first $node }}{{ end -}}
  {{- if kindIs "map" $node -}}
    {{- range $key, $value := $node -}}
      {{- if eq (snakecase $key) $step }}{{ $node = $value }}{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if kindIs "string" $node }}{{ $node }}{{ end -}}
{{- end }}

{{/*
The jobs' accounts that this release makes: [{namespace, name}]. Helm refuses to install over an
object of someone else's, and an operator's own chart often has made the account already.
*/}}
{{- define "firesteel.ownJobAccounts" -}}
{{- $own := list -}}
{{- if .Values.jobAccounts.create -}}
  {{- range $namespace, $accounts := include "firesteel.localNamespaces" . | fromJson -}}
    {{- /* Kubernetes makes `default` itself. */ -}}
    {{- range $name := without (concat $accounts.driver $accounts.executor | uniq) "default" -}}
      {{- $existing := lookup "v1" "ServiceAccount" $namespace $name -}}
      {{- $release := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $existing -}}
      {{- $releaseNamespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $existing -}}
      {{- if or (not $existing) (and (eq $release $.Release.Name) (eq $releaseNamespace $.Release.Namespace)) -}}
        {{- $own = append $own (dict "namespace" $namespace "name" $name) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $own -}}
{{- end }}
