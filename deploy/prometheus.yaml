scrape_configs:
  - job_name: tsuyaku
    scrape_interval: 15s
    static_configs:
      - targets: ["tsuyaku:9464"]
