# Example rules for Prometheus. They assume that its scrape job is named gastrowatch.
groups:
  - name: gastrowatch
    rules:
      - alert: GastrowatchDown
        expr: up{job="gastrowatch"} == 0 or gastrowatch_analysing == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} is not watching"}
      - alert: GastrowatchFault
        # Between cases a scope is often unplugged, so the video counts only during an exam.
        expr: >
          gastrowatch_fault{part!="video"} == 1
          or (gastrowatch_fault == 1 and on (instance) gastrowatch_exam_running == 1)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has a fault in its {{ $labels.part }}"}
      - alert: GastrowatchDropsFrames
        expr: >
          rate(gastrowatch_frames_dropped_total[5m]) / rate(gastrowatch_frames_captured_total[5m]) > 0.05
          and on (instance) gastrowatch_frames_per_second{stage="analysed"} < 29
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot keep up with its video"}
      - alert: GastrowatchLags
        expr: histogram_quantile(0.99, rate(gastrowatch_latency_seconds_bucket[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} draws its overlay late"}
      - alert: GastrowatchDiskFilling
        expr: gastrowatch_disk_free_bytes < 10e9
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has under 10 GB free"}
      - alert: GastrowatchBackupOld
        expr: gastrowatch_backup_age_seconds > 2 * 24 * 3600
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has had no backup for two days"}
      - alert: GastrowatchExamsUnsent
        expr: gastrowatch_queued_exams > 0
        for: 4h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has exams waiting for {{ $labels.destination }}"}
      - alert: GastrowatchTaskFailing
        expr: gastrowatch_task_failing == 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.task }} is failing on {{ $labels.instance }}"}
