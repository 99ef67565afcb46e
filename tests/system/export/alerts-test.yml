# For `promtool test rules`. Each alert must fire for the instance "bad", and none for "good".
rule_files: [../../../assets/prometheus/alerts.yml]
evaluation_interval: 5m
tests:
  - interval: 2m
    input_series:
      - { series: 'pmcwatch_check_verdict{instance="good",result="pass"}', values: 1x800 }
      - { series: 'pmcwatch_check_verdict{instance="good",result="fail"}', values: 0x800 }
      - { series: 'pmcwatch_check_verdict{instance="bad",result="fail"}', values: 1x800 }
      - { series: 'pmcwatch_check_warning{instance="bad",code="cost_slower"}', values: 1x800 }
      - { series: 'pmcwatch_last_sample_timestamp_seconds{instance="good"}', values: 0+120x800 }
      - { series: 'pmcwatch_last_sample_timestamp_seconds{instance="bad"}', values: 0x800 }
      - { series: 'pmcwatch_event_enabled_seconds_total{instance="good"}', values: 0+120x800 }
      - { series: 'pmcwatch_event_counted_seconds_total{instance="good"}', values: 0+60x800 }
      - { series: 'pmcwatch_event_enabled_seconds_total{instance="bad"}', values: 0+120x800 }
      - { series: 'pmcwatch_event_counted_seconds_total{instance="bad"}', values: 0+1x800 }
      - { series: 'pmcwatch_exporter_cpu_seconds_total{instance="good"}', values: 0+1x800 }
      - { series: 'pmcwatch_exporter_cpu_seconds_total{instance="bad"}', values: 0+30x800 }
      - { series: 'pmcwatch_cgroup_cpu_seconds_total{instance="good"}', values: 0+120x800 }
      - { series: 'pmcwatch_cgroup_cpu_seconds_total{instance="bad"}', values: 0+120x800 }
      - { series: 'pmcwatch_cgroup_events_total{instance="good",event="cycles"}', values: 0+10x800 }
      - { series: 'pmcwatch_cgroup_events_total{instance="bad",event="cycles"}', values: 0+10x800 }
      - series: 'pmcwatch_cgroup_events_total{instance="good",event="instructions"}'
        values: 0+20x800
      - series: 'pmcwatch_cgroup_events_total{instance="bad",event="instructions"}'
        values: 0+20x400 8010+10x400
      - series: 'pmcwatch_cgroup_time_split_seconds_total{instance="good",state="user"}'
        values: 0+960x800
      - series: 'pmcwatch_cgroup_time_split_seconds_total{instance="bad",state="throttled"}'
        values: 0+240x800
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 26h
        exp_samples: [{ labels: '{instance="bad"}', value: 7 }]
