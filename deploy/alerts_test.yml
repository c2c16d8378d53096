# promtool test rules alerts_test.yml. Values are a minute apart, and a time with no exp_alerts expects silence.
rule_files: [alerts.yml]
tests:
  - name: a restart is not an outage
    interval: 1m
    input_series:
      - {series: 'up{job="halfway"}', values: 1 0 1 1 0x5}
    alert_rule_test:
      - {alertname: HalfwayDown, eval_time: 2m}
      - alertname: HalfwayDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: halfway}
            exp_annotations: {summary: "Prometheus cannot scrape the gateway."}

  - name: a missing job is an outage
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x5}
    alert_rule_test:
      - alertname: HalfwayDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: halfway}
            exp_annotations: {summary: "Prometheus cannot scrape the gateway."}

  - name: low disk fires at once
    interval: 1m
    input_series:
      - {series: 'halfway_disk_low', values: 0 1}
    alert_rule_test:
      - {alertname: HalfwayDiskLow, eval_time: 0m}
      - alertname: HalfwayDiskLow
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "New messages are refused for want of disk."}

  - name: only the disk that will not last six hours
    interval: 1m
    input_series:
      - {series: 'halfway_disk_free_bytes{instance="fast"}', values: 1000-3x60}
      - {series: 'halfway_disk_free_bytes{instance="slow"}', values: 1000-1x60}
      - {series: 'halfway_disk_min_free_bytes{instance="fast"}', values: 100x60}
      - {series: 'halfway_disk_min_free_bytes{instance="slow"}', values: 100x60}
      - {series: 'halfway_disk_low{instance="fast"}', values: 0x60}
      - {series: 'halfway_disk_low{instance="slow"}', values: 0x60}
    alert_rule_test:
      - {alertname: HalfwayDiskFilling, eval_time: 20m}
      - alertname: HalfwayDiskFilling
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, instance: fast}
            exp_annotations: {summary: "At this rate new messages will be refused within six hours."}

  - name: the very first 500 counts, and so does a later one
    interval: 1m
    input_series:
      - {series: 'halfway_problems_total{status="500",code="corrupt_data"}', values: _x5 1x24 2x5}
      - {series: 'halfway_problems_total{status="400",code="invalid_json"}', values: 1+1x35}
    alert_rule_test:
      - {alertname: HalfwayInternalErrors, eval_time: 4m}
      - alertname: HalfwayInternalErrors
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, status: '500', code: corrupt_data}
            exp_annotations: {summary: "Requests fail with corrupt_data."}
      - {alertname: HalfwayInternalErrors, eval_time: 25m}
      - alertname: HalfwayInternalErrors
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: critical, status: '500', code: corrupt_data}
            exp_annotations: {summary: "Requests fail with corrupt_data."}

  - name: steady refusals, but not a short failover
    interval: 1m
    input_series:
      - {series: 'halfway_problems_total{status="429",code="overloaded"}', values: 1+5x10}
      - {series: 'halfway_problems_total{status="503",code="unavailable"}', values: 1 90x9}
    alert_rule_test:
      - alertname: HalfwayRefusingWork
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, status: '429', code: overloaded}
            exp_annotations: {summary: "Requests keep being turned away with overloaded."}

  - name: only the slow disk
    interval: 1m
    input_series:
      - {series: 'halfway_sync_duration_seconds_bucket{instance="slow",le="0.25"}', values: 0+900x15}
      - {series: 'halfway_sync_duration_seconds_bucket{instance="slow",le="1"}', values: 0+1000x15}
      - {series: 'halfway_sync_duration_seconds_bucket{instance="slow",le="+Inf"}', values: 0+1000x15}
      - {series: 'halfway_sync_duration_seconds_bucket{instance="quick",le="0.25"}', values: 0+999x15}
      - {series: 'halfway_sync_duration_seconds_bucket{instance="quick",le="1"}', values: 0+1000x15}
      - {series: 'halfway_sync_duration_seconds_bucket{instance="quick",le="+Inf"}', values: 0+1000x15}
    alert_rule_test:
      - alertname: HalfwaySlowSync
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: slow}
            exp_annotations: {summary: "One sync in a hundred takes over 250 ms."}

  - name: before sockets are refused
    interval: 1m
    input_series:
      - {series: 'halfway_connections', values: 60x9 70x9}
      - {series: 'halfway_connections_limit', values: 100x19}
    alert_rule_test:
      - {alertname: HalfwayConnectionsNearLimit, eval_time: 9m}
      - alertname: HalfwayConnectionsNearLimit
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "70% of the connections are in use."}

  - name: until the conflict is cleared
    interval: 1m
    input_series:
      - {series: 'halfway_conflicts{namespace="default"}', values: 2 0}
    alert_rule_test:
      - alertname: HalfwayConflicts
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: default}
            exp_annotations: {summary: "The gateway and a producer's database may disagree (2 open)."}
      - {alertname: HalfwayConflicts, eval_time: 1m}

  - name: not when probes heal them soon
    interval: 1m
    input_series:
      - {series: 'halfway_producer_parked{namespace="default",producer="shop"}', values: 3x6}
      - {series: 'halfway_producer_parked{namespace="default",producer="healed"}', values: 3 3 0x4}
    alert_rule_test:
      - alertname: HalfwayParked
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: default, producer: shop}
            exp_annotations: {summary: "Transactions of shop ran out of checks (3 parked)."}

  - name: only while halves wait
    interval: 1m
    input_series:
      - {series: 'halfway_producer_check_failing{namespace="default",producer="shop"}', values: 1x6}
      - {series: 'halfway_producer_pending{namespace="default",producer="shop"}', values: 2x6}
      - {series: 'halfway_producer_parked{namespace="default",producer="shop"}', values: 0x6}
      - {series: 'halfway_producer_check_failing{namespace="default",producer="idle"}', values: 1x6}
      - {series: 'halfway_producer_pending{namespace="default",producer="idle"}', values: 0x6}
      - {series: 'halfway_producer_parked{namespace="default",producer="idle"}', values: 0x6}
    alert_rule_test:
      - alertname: HalfwayCheckFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: default, producer: shop}
            exp_annotations: {summary: "The check URL of shop brings no answers."}

  - name: an old half, unless parked ones explain the age
    interval: 1m
    input_series:
      - {series: 'halfway_oldest_undecided_age_seconds{namespace="default"}', values: 0+60x50}
      - {series: 'halfway_parked{namespace="default"}', values: 0x44 1x5}
    alert_rule_test:
      - {alertname: HalfwayUndecided, eval_time: 30m}
      - alertname: HalfwayUndecided
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: default}
            exp_annotations: {summary: "A half has been pending for over 30 minutes."}
      - {alertname: HalfwayUndecided, eval_time: 46m}

  - name: a key that stays held, until its half is decided
    interval: 1m
    input_series:
      - {series: 'halfway_oldest_held_key_age_seconds{namespace="default"}', values: 0+60x9 0x3}
    alert_rule_test:
      - {alertname: HalfwayKeyHeld, eval_time: 5m}
      - alertname: HalfwayKeyHeld
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: default}
            exp_annotations: {summary: "Committed messages wait behind a half that has been undecided for over 5 minutes."}
      - {alertname: HalfwayKeyHeld, eval_time: 11m}

  - name: the first dead letter
    interval: 1m
    input_series:
      - {series: 'halfway_group_dead_letters{namespace="default",topic="orders",group="inventory"}', values: 0 1}
    alert_rule_test:
      - {alertname: HalfwayDeadLetters, eval_time: 0m}
      - alertname: HalfwayDeadLetters
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: default, topic: orders, group: inventory}
            exp_annotations: {summary: "orders/inventory has dead letters (1)."}

  - name: not for a paused group
    interval: 1m
    input_series:
      - {series: 'halfway_group_oldest_unacked_age_seconds{namespace="default",topic="orders",group="inventory"}', values: 0+60x25}
      - {series: 'halfway_group_paused{namespace="default",topic="orders",group="inventory"}', values: 0x25}
      - {series: 'halfway_group_oldest_unacked_age_seconds{namespace="default",topic="orders",group="paused"}', values: 0+60x25}
      - {series: 'halfway_group_paused{namespace="default",topic="orders",group="paused"}', values: 1x25}
    alert_rule_test:
      - {alertname: HalfwayGroupBehind, eval_time: 15m}
      - alertname: HalfwayGroupBehind
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: default, topic: orders, group: inventory}
            exp_annotations: {summary: "orders/inventory owes a message that is over 15 minutes old."}

  - name: when a fence stays in trouble
    interval: 1m
    input_series:
      - {series: 'halfway_fence_failing{namespace="default",producer="shop"}', values: 1x6}
      - {series: 'halfway_fence_refused{namespace="default",producer="shop"}', values: 1x6}
      - {series: 'halfway_fence_differences{namespace="default",producer="shop"}', values: 1x6}
    alert_rule_test:
      - {alertname: HalfwayFenceFailing, eval_time: 1m}
      - alertname: HalfwayFenceFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: default, producer: shop}
            exp_annotations: {summary: "The fence of shop cannot use its table."}
      - {alertname: HalfwayFenceRowsRefused, eval_time: 1m}
      - alertname: HalfwayFenceRowsRefused
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: default, producer: shop}
            exp_annotations: {summary: "Fence rows of shop cannot be published."}
      - {alertname: HalfwayFenceDiffers, eval_time: 1m}
      - alertname: HalfwayFenceDiffers
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: default, producer: shop}
            exp_annotations: {summary: "The fence table of shop and the gateway differ."}

  - name: when a push endpoint stays down
    interval: 1m
    input_series:
      - {series: 'halfway_group_push_down{namespace="default",topic="orders",group="inventory"}', values: 1x6}
      - {series: 'halfway_group_lag{namespace="default",topic="orders",group="inventory"}', values: 3x6}
      - {series: 'halfway_group_paused{namespace="default",topic="orders",group="inventory"}', values: 0x6}
    alert_rule_test:
      - {alertname: HalfwayPushEndpointDown, eval_time: 2m}
      - alertname: HalfwayPushEndpointDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: default, topic: orders, group: inventory}
            exp_annotations: {summary: "The URL that orders/inventory is pushed to is down."}

  - name: when the block lasts
    interval: 1m
    input_series:
      - {series: 'halfway_group_blocked{namespace="default",topic="orders",group="inventory"}', values: 1x6}
    alert_rule_test:
      - {alertname: HalfwayGroupBlocked, eval_time: 2m}
      - alertname: HalfwayGroupBlocked
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: default, topic: orders, group: inventory}
            exp_annotations: {summary: "orders/inventory holds too many unsettled messages to read on."}

  - name: after a day
    interval: 1m
    input_series:
      - {series: 'halfway_group_paused{namespace="default",topic="orders",group="inventory"}', values: 1x20}
      - {series: 'halfway_group_oldest_unacked_age_seconds{namespace="default",topic="orders",group="inventory"}', values: 86000+60x20}
    alert_rule_test:
      - {alertname: HalfwayGroupLeftPaused, eval_time: 6m}
      - alertname: HalfwayGroupLeftPaused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: default, topic: orders, group: inventory}
            exp_annotations: {summary: "orders/inventory is paused, and owes a message that is over a day old."}

  - name: not for a quick failover
    interval: 1m
    input_series:
      - {series: 'halfway_database_reachable', values: 1 0 1 0 0}
    alert_rule_test:
      - {alertname: HalfwayDatabaseUnreachable, eval_time: 1m}
      - alertname: HalfwayDatabaseUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The gateway cannot reach PostgreSQL."}

  - name: once for all gateways, and not for a takeover
    interval: 1m
    input_series:
      - {series: 'halfway_cluster_namespaces_unowned{instance="a"}', values: 0 1 0 2 2}
      - {series: 'halfway_cluster_namespaces_unowned{instance="b"}', values: 0 1 0 2 2}
    alert_rule_test:
      - {alertname: HalfwayNamespaceUnowned, eval_time: 1m}
      - alertname: HalfwayNamespaceUnowned
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Namespaces have no owner, and answer 503 (2)."}

  - name: for an hour after the loss
    interval: 1m
    input_series:
      - {series: 'halfway_cluster_last_rewind_timestamp_seconds{instance="a"}', values: 0 0 120x70}
    alert_rule_test:
      - {alertname: HalfwayDatabaseLostWrites, eval_time: 1m}
      - alertname: HalfwayDatabaseLostWrites
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Within the last hour, PostgreSQL was found to have lost acknowledged writes."}
      - {alertname: HalfwayDatabaseLostWrites, eval_time: 65m}
