# For `promtool test rules`. The series are synthetic: "bad" should alert, and "good" should not.
rule_files: [alerts.yml]
tests:
  - name: a recorder that is gone, hung, or whose text file is old
    interval: 1m
    input_series:
      - { series: 'up{job="iorec", instance="gone"}', values: 0x15 }
      - { series: 'up{job="node", instance="good"}', values: 0x15 }
      - { series: 'iorec_up{instance="hung"}', values: 0x15 }
      - { series: 'iorec_up{instance="good"}', values: 1x12 0 1 1 }
      - { series: 'iorec_status_timestamp_seconds{instance="old"}', values: 0x15 }
      - { series: 'iorec_status_timestamp_seconds{instance="good"}', values: 0+60x15 }
    alert_rule_test:
      - { alertname: IorecNotRecording, eval_time: 4m }
      - alertname: IorecNotRecording
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: warning, job: iorec, instance: gone }
            exp_annotations: { summary: "iorec on gone is stopped, hung or out of reach." }
          - exp_labels: { severity: warning, instance: hung }
            exp_annotations: { summary: "iorec on hung is stopped, hung or out of reach." }
          - exp_labels: { severity: warning, instance: old }
            exp_annotations: { summary: "iorec on old is stopped, hung or out of reach." }

  - name: a recorder that lacks something
    interval: 1m
    input_series:
      - { series: 'iorec_events_total{instance="bad"}', values: 0+100000x20 }
      - { series: 'iorec_events_total{instance="good"}', values: 0+100000x20 }
      - { series: 'iorec_lost_events_total{instance="bad"}', values: 0+200x20 }
      - { series: 'iorec_lost_events_total{instance="good"}', values: 0+50x20 }
      - { series: 'iorec_write_failing{instance="bad"}', values: 1x20 }
      - { series: 'iorec_write_failing{instance="good"}', values: 0x17 1 1 1 }
      - { series: 'iorec_upload_failing{instance="bad"}', values: 1x20 }
      - { series: 'iorec_upload_failing{instance="good"}', values: 0x10 1x9 }
      - { series: 'iorec_metrics_missed_segments_total{instance="bad"}', values: 0x17 1 1 1 }
      - { series: 'iorec_metrics_missed_segments_total{instance="good"}', values: 0 1x19 }
      - { series: 'iorec_metrics_unlabelled_devices{instance="bad"}', values: 3 0x19 }
      - { series: 'iorec_metrics_unlabelled_devices{instance="good"}', values: 0x20 }
    alert_rule_test:
      - alertname: IorecLosingEvents
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations: { summary: iorec on bad loses over 0.1% of its events. `ioquery info` says why. }
      - alertname: IorecCannotWrite
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations: { summary: iorec on bad cannot write its segments. `iorec status` says why. }
      - alertname: IorecCannotUpload
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations: { summary: iorec on bad cannot upload. `iorec status` says why. }
      - alertname: IorecMetricsMissSegments
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: info, instance: bad }
            exp_annotations: { summary: "The I/O and blocked time of bad are undercounted, as iorec fell behind." }
      - alertname: IorecTooManyDevices
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: info, instance: bad }
            exp_annotations: { summary: 3 devices of bad share the label device="other". }

  - name: errors that are new, and not those that were there before the first scrape
    interval: 1m
    input_series:
      - { series: 'iorec_up{instance="bad"}', values: 1x20 }
      - { series: 'iorec_up{instance="good"}', values: _x18 1 1 1 }
      - { series: 'iorec_io_errors_total{instance="bad", device="sda", op="read"}', values: 0x17 1 1 1 }
      - { series: 'iorec_io_errors_total{instance="bad", device="sdb", op="write"}', values: _x18 1 1 1 }
      - { series: 'iorec_io_errors_total{instance="bad", device="sdc", op="read"}', values: 1x20 }
      - { series: 'iorec_io_errors_total{instance="good", device="sda", op="read"}', values: _x18 1 1 1 }
    alert_rule_test:
      - alertname: IorecIoErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad, device: sda, op: read }
            exp_annotations: { summary: I/O (read) has failed on sda of bad. }
          - exp_labels: { severity: warning, instance: bad, device: sdb, op: write }
            exp_annotations: { summary: I/O (write) has failed on sdb of bad. }

  - name: storage that is slow or stuck
    interval: 1m
    input_series:
      - { series: 'iorec_rules_fired_total{instance="bad"}', values: 0x17 1 1 1 }
      - { series: 'iorec_rules_fired_total{instance="good"}', values: 4x17 0 0 0 }
      - { series: 'iorec_io_latency_seconds_bucket{instance="bad", device="sda", op="read", le="0.268435456"}', values: 0+970x20 }
      - { series: 'iorec_io_latency_seconds_bucket{instance="bad", device="sda", op="read", le="0.536870912"}', values: 0+980x20 }
      - { series: 'iorec_io_latency_seconds_bucket{instance="bad", device="sda", op="read", le="+Inf"}', values: 0+1000x20 }
      - { series: 'iorec_io_latency_seconds_bucket{instance="good", device="sda", op="read", le="0.268435456"}', values: 0+995x20 }
      - { series: 'iorec_io_latency_seconds_bucket{instance="good", device="sda", op="read", le="0.536870912"}', values: 0+995x20 }
      - { series: 'iorec_io_latency_seconds_bucket{instance="good", device="sda", op="read", le="+Inf"}', values: 0+1000x20 }
      - { series: 'iorec_io_oldest_open_seconds{instance="bad", device="sda"}', values: 0x18 30 90 }
      - { series: 'iorec_io_oldest_open_seconds{instance="good", device="sda"}', values: 2x20 }
      - { series: 'iorec_blocked_oldest_open_seconds{instance="bad", kind="nfs", task="process"}', values: 0+60x20 }
      - { series: 'iorec_blocked_oldest_open_seconds{instance="good", kind="advisory_lock", task="process"}', values: 0+60x20 }
    alert_rule_test:
      - alertname: IorecRuleFired
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: info, instance: bad }
            exp_annotations: { summary: "iorec saw trouble on bad. Run `iorec snapshot list`, then `ioquery diagnose`." }
      - alertname: IorecSlowIo
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad, device: sda, op: read }
            exp_annotations: { summary: One read in 100 takes over 0.5 s on sda of bad. }
      - alertname: IorecIoStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, instance: bad, device: sda }
            exp_annotations: { summary: An I/O on sda of bad has not ended after 1m 30s. }
      - alertname: IorecTaskStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, instance: bad, kind: nfs, task: process }
            exp_annotations: { summary: A process on bad has been blocked (nfs) for 20m 0s. }
