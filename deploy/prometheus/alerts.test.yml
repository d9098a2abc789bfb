# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a deployment that is catching up raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="stream-hawkes"}', values: 1x30 }
      - { series: 'stream_hawkes_ready{job="stream-hawkes"}', values: 1x30 }
      - { series: 'stream_hawkes_stalled_seconds{job="stream-hawkes"}', values: 1x30 }
      - { series: 'stream_hawkes_lag_seconds{job="stream-hawkes"}', values: 9000-100x30 }
      - { series: 'stream_hawkes_lag_messages{job="stream-hawkes"}', values: 9000-100x30 }
      - { series: 'stream_hawkes_events_total{job="stream-hawkes"}', values: 0+1000x30 }
      - { series: 'stream_hawkes_rejected_total{job="stream-hawkes"}', values: 0+1x30 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 30m, exp_samples: [] }

  - name: no target at all
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="StreamHawkesNoWorker"}', value: 1 }

  - name: the only worker is down
    interval: 1m
    input_series:
      - { series: 'up{job="stream-hawkes"}', values: 0x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="StreamHawkesNoWorker"}', value: 1 }
          - { labels: '{alertname="StreamHawkesWorkerDown"}', value: 1 }

  - name: a worker is stuck while input piles up
    interval: 1m
    input_series:
      - { series: 'up{job="stream-hawkes"}', values: 1x30 }
      - { series: 'stream_hawkes_ready{job="stream-hawkes"}', values: 1x30 }
      - { series: 'stream_hawkes_stalled_seconds{job="stream-hawkes"}', values: 0+60x30 }
      - { series: 'stream_hawkes_lag_seconds{job="stream-hawkes"}', values: 0+60x30 }
      - { series: 'stream_hawkes_lag_messages{job="stream-hawkes"}', values: 0+1000x30 }
      - { series: 'stream_hawkes_events_total{job="stream-hawkes"}', values: 5x30 }
      - { series: 'stream_hawkes_live_posts{job="stream-hawkes"}', values: 5x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="StreamHawkesStalled"}', value: 1 }
          - { labels: '{alertname="StreamHawkesFallingBehind"}', value: 1 }

  - name: the producer sends only what cannot be read, and forecasts are poor
    interval: 1m
    input_series:
      - { series: 'up{job="stream-hawkes"}', values: 1x120 }
      - { series: 'stream_hawkes_ready{job="stream-hawkes"}', values: 1x120 }
      - { series: 'stream_hawkes_lag_messages{job="stream-hawkes"}', values: 0x120 }
      - { series: 'stream_hawkes_events_total{job="stream-hawkes"}', values: 5x120 }
      - { series: 'stream_hawkes_live_posts{job="stream-hawkes"}', values: 5x120 }
      - { series: 'stream_hawkes_rejected_total{job="stream-hawkes"}', values: 0+50x120 }
      - { series: 'stream_hawkes_scored_ages_total{job="stream-hawkes"}', values: 0+1000x120 }
      - series: 'stream_hawkes_relative_error_total{job="stream-hawkes",model="published"}'
        values: 0+400x120
      - series: 'stream_hawkes_relative_error_total{job="stream-hawkes",model="no_growth"}'
        values: 0+300x120
    promql_expr_test:
      - expr: *firing
        eval_time: 2h
        exp_samples:
          - { labels: '{alertname="StreamHawkesInputSilent"}', value: 1 }
          - { labels: '{alertname="StreamHawkesManyRejects"}', value: 1 }
          - { labels: '{alertname="StreamHawkesWorseThanNoGrowth"}', value: 1 }
