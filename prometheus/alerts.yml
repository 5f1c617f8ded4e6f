# Alerts for `fabdest run`, scraped from its status port as the job `fabdest`. One cause fires one alert.
groups:
  - name: fabdest
    rules:
      - alert: FabdestDown
        expr: up{job="fabdest"} == 0 or absent(up{job="fabdest"})
        for: 2m
        labels: { severity: page }
        annotations: { summary: "The service does not answer, so events are not being taken" }

      - alert: FabdestJobFails
        expr: max by (code) (fabdest_problem{check="job"})
        for: 30m
        labels: { severity: page }
        annotations: { summary: "Jobs keep failing with {{ $labels.code }}; `fabdest status` names them" }

      - alert: FabdestRunHangs
        expr: max by (code) (fabdest_problem{check="hang"})
        labels: { severity: page }
        annotations: { summary: "A run has long loaded nothing; `fabdest status` names it" }

      - alert: FabdestMirroringStopped
        expr: max by (code) (fabdest_problem{check="mirroring"})
        for: 5m
        labels: { severity: page }
        annotations: { summary: "Fabric is not applying changes: {{ $labels.code }}" }

      - alert: FabdestWalRetained
        expr: max by (code) (fabdest_problem{check="wal"})
        for: 15m
        labels: { severity: page }
        annotations: { summary: "A replication slot endangers its PostgreSQL server: {{ $labels.code }}" }

      - alert: FabdestSpoolFilling
        expr: fabdest_backlog_filling == 1
        for: 30m
        labels: { severity: page }
        annotations: { summary: "The spool of {{ $labels.name }} is over half full, and will refuse events" }

      # Set the age above the longest interval plus any exclude window.
      - alert: FabdestLoadsLate
        expr: fabdest_backlog_age_seconds > 4 * 3600 unless on (instance, kind, name) fabdest_job_failed_runs > 0
        labels: { severity: page }
        annotations: { summary: "Events of {{ $labels.name }} have waited {{ $value | humanizeDuration }}" }

      # A counter first appears above 0, which increase() does not see; the second half of each of these rules does.
      - alert: FabdestRequestsRefused
        expr: >-
          sum by (name, status, reason) (increase(fabdest_requests_refused_total[15m]) > 0
          or (fabdest_requests_refused_total unless fabdest_requests_refused_total offset 15m))
        labels: { severity: ticket }
        annotations: { summary: "The collector answers {{ $labels.status }}: {{ $labels.reason }}" }

      - alert: FabdestValuesDiscarded
        expr: >-
          sum by (name, table, column) (increase(fabdest_values_discarded_total[1d]) > 0
          or (fabdest_values_discarded_total unless fabdest_values_discarded_total offset 1d))
        labels: { severity: ticket }
        annotations: { summary: "{{ $labels.name }} discards values of {{ $labels.table }}.{{ $labels.column }}" }

      - alert: FabdestMirrorSlow
        expr: fabdest_mirror_lag_seconds > 900 and on (instance, database) fabdest_mirror_running == 1 unless fabdest_mirror_stuck == 1
        labels: { severity: ticket }
        annotations: { summary: "{{ $labels.table }} is {{ $value | humanizeDuration }} behind" }

      # Such as a broken tracking plan, rejected events, old outputs, or a credential that expires within 30 days.
      - alert: FabdestProblem
        expr: max by (check, code) (fabdest_problem{check!~"job|hang|mirroring|wal|requests|discards"})
        for: 15m
        labels: { severity: ticket }
        annotations: { summary: "{{ $labels.check }}: {{ $labels.code }}; the status page has the remedy" }
