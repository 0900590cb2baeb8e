# Alerts on `iorec record --metrics`. They take the scrape job to be called iorec.
# The thresholds of the second group suit no disk in particular: tighten them to yours.
groups:
  - name: iorec-recorder
    rules:
      - alert: IorecNotRecording
        # The last part is for node_exporter's textfile collector.
        expr: up{job="iorec"} == 0 or iorec_up == 0 or time() - iorec_status_timestamp_seconds > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: iorec on {{ $labels.instance }} is stopped, hung or out of reach.
      - alert: IorecLosingEvents
        expr: rate(iorec_lost_events_total[5m]) > 0.001 * rate(iorec_events_total[5m])
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: iorec on {{ $labels.instance }} loses over 0.1% of its events. `ioquery info` says why.
      - alert: IorecCannotWrite
        expr: iorec_write_failing == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: iorec on {{ $labels.instance }} cannot write its segments. `iorec status` says why.
      - alert: IorecCannotUpload
        expr: iorec_upload_failing == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: iorec on {{ $labels.instance }} cannot upload. `iorec status` says why.
      - alert: IorecMetricsMissSegments
        expr: increase(iorec_metrics_missed_segments_total[10m]) > 0
        labels: { severity: info }
        annotations:
          summary: The I/O and blocked time of {{ $labels.instance }} are undercounted, as iorec fell behind.
      - alert: IorecTooManyDevices
        expr: max_over_time(iorec_metrics_unlabelled_devices[1h]) > 0
        labels: { severity: info }
        annotations:
          summary: '{{ $value }} devices of {{ $labels.instance }} share the label device="other".'

  - name: iorec-storage
    rules:
      - alert: IorecRuleFired
        expr: increase(iorec_rules_fired_total[10m]) > 0
        labels: { severity: info }
        annotations:
          summary: iorec saw trouble on {{ $labels.instance }}. Run `iorec snapshot list`, then `ioquery diagnose`.
      - alert: IorecIoErrors
        # increase() cannot see a series that has errors from its first sample on.
        expr: |
          increase(iorec_io_errors_total[10m]) > 0
          or (iorec_io_errors_total > 0 unless iorec_io_errors_total offset 10m)
            and on (job, instance) iorec_up offset 10m
        labels: { severity: warning }
        annotations:
          summary: I/O ({{ $labels.op }}) has failed on {{ $labels.device }} of {{ $labels.instance }}.
      - alert: IorecSlowIo
        expr: histogram_quantile(0.99, rate(iorec_io_latency_seconds_bucket{op=~"read|flush"}[5m])) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One {{ $labels.op }} in 100 takes over 0.5 s on {{ $labels.device }} of {{ $labels.instance }}.
      - alert: IorecIoStuck
        expr: iorec_io_oldest_open_seconds > 60
        labels: { severity: critical }
        annotations:
          summary: An I/O on {{ $labels.device }} of {{ $labels.instance }} has not ended after {{ $value | humanizeDuration }}.
      - alert: IorecTaskStuck
        # A healthy program can wait long for these three.
        expr: iorec_blocked_oldest_open_seconds{task="process", kind!~"advisory_lock|sync|other"} > 120
        labels: { severity: critical }
        annotations:
          summary: A process on {{ $labels.instance }} has been blocked ({{ $labels.kind }}) for {{ $value | humanizeDuration }}.
