# For `promtool test rules`.
rule_files: [../charts/overdraft/files/alerts.yaml]
tests:
  - name: conditions that last become alerts, also across a change of leader
    interval: 1m
    input_series:
      - {series: 'overdraft_capacity_condition{capacity="a",condition="Saturated",pod="0"}', values: 1x3 stale}
      - {series: 'overdraft_capacity_condition{capacity="a",condition="Saturated",pod="1"}', values: _x4 1x20}
      - {series: 'overdraft_capacity_condition{capacity="a",condition="Throttling"}', values: 0 1 0x5 1x20}
      - {series: 'overdraft_capacity_condition{capacity="a",condition="Undersized"}', values: 1x20}
      - {series: 'overdraft_capacity_condition{capacity="calm",condition="Saturated"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: OverdraftCapacitySaturated}
      - eval_time: 5m
        alertname: OverdraftCapacitySaturated
        exp_alerts:
          - exp_labels: {capacity: a, severity: info}
            exp_annotations:
              summary: Capacity a is 100 % used
              description: Whatever more is used becomes debt. See who uses it with `overdraft status a`.
      - {eval_time: 5m, alertname: OverdraftCapacityThrottling}
      - eval_time: 12m
        alertname: OverdraftCapacityThrottling
        exp_alerts:
          - exp_labels: {capacity: a, severity: warning}
            exp_annotations:
              summary: Capacity a is delaying or refusing new work
              description: "`overdraft status a` shows until when; `overdraft lift` suspends it."
      - eval_time: 15m
        alertname: OverdraftCapacityUndersized
        exp_alerts:
          - exp_labels: {capacity: a, severity: warning}
            exp_annotations:
              summary: Capacity a is too small for its steady load
              description: Its debt will not clear. `overdraft plan` names the cheapest SKU that would do.

  - name: a ledger that stands still is stale, unless its timepoints are that long
    interval: 1m
    input_series:
      - {series: 'overdraft_capacity_last_closed_timestamp_seconds{capacity="stuck"}', values: 0x30}
      - {series: 'overdraft_capacity_timepoint_seconds{capacity="stuck"}', values: 30x30}
      - {series: 'overdraft_capacity_last_closed_timestamp_seconds{capacity="hourly"}', values: 0x30}
      - {series: 'overdraft_capacity_timepoint_seconds{capacity="hourly"}', values: 3600x30}
      - {series: 'overdraft_capacity_last_closed_timestamp_seconds{capacity="fine"}', values: 0+60x30}
      - {series: 'overdraft_capacity_timepoint_seconds{capacity="fine"}', values: 30x30}
      - {series: 'overdraft_capacity_condition{capacity="fine",condition="MetricsAvailable"}', values: 1x30}
      - {series: 'overdraft_capacity_condition{capacity="faulty",condition="MetricsAvailable"}', values: 0x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: OverdraftMetricsStale
        exp_alerts:
          - exp_labels: {capacity: stuck, severity: warning}
            exp_annotations:
              summary: Capacity stuck is not being metered
              description: No new throttle can start. Its conditions give the cause, and so does `overdraft doctor`.
          - exp_labels: {capacity: faulty, severity: warning}
            exp_annotations:
              summary: Capacity faulty is not being metered
              description: No new throttle can start. Its conditions give the cause, and so does `overdraft doctor`.

  - name: a record that stays incomplete
    interval: 1m
    input_series:
      - {series: 'overdraft_capacity_condition{capacity="a",condition="Recorded"}', values: 0x20}
      - {series: 'overdraft_capacity_condition{capacity="fine",condition="Recorded"}', values: 1x20}
    alert_rule_test:
      - eval_time: 10m
        alertname: OverdraftRecordsIncomplete
        exp_alerts:
          - exp_labels: {capacity: a, severity: warning}
            exp_annotations:
              summary: A record of Capacity a cannot be read, or cannot be stored whole
              description: Throttling goes on. `overdraft doctor` names the record and the cause.

  - name: a throttle that is not enforced
    interval: 1m
    input_series:
      - {series: 'overdraft_capacity_condition{capacity="a",condition="Enforcing"}', values: 0x5}
      - {series: 'overdraft_capacity_condition{capacity="fine",condition="Enforcing"}', values: 1x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: OverdraftNotEnforcing}
      - eval_time: 2m
        alertname: OverdraftNotEnforcing
        exp_alerts:
          - exp_labels: {capacity: a, severity: warning}
            exp_annotations:
              summary: Capacity a should throttle, but cannot
              description: New work may be admitted. The condition Enforcing gives the cause, and so does `overdraft doctor`.

  - name: no leader
    interval: 1m
    input_series:
      - {series: 'overdraft_leader{pod="0"}', values: 1x10 0x10}
      - {series: 'overdraft_leader{pod="1"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: OverdraftHasNoLeader}
      - eval_time: 17m
        alertname: OverdraftHasNoLeader
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No replica of Overdraft leads
              description: New work is admitted, but delayed pods, held Jobs and lowered limits wait for a leader or for `overdraft release`.

  - name: a gateway's false conditions become alerts, but a slow start and being disarmed do not
    interval: 1m
    input_series:
      - {series: 'overdraft_connection_factory_condition{workspace="shop",connection_factory="orders",condition="Armed"}', values: 0x20}
      - {series: 'overdraft_connection_factory_condition{workspace="shop",connection_factory="orders",condition="Ready"}', values: 0x5 1x15}
      - {series: 'overdraft_connection_factory_condition{workspace="shop",connection_factory="orders",condition="SecretsValid",pod="0"}', values: 0x3 stale}
      - {series: 'overdraft_connection_factory_condition{workspace="shop",connection_factory="orders",condition="SecretsValid",pod="1"}', values: _x4 0x20}
      - {series: 'overdraft_connection_factory_condition{workspace="shop",connection_factory="orders",condition="Bounded"}', values: 1x5 0x15}
      - {series: 'overdraft_connection_factory_condition{workspace="shop",connection_factory="orders",condition="ProducersSlowed"}', values: 0x5 1x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: OverdraftGatewayFaulty}
      - eval_time: 10m
        alertname: OverdraftGatewayFaulty
        exp_alerts:
          - exp_labels: {workspace: shop, connection_factory: orders, condition: SecretsValid, severity: warning}
            exp_annotations:
              summary: SecretsValid is false for ConnectionFactory shop/orders
              description: Its producers may not get through, or may not be paced. The condition gives the cause, and so does `overdraft doctor`.
      - {eval_time: 7m, alertname: OverdraftQueueUnbounded}
      - eval_time: 8m
        alertname: OverdraftQueueUnbounded
        exp_alerts:
          - exp_labels: {workspace: shop, connection_factory: orders, severity: warning}
            exp_annotations:
              summary: The backlog behind ConnectionFactory shop/orders grows past its ceiling
              description: The condition Bounded gives the cause, and so does `overdraft doctor`.
      - eval_time: 2m
        alertname: OverdraftProducersNotSlowed
        exp_alerts:
          - exp_labels: {workspace: shop, connection_factory: orders, severity: info}
            exp_annotations:
              summary: ConnectionFactory shop/orders cannot slow some producers
              description: Its status has their addresses, and the condition ProducersSlowed the setting that they need.
      - {eval_time: 7m, alertname: OverdraftProducersNotSlowed}
