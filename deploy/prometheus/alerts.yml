groups:
  - name: stream-hawkes
    rules:
      - alert: StreamHawkesNoWorker
        expr: >-
          max by (job) (up{job=~"stream-hawkes.*"})
          unless max by (job) (stream_hawkes_ready) == 1
          or absent(up{job=~"stream-hawkes.*"})
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: No worker is ready. The last line of a worker's log names the cause.

      - alert: StreamHawkesWorkerDown
        expr: avg_over_time(up{job=~"stream-hawkes.*"}[5m]) < 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A worker is down or keeps restarting. The others have its partitions.

      # Fires before the liveness probe restarts the worker, which resets the gauge.
      - alert: StreamHawkesStalled
        expr: max_over_time(stream_hawkes_stalled_seconds[5m]) > 120
        labels: { severity: critical }
        annotations:
          summary: A worker has input and makes no progress. Check Redis, Kafka and its log.

      - alert: StreamHawkesFallingBehind
        expr: >-
          max by (job) (stream_hawkes_lag_seconds) > 300
          and sum by (job) (stream_hawkes_lag_messages)
          >= sum by (job) (stream_hawkes_lag_messages offset 5m)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Forecasts are over 5 minutes late and the backlog is not shrinking.

      - alert: StreamHawkesInputSilent
        expr: >-
          sum by (job) (rate(stream_hawkes_events_total[5m])) == 0
          and sum by (job) (stream_hawkes_lag_messages) == 0
          and sum by (job) (stream_hawkes_live_posts) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Posts are live and nothing arrives. Check the producer.

      - alert: StreamHawkesManyRejects
        expr: >-
          sum by (job) (rate(stream_hawkes_rejected_total[5m]))
          > 0.01 * sum by (job) (rate(stream_hawkes_events_total[5m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of the input is rejected. The topic NAME.rejected has the reasons.

      - alert: StreamHawkesWorseThanNoGrowth
        expr: >-
          sum by (job) (increase(stream_hawkes_relative_error_total{model="published"}[24h]))
          > sum by (job) (increase(stream_hawkes_relative_error_total{model="no_growth"}[24h]))
          and sum by (job) (increase(stream_hawkes_scored_ages_total[24h])) > 5000
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: For a day, the 6 h forecasts have been worse than assuming no more growth.
