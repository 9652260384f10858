{{- if .Values.metrics.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "flyball.name" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "flyball.labels" . | nindent 4 }}
    {{- with .Values.metrics.podMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  # Prometheus's job label becomes "flyball", and instance the node's name, which outlasts a pod.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "flyball.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.metrics.podMonitor.interval }}
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
{{- end }}
