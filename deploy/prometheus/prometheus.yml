# One job for each deployment, with a name that starts with "stream-hawkes".
rule_files: [alerts.yml]
scrape_configs:
  - job_name: stream-hawkes
    scrape_interval: 15s
    authorization:
      credentials_file: /etc/prometheus/secrets/stream-hawkes/STREAM_HAWKES_TOKEN
    dns_sd_configs:
      - names: [stream-hawkes-workers.stream-hawkes.svc.cluster.local]
        type: A
        port: 8765
