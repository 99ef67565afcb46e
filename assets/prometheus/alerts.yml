# Example alert rules for `pmcwatch export` and `pmcwatch check --textfile`. The thresholds are
# starting points.
groups:
  - name: pmcwatch
    rules:
      - alert: PmcwatchCheckFailed
        expr: pmcwatch_check_verdict{result="fail"} == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} counts wrongly, or has become slower"
          description: "`journalctl -u pmcwatch-check` has the report and the likely cause."

      - alert: PmcwatchCheckWarned
        expr: pmcwatch_check_warning == 1
        labels: { severity: info }
        annotations:
          summary: "The check of {{ $labels.instance }} warns of {{ $labels.code }}"

      # A textfile outlives its exporter, and its rates then read as 0.
      - alert: PmcwatchStale
        expr: time() - pmcwatch_last_sample_timestamp_seconds > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} last read its counters {{ $value | humanizeDuration }} ago"

      - alert: PmcwatchEventStarved
        expr: |
          rate(pmcwatch_event_counted_seconds_total[5m])
            / rate(pmcwatch_event_enabled_seconds_total[5m]) < 0.05
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.event }} on {{ $labels.instance }} rarely gets a counter"
          description: Export fewer events, or stop another user of the counters.

      - alert: PmcwatchExporterCostly
        expr: rate(pmcwatch_exporter_cpu_seconds_total[5m]) > 0.1
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "pmcwatch takes {{ $value | humanizePercentage }} of a CPU on {{ $labels.instance }}"
          description: Raise -I, or leave out --per-cgroup and --per-process.

      - record: cgroup:pmcwatch_ipc:rate15m
        expr: |
          rate(pmcwatch_cgroup_events_total{event="instructions"}[15m])
            / ignoring (event) rate(pmcwatch_cgroup_events_total{event="cycles"}[15m])

      - alert: PmcwatchIpcDropped
        expr: |
          cgroup:pmcwatch_ipc:rate15m / cgroup:pmcwatch_ipc:rate15m offset 1d < 0.7
            and rate(pmcwatch_cgroup_cpu_seconds_total{cgroup!="other"}[15m]) > 0.5
        for: 30m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.cgroup }} has {{ $value | humanizePercentage }} of yesterday's IPC"
          description: Its topdown shares tell whether it waits for memory, as beside a noisy neighbour.

      - alert: PmcwatchCgroupHeldBack
        expr: |
          sum without (state) (
            rate(pmcwatch_cgroup_time_split_seconds_total{state=~"waiting|throttled"}[5m])
          ) > 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanize }} threads of {{ $labels.cgroup }} wait for a CPU or are throttled"
