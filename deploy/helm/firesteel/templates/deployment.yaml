{{- $selector := include "firesteel.selectorLabels" . | fromYaml -}}
{{- $database := .Values.database -}}
{{- $host := .Values.listen.address -}}
{{- if contains ":" $host }}{{ $host = printf "[%s]" $host }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "firesteel.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    # A replica with a bad configuration never becomes ready, so the old ones keep serving.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "firesteel.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $config := include "firesteel.config" . }}
        {{- if not .Values.restartOnConfigChange }}
          {{- /* The service reads all else again by itself. */}}
          {{- $config = list (empty (fromYaml $config).tls) (empty (fromYaml $config).auth) | toJson }}
        {{- end }}
        checksum/config: {{ $config | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "firesteel.pod" . | nindent 6 }}
      # 5 s of preStop, then up to 15 s in which the service drains.
      terminationGracePeriodSeconds: 30
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
        {{- end }}
        {{- end }}
      {{- if or .Values.initContainers $database.migrationKey }}
      initContainers:
        {{- if .Values.initContainers }}
        {{- include "firesteel.initContainers" . | nindent 8 }}
        {{- end }}
        {{- with $database.migrationKey }}
        - name: migrate
          args: [migrate]
          {{- include "firesteel.container" (dict "root" $ "databaseKey" .) | nindent 10 }}
        {{- end }}
      {{- end }}
      containers:
        - name: firesteel
          args:
            - serve
            - --config=/etc/firesteel/firesteel.yaml
            - --listen={{ $host }}:{{ int .Values.listen.grpcPort }}
            - --http-listen={{ $host }}:{{ int .Values.listen.httpPort }}
            - --files-listen={{ $host }}:{{ int .Values.listen.filesPort }}
            {{- if include "firesteel.servesSparkUi" . }}
            - --ui-listen={{ $host }}:{{ int .Values.sparkUi.port }}
            {{- end }}
            - --log-format={{ .Values.logFormat }}
            {{- if $database.migrationKey }}
            - --no-migrate
            - --pooled
            {{- end }}
            {{- if .Values.allowAnonymous }}
            - --allow-anonymous
            {{- end }}
            {{- if .Values.allowPlaintext }}
            - --allow-plaintext
            {{- end }}
          {{- include "firesteel.container" (dict "root" . "databaseKey" $database.key) | nindent 10 }}
          ports:
            - {name: grpc, containerPort: {{ int .Values.listen.grpcPort }}}
            - {name: http, containerPort: {{ int .Values.listen.httpPort }}}
            - {name: files, containerPort: {{ int .Values.listen.filesPort }}}
            {{- if include "firesteel.servesSparkUi" . }}
            - {name: spark-ui, containerPort: {{ int .Values.sparkUi.port }}}
            {{- end }}
          # The port opens only after the migrations, which get ten minutes.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          # Not /readyz: a restart does not bring a database back.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 4
          lifecycle:
            # Lets every node drop the pod from the Service before it stops listening.
            preStop:
              sleep: {seconds: 5}
