# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capacities.overdraft.dev
spec:
  group: overdraft.dev
  names:
    categories:
    - overdraft
    kind: Capacity
    plural: capacities
    singular: capacity
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.sku
      name: SKU
      type: string
    - jsonPath: .status.effectiveSku
      name: Effective
      type: string
    - jsonPath: .status.stage
      name: Stage
      type: string
    - jsonPath: .status.interactiveDelayPercent
      name: Delay%
      type: integer
    - jsonPath: .status.interactiveRejectionPercent
      name: Interactive%
      type: integer
    - jsonPath: .status.backgroundRejectionPercent
      name: Background%
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A Capacity meters the usage of its namespaces, carries what exceeds its SKU
          forward as debt, and delays and then refuses new work as the debt grows.
        properties:
          spec:
            description: >-
              The average that a group of namespaces may use, and what happens when they use
              more.
            properties:
              autoscale:
                description: Raises the simulated SKU to pay debt down. Off unless given.
                nullable: true
                properties:
                  dailyLimitCuHours:
                    description: |-
                      When the last day's CU-hours above `sku` reach this, the size returns to `sku` until half
                      of the limit is free again. No limit by default.
                    format: double
                    maximum: 1000000000.0
                    minimum: 0.001
                    nullable: true
                    type: number
                  growthPercent:
                    default: 25
                    description: How much larger each size is than the last, rounded up. 100 doubles it.
                    format: uint32
                    maximum: 1000.0
                    minimum: 1.0
                    type: integer
                  holdFor:
                    default: 5m
                    description: The least time from a resize to the next step down.
                    maxLength: 32
                    pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                    type: string
                  maxSku:
                    description: The largest size.
                    maxLength: 10
                    pattern: ^F[1-9][0-9]{0,8}$
                    type: string
                required:
                - maxSku
                type: object
              classes:
                description: >-
                  Rules that give work its class. The first match wins; the built-in classes come
                  after.
                items:
                  description: Gives a class to the work that meets all of its conditions.
                  properties:
                    class:
                      description: The class of the work that matches.
                      enum:
                      - Interactive
                      - Realtime
                      - Background
                      - Stream
                      - Critical
                      type: string
                    kinds:
                      description: >-
                        Matches the kind of the top owner, such as Deployment or CronJob; Pod if there
                        is none.
                      items:
                        maxLength: 63
                        pattern: ^[A-Z][A-Za-z0-9]*$
                        type: string
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: set
                    namespaces:
                      description: Matches work in these namespaces. `*` stands for any run of characters.
                      items:
                        maxLength: 63
                        pattern: ^[a-z0-9*]([-a-z0-9*]*[a-z0-9*])?$
                        type: string
                      maxItems: 256
                      type: array
                      x-kubernetes-list-type: set
                    selector:
                      description: Matches the labels of the work's pods.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Requirements that must all be met.
                          items:
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                description: How the label relates to `values`.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values for In and NotIn.
                                items:
                                  maxLength: 63
                                  type: string
                                maxItems: 256
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .values
                              message: must be given for In and NotIn, and not for Exists and DoesNotExist
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must all be present, with these values.
                          maxProperties: 32
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    smoothAs:
                      description: How the work's usage is smoothed, if not as its class is.
                      enum:
                      - Interactive
                      - Background
                      - null
                      nullable: true
                      type: string
                  required:
                  - class
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              meters:
                default:
                - cuPerUnit: 1.0
                  name: cpu
                  preset: CpuUsage
                description: What is measured. By default, the CPU that pods use.
                items:
                  description: |-
                    One source of usage: what pods use or reserve, or series that carry `namespace`. What a pod
                    reserves is charged by the first meter that matches it.
                  properties:
                    counter:
                      description: >-
                        A series selector, such as `llm_tokens_total{model="large"}`, whose increase is
                        charged.
                      maxLength: 2048
                      minLength: 1
                      nullable: true
                      type: string
                    cuPerUnit:
                      default: 1.0
                      description: CU-seconds for each unit that is measured.
                      format: double
                      maximum: 1000000.0
                      minimum: 0.0
                      type: number
                    deviceClass:
                      description: >-
                        A DeviceClass. Its unit is one device that a ResourceClaim gets from it, for
                        one second.
                      maxLength: 253
                      nullable: true
                      type: string
                    gauge:
                      description: A PromQL expression, whose value is charged for every second.
                      maxLength: 4096
                      minLength: 1
                      nullable: true
                      type: string
                    labels:
                      description: >-
                        The labels that say whose a series of `counter` or `gauge` is, if they have
                        other names.
                      nullable: true
                      properties:
                        namespace:
                          description: The label that holds the namespace to charge. By default, `namespace`.
                          maxLength: 128
                          nullable: true
                          pattern: ^[a-zA-Z_][a-zA-Z0-9_]*$
                          type: string
                        pod:
                          description: The label that holds the pod's name. By default, `pod`.
                          maxLength: 128
                          nullable: true
                          pattern: ^[a-zA-Z_][a-zA-Z0-9_]*$
                          type: string
                        user:
                          description: The label that holds the user's name. None by default.
                          maxLength: 128
                          nullable: true
                          pattern: ^[a-zA-Z_][a-zA-Z0-9_]*$
                          type: string
                      type: object
                    name:
                      description: Names the meter in conditions, metrics and bills.
                      maxLength: 32
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    nodeSelector:
                      additionalProperties:
                        type: string
                      description: >-
                        Counts only the pods on nodes with all of these labels. For the meters of what
                        pods reserve.
                      maxProperties: 32
                      nullable: true
                      type: object
                      x-kubernetes-map-type: atomic
                    preset:
                      description: A built-in meter. Its unit is a core, a GiB or a GPU, for one second.
                      enum:
                      - CpuUsage
                      - MemoryUsage
                      - CpuRequests
                      - MemoryRequests
                      - GpuRequests
                      - null
                      nullable: true
                      type: string
                    resource:
                      description: >-
                        An extended resource, such as `google.com/tpu`. Its unit is one of them, for
                        one second.
                      maxLength: 317
                      nullable: true
                      type: string
                    smoothAs:
                      description: How this meter's usage is smoothed. By default, as the class of its pod is.
                      enum:
                      - Interactive
                      - Background
                      - null
                      nullable: true
                      type: string
                    whenUnmeasured:
                      description: |-
                        What `CpuUsage` and `MemoryUsage` charge for a container's time without samples: its
                        `Request`, which is the default, or `Nothing`.
                      enum:
                      - Request
                      - Nothing
                      - null
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: exactly one of preset, resource, deviceClass, counter and gauge must be given
                    rule: "[has(self.preset), has(self.resource), has(self.deviceClass), has(self.counter), has(self.gauge)].exists_one(given, given)"
                  - fieldPath: .nodeSelector
                    message: >-
                      must be given only with CpuRequests, MemoryRequests, GpuRequests, resource or
                      deviceClass
                    rule: "!has(self.nodeSelector) || has(self.resource) || has(self.deviceClass) || (has(self.preset) && self.preset.endsWith('Requests'))"
                  - fieldPath: .resource
                    message: >-
                      must be an extended resource, such as google.com/tpu; CPU and memory have
                      presets
                    rule: "!has(self.resource) || self.resource.matches('^[-a-z0-9.]+/[-A-Za-z0-9_.]+$')"
                  - fieldPath: .deviceClass
                    message: must be the name of a DeviceClass, such as fpga.example.com
                    rule: "!has(self.deviceClass) || self.deviceClass.matches('^[-a-z0-9.]+$')"
                  - fieldPath: .whenUnmeasured
                    message: must be given only with CpuUsage or MemoryUsage
                    rule: "!has(self.whenUnmeasured) || (has(self.preset) && self.preset.endsWith('Usage'))"
                  - fieldPath: .labels
                    message: must be given only with counter or gauge
                    rule: "!has(self.labels) || has(self.counter) || has(self.gauge)"
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              mode:
                default: Enforce
                description: |-
                  Audit measures, warns and records, but slows and refuses nothing. Switching to Enforce
                  clears the carry.
                enum:
                - Enforce
                - Audit
                type: string
              namespaceSelector:
                description: Adds the namespaces whose labels match.
                nullable: true
                properties:
                  matchExpressions:
                    description: Requirements that must all be met.
                    items:
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          minLength: 1
                          type: string
                        operator:
                          description: How the label relates to `values`.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: must be given for In and NotIn, and not for Exists and DoesNotExist
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all be present, with these values.
                    maxProperties: 32
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              namespaces:
                description: >-
                  The namespaces that belong to this Capacity. `*` stands for any run of
                  characters.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9*]([-a-z0-9*]*[a-z0-9*])?$
                  type: string
                maxItems: 2000
                type: array
                x-kubernetes-list-type: set
              operationLabels:
                default:
                - tekton.dev/pipelineRun
                - run_id
                description: |-
                  Pod labels that name a run. A pod or a workload that shares a value of one with a pod of the
                  last day is in flight, and is never refused. The table of engines names more.
                items:
                  maxLength: 317
                  minLength: 1
                  type: string
                maxItems: 16
                type: array
                x-kubernetes-list-type: set
              sku:
                description: "The size: F and a number of capacity units (CU). By default 1 CU is one CPU core."
                maxLength: 10
                pattern: ^F[1-9][0-9]{0,8}$
                type: string
              smoothing:
                default:
                  background: 24h
                  interactiveMax: 64m
                  interactiveMin: 5m
                description: Over how long usage is spread.
                properties:
                  background:
                    default: 24h
                    description: The time that background usage is spread over.
                    maxLength: 32
                    pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                    type: string
                  interactiveMax:
                    default: 64m
                    description: The longest time that interactive usage is spread over.
                    maxLength: 32
                    pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                    type: string
                  interactiveMin:
                    default: 5m
                    description: The shortest time that interactive usage is spread over.
                    maxLength: 32
                    pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .interactiveMin
                  message: must be above 0
                  rule: duration(self.interactiveMin) > duration('0s')
                - fieldPath: .interactiveMax
                  message: must be at least interactiveMin
                  rule: duration(self.interactiveMin) <= duration(self.interactiveMax)
                - fieldPath: .background
                  message: must be above 0
                  rule: duration(self.background) > duration('0s')
              surgeProtection:
                description: >-
                  Refuses new Background work early, so that it cannot starve people. Off unless
                  given.
                nullable: true
                properties:
                  recoverBelowPercent:
                    description: It is admitted again once interactiveRejectionPercent is below this.
                    format: uint32
                    maximum: 100.0
                    minimum: 1.0
                    type: integer
                  rejectAbovePercent:
                    description: >-
                      New Background work is refused from when interactiveRejectionPercent reaches
                      this.
                    format: uint32
                    maximum: 100.0
                    minimum: 1.0
                    type: integer
                required:
                - recoverBelowPercent
                - rejectAbovePercent
                type: object
                x-kubernetes-validations:
                - fieldPath: .recoverBelowPercent
                  message: must be at most rejectAbovePercent
                  rule: self.recoverBelowPercent <= self.rejectAbovePercent
              throttling:
                default:
                  backgroundRejectionAfter: 24h
                  delay: 20s
                  interactiveDelayAfter: 10m
                  interactiveRejectionAfter: 1h
                  streamCpuPercent: 50
                  whenRefused: Reject
                description: How much future capacity may be used before each stage, and what the stages do.
                properties:
                  backgroundRejectionAfter:
                    default: 24h
                    description: New Background work is refused too once more than this much is used.
                    maxLength: 32
                    pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                    type: string
                  delay:
                    default: 20s
                    description: How long delayed work waits.
                    maxLength: 32
                    pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                    type: string
                  interactiveDelayAfter:
                    default: 10m
                    description: >-
                      New Interactive work is delayed once more than this much future capacity is
                      used.
                    maxLength: 32
                    pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                    type: string
                  interactiveRejectionAfter:
                    default: 1h
                    description: New Interactive and Realtime work is refused once more than this much is used.
                    maxLength: 32
                    pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                    type: string
                  streamCpuPercent:
                    default: 50
                    description: The share of its CPU limit that a Stream pod keeps while the Capacity throttles.
                    format: uint32
                    maximum: 100.0
                    minimum: 1.0
                    type: integer
                  whenRefused:
                    default: Reject
                    description: |-
                      Hold admits a refused Job suspended, and a pod without an owner gated, and starts them when
                      they would be admitted.
                    enum:
                    - Reject
                    - Hold
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .interactiveDelayAfter
                  message: must be above 0
                  rule: duration(self.interactiveDelayAfter) > duration('0s')
                - fieldPath: .interactiveRejectionAfter
                  message: must be at least interactiveDelayAfter
                  rule: duration(self.interactiveDelayAfter) <= duration(self.interactiveRejectionAfter)
                - fieldPath: .backgroundRejectionAfter
                  message: must be at least interactiveRejectionAfter
                  rule: >-
                    duration(self.interactiveRejectionAfter) <=
                    duration(self.backgroundRejectionAfter)
                - fieldPath: .delay
                  message: must be at most 1h
                  rule: duration(self.delay) <= duration('1h')
              timepoint:
                default: 30s
                description: >-
                  The step of the ledger, from 1s to 24h. Windows are rounded up to whole
                  timepoints.
                maxLength: 32
                pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                type: string
                x-kubernetes-validations:
                - message: must be from 1s to 24h
                  rule: duration(self) >= duration('1s') && duration(self) <= duration('24h')
                - message: is immutable
                  rule: duration(self) == duration(oldSelf)
              workspaceLimit:
                description: Blocks a namespace that uses more than its share of a day. Off unless given.
                nullable: true
                properties:
                  blockFor:
                    default: 6h
                    description: How long a namespace that passes it is treated as AllRejected.
                    maxLength: 32
                    pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                    type: string
                  percent:
                    description: The share of a day of `sku` that one namespace may use in a day.
                    format: uint32
                    maximum: 100.0
                    minimum: 1.0
                    type: integer
                required:
                - percent
                type: object
                x-kubernetes-validations:
                - fieldPath: .blockFor
                  message: must be above 0
                  rule: duration(self.blockFor) > duration('0s')
            required:
            - sku
            type: object
            x-kubernetes-validations:
            - fieldPath: .smoothing.interactiveMax
              message: must be at most 20160 timepoints
              rule: >-
                duration(self.smoothing.interactiveMax).getSeconds() <= 20160 *
                duration(self.timepoint).getSeconds()
            - fieldPath: .smoothing.background
              message: must be at most 20160 timepoints
              rule: >-
                duration(self.smoothing.background).getSeconds() <= 20160 *
                duration(self.timepoint).getSeconds()
            - fieldPath: .throttling.backgroundRejectionAfter
              message: must be at most 20160 timepoints
              rule: >-
                duration(self.throttling.backgroundRejectionAfter).getSeconds() <= 20160 *
                duration(self.timepoint).getSeconds()
            - fieldPath: .autoscale.maxSku
              message: must be at least spec.sku
              rule: "!has(self.autoscale) || int(self.autoscale.maxSku.substring(1)) >= int(self.sku.substring(1))"
          status:
            description: The ledger as of the last closed timepoint. Percents are rounded up.
            nullable: true
            properties:
              backgroundRejectionPercent:
                default: 0
                description: |-
                  How much of the next 24 h (backgroundRejectionAfter) is used. Above 100, background work is
                  refused too.
                format: int64
                type: integer
              carryForwardCuSeconds:
                default: 0
                description: "The debt: smoothed usage that past timepoints could not pay for."
                format: int64
                type: integer
              conditions:
                description: |-
                  Ready, MetricsAvailable, FullyMetered, Saturated, Throttling, ScaledUp, Undersized and NamespaceConflict;
                  Enforcing, once it has throttled; and Recorded, once a stored record has had a fault.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              earliestRecoveryTime:
                description: When the stage would be NotOverloaded again if nothing more were used.
                format: date-time
                nullable: true
                type: string
              effectiveSku:
                description: "The size in force: `spec.sku`, or more while autoscale has raised it."
                maxLength: 10
                nullable: true
                pattern: ^F[1-9][0-9]{0,8}$
                type: string
              interactiveDelayPercent:
                default: 0
                description: >-
                  How much of the next 10 min (interactiveDelayAfter) is used. Above 100, work is
                  delayed.
                format: int64
                type: integer
              interactiveRejectionPercent:
                default: 0
                description: |-
                  How much of the next 60 min (interactiveRejectionAfter) is used. Above 100, interactive
                  work is refused.
                format: int64
                type: integer
              lastClosedTime:
                description: The end of the last timepoint that was closed.
                format: date-time
                nullable: true
                type: string
              lastForgivenId:
                description: The id of the last request to forgive debt that was carried out.
                nullable: true
                type: string
              observedGeneration:
                default: 0
                description: The generation of the spec that this status follows.
                format: int64
                type: integer
              stage:
                default: NotOverloaded
                description: What happens to new work.
                enum:
                - NotOverloaded
                - InteractiveDelay
                - InteractiveRejected
                - AllRejected
                type: string
              sufficientSku:
                description: The smallest size that would not be throttled now.
                maxLength: 10
                nullable: true
                pattern: ^F[1-9][0-9]{0,8}$
                type: string
              throttle:
                description: What every replica judges new work by. Absent while nothing is throttled.
                nullable: true
                properties:
                  allRejectedUntil:
                    description: The earliest end of AllRejected.
                    format: date-time
                    nullable: true
                    type: string
                  audit:
                    default: false
                    description: Whether verdicts are only reported.
                    type: boolean
                  blocked:
                    description: Namespaces that passed the workspace limit, sorted by name.
                    items:
                      properties:
                        namespace:
                          description: The namespace that is treated as AllRejected.
                          type: string
                        until:
                          description: When the block ends.
                          format: date-time
                          type: string
                      required:
                      - namespace
                      - until
                      type: object
                    maxItems: 10000
                    type: array
                    x-kubernetes-list-type: atomic
                  delayMilliseconds:
                    description: How long delayed work waits.
                    format: int64
                    type: integer
                  expiresAt:
                    description: Unless it is renewed, nothing is throttled from this time on.
                    format: date-time
                    type: string
                  interactiveDelayUntil:
                    description: The earliest end of InteractiveDelay.
                    format: date-time
                    nullable: true
                    type: string
                  interactiveRejectedUntil:
                    description: The earliest end of InteractiveRejected.
                    format: date-time
                    nullable: true
                    type: string
                  lifts:
                    description: Where throttling is suspended by `overdraft lift`.
                    items:
                      properties:
                        namespace:
                          description: The namespace that is not throttled; all of them if absent.
                          nullable: true
                          type: string
                        until:
                          description: When the lift ends.
                          format: date-time
                          type: string
                      required:
                      - until
                      type: object
                    maxItems: 10000
                    type: array
                    x-kubernetes-list-type: atomic
                  surgeProtectionUntil:
                    description: The earliest end of surge protection.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - delayMilliseconds
                - expiresAt
                type: object
              topWorkspaces:
                description: The namespaces that used most in the last day.
                items:
                  properties:
                    cuSecondsLastDay:
                      description: What it used in the last day.
                      format: int64
                      type: integer
                    namespace:
                      description: The namespace.
                      type: string
                  required:
                  - cuSecondsLastDay
                  - namespace
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
              totalUsageCuSeconds:
                default: 0
                description: All usage since a Capacity of this name was first created.
                format: int64
                type: integer
              unslowedStreamPods:
                default: 0
                description: Stream pods that should be slowed, but whose CPU limit cannot be lowered.
                format: int64
                type: integer
              utilizationPercent:
                default: 0
                description: That timepoint's smoothed usage, against the size in force.
                format: int64
                type: integer
              workspaces:
                default: 0
                description: How many namespaces belong to the Capacity.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: Capacity
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
