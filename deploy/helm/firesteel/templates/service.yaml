{{- $tls := include "firesteel.servesTls" . -}}
apiVersion: v1
kind: Service
metadata: {{- include "firesteel.metadata" (dict "root" . "annotations" .Values.service.annotations) | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "firesteel.selectorLabels" . | nindent 4 }}
  ports:
    # A mesh takes a port named grpc for plain HTTP/2, which it is not under TLS.
    - name: {{ if $tls }}tls-grpc{{ else }}grpc{{ end }}
      port: {{ int .Values.service.port }}
      targetPort: grpc
      {{- if not $tls }}
      appProtocol: kubernetes.io/h2c
      {{- end }}
    {{- if include "firesteel.servesSparkUi" . }}
    - name: {{ if $tls }}https-spark-ui{{ else }}http-spark-ui{{ end }}
      port: {{ int .Values.sparkUi.port }}
      targetPort: spark-ui
    {{- end }}
