apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "flyball.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "flyball.labels" . | nindent 4 }}
data:
  flyball.toml: {{ toJson .Values.policy }}
