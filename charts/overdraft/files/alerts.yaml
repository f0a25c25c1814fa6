# `max by (capacity)` keeps an alert going when another replica becomes the leader.
groups:
  - name: overdraft
    rules:
      - alert: OverdraftCapacitySaturated
        expr: max by (capacity) (overdraft_capacity_condition{condition="Saturated"}) == 1
        for: 5m
        labels: {severity: info}
        annotations:
          summary: Capacity {{ $labels.capacity }} is 100 % used
          description: Whatever more is used becomes debt. See who uses it with `overdraft status {{ $labels.capacity }}`.
      - alert: OverdraftCapacityThrottling
        expr: max by (capacity) (overdraft_capacity_condition{condition="Throttling"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Capacity {{ $labels.capacity }} is delaying or refusing new work
          description: "`overdraft status {{ $labels.capacity }}` shows until when; `overdraft lift` suspends it."
      - alert: OverdraftCapacityUndersized
        expr: max by (capacity) (overdraft_capacity_condition{condition="Undersized"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Capacity {{ $labels.capacity }} is too small for its steady load
          description: Its debt will not clear. `overdraft plan` names the cheapest SKU that would do.
      - alert: OverdraftMetricsStale
        expr: |
          time() - max by (capacity) (overdraft_capacity_last_closed_timestamp_seconds)
            > 300 + 2 * max by (capacity) (overdraft_capacity_timepoint_seconds)
          or max by (capacity) (overdraft_capacity_condition{condition=~"MetricsAvailable|Ready"} == 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Capacity {{ $labels.capacity }} is not being metered
          description: No new throttle can start. Its conditions give the cause, and so does `overdraft doctor`.
      - alert: OverdraftUsageUncharged
        expr: max by (capacity) (overdraft_capacity_condition{condition="FullyMetered"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Capacity {{ $labels.capacity }} does not charge all that its namespaces use
          description: The condition FullyMetered gives the cause, and so does `overdraft doctor`.
      - alert: OverdraftNotEnforcing
        expr: max by (capacity) (overdraft_capacity_condition{condition="Enforcing"}) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Capacity {{ $labels.capacity }} should throttle, but cannot
          description: New work may be admitted. The condition Enforcing gives the cause, and so does `overdraft doctor`.
      - alert: OverdraftRecordsIncomplete
        expr: max by (capacity) (overdraft_capacity_condition{condition="Recorded"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A record of Capacity {{ $labels.capacity }} cannot be read, or cannot be stored whole
          description: Throttling goes on. `overdraft doctor` names the record and the cause.
      - alert: OverdraftHasNoLeader
        expr: absent(overdraft_leader == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica of Overdraft leads
          description: New work is admitted, but delayed pods, held Jobs and lowered limits wait for a leader or for `overdraft release`.
      - alert: OverdraftGatewayFaulty
        expr: |
          max by (workspace, connection_factory, condition)
            (overdraft_connection_factory_condition{condition=~"Ready|MetricsAvailable|SecretsValid|GatewaysReporting"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.condition }} is false for ConnectionFactory {{ $labels.workspace }}/{{ $labels.connection_factory }}"
          description: Its producers may not get through, or may not be paced. The condition gives the cause, and so does `overdraft doctor`.
      - alert: OverdraftQueueUnbounded
        expr: max by (workspace, connection_factory) (overdraft_connection_factory_condition{condition="Bounded"}) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The backlog behind ConnectionFactory {{ $labels.workspace }}/{{ $labels.connection_factory }} grows past its ceiling
          description: The condition Bounded gives the cause, and so does `overdraft doctor`.
      - alert: OverdraftProducersNotSlowed
        expr: max by (workspace, connection_factory) (overdraft_connection_factory_condition{condition="ProducersSlowed"}) == 0
        for: 2m
        labels: {severity: info}
        annotations:
          summary: ConnectionFactory {{ $labels.workspace }}/{{ $labels.connection_factory }} cannot slow some producers
          description: Its status has their addresses, and the condition ProducersSlowed the setting that they need.
