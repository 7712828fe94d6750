# For a Prometheus on the agent's own machine. From elsewhere, use prometheus-tls.yml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: podagent
    # With the agent's timestamps, a removed pod would stay in queries for five minutes.
    honor_timestamps: false
    static_configs:
      - targets: &agents ["127.0.0.1:10250"]
        labels: {__metrics_path__: /metrics}
      - targets: *agents
        labels: {__metrics_path__: /metrics/cadvisor}
      - targets: *agents
        labels: {__metrics_path__: /metrics/resource}
    relabel_configs:
      # Dashboards for the kubelet select on job and metrics_path; alerts.yml selects on agent.
      - {target_label: job, replacement: kubelet}
      - {target_label: metrics_path, source_labels: [__metrics_path__]}
      - {target_label: agent, replacement: podagent}
    metric_relabel_configs:
      # /metrics/cadvisor has these too, and sums would count them twice.
      - {action: drop, source_labels: [metrics_path, __name__], regex: "/metrics/resource;container_.*"}
