scrape_configs:
  - job_name: tsuyaku
    scrape_interval: 15s
    static_configs:
      - targets: ["tsuyaku:8080"]
    # A server that has API keys wants one for /metrics too:
    # authorization: {credentials_file: /run/secrets/api-key}
