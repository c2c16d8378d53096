# Prometheus alert rules. docs/monitoring.md has a section for each, under its name.
groups:
  - name: halfway-gateway
    rules:
      - alert: HalfwayDown
        expr: up{job="halfway"} == 0 or absent(up{job="halfway"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape the gateway.

      - alert: HalfwayDiskLow
        expr: halfway_disk_low == 1
        labels: {severity: critical}
        annotations:
          summary: New messages are refused for want of disk.

      - alert: HalfwayDiskFilling
        expr: predict_linear(halfway_disk_free_bytes[1h], 6 * 3600) < halfway_disk_min_free_bytes and halfway_disk_low == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: At this rate new messages will be refused within six hours.

      # A problem's series begins at 1, which increase() does not see: hence the second clause.
      - alert: HalfwayInternalErrors
        expr: |
          increase(halfway_problems_total{status="500"}[10m]) > 0
            or (halfway_problems_total{status="500"} unless halfway_problems_total offset 10m)
        labels: {severity: critical}
        annotations:
          summary: Requests fail with {{ $labels.code }}.

      - alert: HalfwayRefusingWork
        expr: rate(halfway_problems_total{status=~"429|503"}[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Requests keep being turned away with {{ $labels.code }}.

      - alert: HalfwaySlowSync
        expr: histogram_quantile(0.99, rate(halfway_sync_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One sync in a hundred takes over 250 ms.

      # Sockets and waiting pulls are refused from 75%.
      - alert: HalfwayConnectionsNearLimit
        expr: halfway_connections / halfway_connections_limit > 0.65
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the connections are in use.'

  - name: halfway-transactions
    rules:
      - alert: HalfwayConflicts
        expr: halfway_conflicts > 0
        labels: {severity: critical}
        annotations:
          summary: The gateway and a producer's database may disagree ({{ $value }} open).

      - alert: HalfwayParked
        expr: halfway_producer_parked > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Transactions of {{ $labels.producer }} ran out of checks ({{ $value }} parked).

      # The flag tells of the latest call, however old, so it matters only while halves wait.
      - alert: HalfwayCheckFailing
        expr: halfway_producer_check_failing == 1 and halfway_producer_pending + halfway_producer_parked > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The check URL of {{ $labels.producer }} brings no answers.

      - alert: HalfwayFenceFailing
        expr: halfway_fence_failing == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The fence of {{ $labels.producer }} cannot use its table.

      - alert: HalfwayFenceRowsRefused
        expr: halfway_fence_refused > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Fence rows of {{ $labels.producer }} cannot be published.

      - alert: HalfwayFenceDiffers
        expr: halfway_fence_differences > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The fence table of {{ $labels.producer }} and the gateway differ.

      - alert: HalfwayUndecided
        expr: halfway_oldest_undecided_age_seconds > 1800 and halfway_parked == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A half has been pending for over 30 minutes.

      - alert: HalfwayKeyHeld
        expr: halfway_oldest_held_key_age_seconds > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Committed messages wait behind a half that has been undecided for over 5 minutes.

  - name: halfway-groups
    rules:
      - alert: HalfwayDeadLetters
        expr: halfway_group_dead_letters > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.topic }}/{{ $labels.group }} has dead letters ({{ $value }}).'

      - alert: HalfwayGroupBehind
        expr: halfway_group_oldest_unacked_age_seconds > 900 and halfway_group_paused == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.topic }}/{{ $labels.group }} owes a message that is over 15 minutes old.'

      - alert: HalfwayGroupBlocked
        expr: halfway_group_blocked == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.topic }}/{{ $labels.group }} holds too many unsettled messages to read on.'

      - alert: HalfwayPushEndpointDown
        expr: halfway_group_push_down == 1 and halfway_group_lag > 0 and halfway_group_paused == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The URL that {{ $labels.topic }}/{{ $labels.group }} is pushed to is down.'

      - alert: HalfwayGroupLeftPaused
        expr: halfway_group_paused == 1 and halfway_group_oldest_unacked_age_seconds > 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.topic }}/{{ $labels.group }} is paused, and owes a message that is over a day old.'

  # Only gateways on PostgreSQL have these metrics.
  - name: halfway-cluster
    rules:
      - alert: HalfwayDatabaseUnreachable
        expr: halfway_database_reachable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The gateway cannot reach PostgreSQL.

      # Every gateway reports the same cluster, so these two alert once for all of them.
      - alert: HalfwayNamespaceUnowned
        expr: max without (instance) (halfway_cluster_namespaces_unowned) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Namespaces have no owner, and answer 503 ({{ $value }}).

      - alert: HalfwayDatabaseLostWrites
        expr: max without (instance) (halfway_cluster_last_rewind_timestamp_seconds > 0) > time() - 3600
        labels: {severity: critical}
        annotations:
          summary: Within the last hour, PostgreSQL was found to have lost acknowledged writes.
