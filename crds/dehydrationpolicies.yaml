# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dehydrationpolicies.overdraft.dev
spec:
  group: overdraft.dev
  names:
    categories:
    - overdraft
    kind: DehydrationPolicy
    plural: dehydrationpolicies
    singular: dehydrationpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.selected
      name: Selected
      type: integer
    - jsonPath: .status.dehydrated
      name: Dehydrated
      type: integer
    - jsonPath: .status.blocked
      name: Blocked
      type: integer
    - jsonPath: .status.thresholdSeconds
      name: Threshold (s)
      type: integer
    - jsonPath: .status.freedMemoryMiB
      name: Freed (MiB)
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
          A DehydrationPolicy scales idle Deployments and StatefulSets to zero, sooner
          when memory is short. The first connection wakes them.
        properties:
          spec:
            description: >-
              Which workloads may sleep, how to tell that they are idle, and how long they
              stay up.
            properties:
              activity:
                description: >-
                  Signs of use, read from Prometheus. A workload is idle while all are quiet in
                  all its pods.
                items:
                  properties:
                    counter:
                      description: The name of a counter, which is quiet while it does not rise.
                      maxLength: 253
                      nullable: true
                      pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                      type: string
                    cpuBelow:
                      description: Quiet while each container uses fewer cores than this, such as 10m.
                      maxLength: 32
                      minimum: 0.0
                      nullable: true
                      pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                      x-kubernetes-int-or-string: true
                    gauge:
                      description: The name of a gauge, which is quiet while it is zero.
                      maxLength: 253
                      nullable: true
                      pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                      type: string
                    matchLabels:
                      additionalProperties:
                        type: string
                      description: Labels that the series must have, with exactly these values.
                      maxProperties: 16
                      type: object
                      x-kubernetes-validations:
                      - message: keys must be Prometheus label names, other than namespace
                        rule: self.all(name, name.matches('^[a-zA-Z][a-zA-Z0-9_]*$') && name != 'namespace')
                  type: object
                  x-kubernetes-validations:
                  - message: exactly one of counter, gauge and cpuBelow must be given
                    rule: "[has(self.counter), has(self.gauge), has(self.cpuBelow)].exists_one(given, given)"
                  - fieldPath: .cpuBelow
                    message: must be at least 1m
                    rule: "!has(self.cpuBelow) || quantity(string(self.cpuBelow)).compareTo(quantity('1m')) >= 0"
                maxItems: 8
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              criteria:
                default:
                  nodeMemory:
                    maximalPercent: 95
                    optimalPercent: 90
                description: >-
                  Measures of pressure. Only those given are active, and the tightest sets the
                  threshold.
                properties:
                  capacityDebt:
                    description: The interactiveDelayPercent of the namespace's Capacity.
                    nullable: true
                    properties:
                      maximalPercent:
                        description: From this, the threshold is minThreshold.
                        format: int32
                        minimum: 0.0
                        type: integer
                      optimalPercent:
                        description: Up to this, the threshold is maxThreshold.
                        format: int32
                        minimum: 0.0
                        type: integer
                    required:
                    - maximalPercent
                    - optimalPercent
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .maximalPercent
                      message: must be at least optimalPercent
                      rule: self.optimalPercent <= self.maximalPercent
                  nodeMemory:
                    description: How much of the memory of a workload's fullest node is in use.
                    nullable: true
                    properties:
                      maximalPercent:
                        description: From this, the threshold is minThreshold.
                        format: int32
                        minimum: 0.0
                        type: integer
                      optimalPercent:
                        description: Up to this, the threshold is maxThreshold.
                        format: int32
                        minimum: 0.0
                        type: integer
                    required:
                    - maximalPercent
                    - optimalPercent
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .maximalPercent
                      message: must be from optimalPercent to 100
                      rule: self.optimalPercent <= self.maximalPercent && self.maximalPercent <= 100
                  requests:
                    description: The memory that the selected pods request.
                    nullable: true
                    properties:
                      maximal:
                        description: From this, the threshold is minThreshold.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                      optimal:
                        description: Up to this, the threshold is maxThreshold.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                    required:
                    - maximal
                    - optimal
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .maximal
                      message: must be at least optimal
                      rule: quantity(string(self.optimal)).compareTo(quantity(string(self.maximal))) <= 0
                  workingSet:
                    description: The memory that the selected pods use.
                    nullable: true
                    properties:
                      maximal:
                        description: From this, the threshold is minThreshold.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                      optimal:
                        description: Up to this, the threshold is maxThreshold.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                    required:
                    - maximal
                    - optimal
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .maximal
                      message: must be at least optimal
                      rule: quantity(string(self.optimal)).compareTo(quantity(string(self.maximal))) <= 0
                type: object
              ignorePorts:
                description: >-
                  Names or numbers of Service ports that wake nothing, such as those that are
                  only scraped.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
              maxThreshold:
                default: 30m
                description: |-
                  The threshold with memory to spare. A workload sleeps once it has been idle for twice the
                  threshold, or if its overdraft.dev/wake-at is further off than the threshold.
                maxLength: 32
                pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                type: string
              minIdle:
                default: 1m
                description: Nothing sleeps before it has been idle for this long.
                maxLength: 32
                pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                type: string
              minThreshold:
                default: 1s
                description: The threshold when a criterion is at its maximal.
                maxLength: 32
                pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                type: string
              mode:
                default: Adaptive
                description: |-
                  Adaptive follows the threshold. Always sleeps after minIdle. With Never all stay awake, and
                  the status shows what would sleep.
                enum:
                - Adaptive
                - Always
                - Never
                type: string
              selector:
                description: Selects Deployments and StatefulSets in this namespace by their own labels.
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
              wakeTimeout:
                default: 2m
                description: How long a connection is held while its workload wakes.
                maxLength: 32
                pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                type: string
              waker:
                default:
                  replicas: 2
                description: The pods that take connections while a workload sleeps.
                properties:
                  podTemplate:
                    description: Their labels, annotations, resources and placement.
                    nullable: true
                    properties:
                      affinity:
                        description: The nodes and pods that they should be near, or away from.
                        nullable: true
                        properties:
                          nodeAffinity:
                            description: Describes node affinity scheduling rules for the pod.
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                description: >-
                                  The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                                  expressions specified by this field, but it may choose a node that violates one or
                                  more of the expressions. The node that is most preferred is the one with the
                                  greatest sum of weights, i.e. for each node that meets all of the scheduling
                                  requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                                  compute a sum by iterating through the elements of this field and adding "weight"
                                  to the sum if the node matches the corresponding matchExpressions; the node(s)
                                  with the highest sum are the most preferred.
                                items:
                                  description: >-
                                    An empty preferred scheduling term matches all objects with implicit weight 0
                                    (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is
                                    also a no-op).
                                  properties:
                                    preference:
                                      description: A node selector term, associated with the corresponding weight.
                                      properties:
                                        matchExpressions:
                                          description: A list of node selector requirements by node's labels.
                                          items:
                                            description: >-
                                              A node selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: The label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: >-
                                                  Represents a key's relationship to a set of values. Valid operators are In,
                                                  NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                type: string
                                              values:
                                                description: >-
                                                  An array of string values. If the operator is In or NotIn, the values array
                                                  must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                                  be empty. If the operator is Gt or Lt, the values array must have a single
                                                  element, which will be interpreted as an integer. This array is replaced during a
                                                  strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchFields:
                                          description: A list of node selector requirements by node's fields.
                                          items:
                                            description: >-
                                              A node selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: The label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: >-
                                                  Represents a key's relationship to a set of values. Valid operators are In,
                                                  NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                type: string
                                              values:
                                                description: >-
                                                  An array of string values. If the operator is In or NotIn, the values array
                                                  must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                                  be empty. If the operator is Gt or Lt, the values array must have a single
                                                  element, which will be interpreted as an integer. This array is replaced during a
                                                  strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                      type: object
                                    weight:
                                      description: >-
                                        Weight associated with matching the corresponding nodeSelectorTerm, in the
                                        range 1-100.
                                      format: int32
                                      type: integer
                                  required:
                                  - preference
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                description: >-
                                  If the affinity requirements specified by this field are not met at scheduling
                                  time, the pod will not be scheduled onto the node. If the affinity requirements
                                  specified by this field cease to be met at some point during pod execution (e.g.
                                  due to an update), the system may or may not try to eventually evict the pod from
                                  its node.
                                properties:
                                  nodeSelectorTerms:
                                    description: Required. A list of node selector terms. The terms are ORed.
                                    items:
                                      description: >-
                                        A null or empty node selector term matches no objects. The requirements of them
                                        are ANDed. The TopologySelectorTerm type implements a subset of the
                                        NodeSelectorTerm.
                                      properties:
                                        matchExpressions:
                                          description: A list of node selector requirements by node's labels.
                                          items:
                                            description: >-
                                              A node selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: The label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: >-
                                                  Represents a key's relationship to a set of values. Valid operators are In,
                                                  NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                type: string
                                              values:
                                                description: >-
                                                  An array of string values. If the operator is In or NotIn, the values array
                                                  must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                                  be empty. If the operator is Gt or Lt, the values array must have a single
                                                  element, which will be interpreted as an integer. This array is replaced during a
                                                  strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchFields:
                                          description: A list of node selector requirements by node's fields.
                                          items:
                                            description: >-
                                              A node selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: The label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: >-
                                                  Represents a key's relationship to a set of values. Valid operators are In,
                                                  NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                type: string
                                              values:
                                                description: >-
                                                  An array of string values. If the operator is In or NotIn, the values array
                                                  must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                                  be empty. If the operator is Gt or Lt, the values array must have a single
                                                  element, which will be interpreted as an integer. This array is replaced during a
                                                  strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                      type: object
                                    type: array
                                required:
                                - nodeSelectorTerms
                                type: object
                            type: object
                          podAffinity:
                            description: >-
                              Describes pod affinity scheduling rules (e.g. co-locate this pod in the same
                              node, zone, etc. as some other pod(s)).
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                description: >-
                                  The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                                  expressions specified by this field, but it may choose a node that violates one or
                                  more of the expressions. The node that is most preferred is the one with the
                                  greatest sum of weights, i.e. for each node that meets all of the scheduling
                                  requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                                  compute a sum by iterating through the elements of this field and adding "weight"
                                  to the sum if the node has pods which matches the corresponding podAffinityTerm;
                                  the node(s) with the highest sum are the most preferred.
                                items:
                                  description: >-
                                    The weights of all of the matched WeightedPodAffinityTerm fields are added
                                    per-node to find the most preferred node(s)
                                  properties:
                                    podAffinityTerm:
                                      description: Required. A pod affinity term, associated with the corresponding weight.
                                      properties:
                                        labelSelector:
                                          description: >-
                                            A label query over a set of resources, in this case pods. If it's null, this
                                            PodAffinityTerm matches with no Pods.
                                          properties:
                                            matchExpressions:
                                              description: >-
                                                matchExpressions is a list of label selector requirements. The requirements are
                                                ANDed.
                                              items:
                                                description: >-
                                                  A label selector requirement is a selector that contains values, a key, and an
                                                  operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: key is the label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: >-
                                                      operator represents a key's relationship to a set of values. Valid operators
                                                      are In, NotIn, Exists and DoesNotExist.
                                                    type: string
                                                  values:
                                                    description: >-
                                                      values is an array of string values. If the operator is In or NotIn, the values
                                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                      array must be empty. This array is replaced during a strategic merge patch.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              description: >-
                                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                                "key", the operator is "In", and the values array contains only "value". The
                                                requirements are ANDed.
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          description: >-
                                            MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                            into consideration. The keys are used to lookup values from the incoming pod
                                            labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                            select the group of existing pods which pods will be taken into consideration for
                                            the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                            labels will be ignored. The default value is empty. The same key is forbidden to
                                            exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                            set when labelSelector isn't set.
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          description: >-
                                            MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                            into consideration. The keys are used to lookup values from the incoming pod
                                            labels, those key-value labels are merged with `labelSelector` as `key notin
                                            (value)` to select the group of existing pods which pods will be taken into
                                            consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                            incoming pod labels will be ignored. The default value is empty. The same key is
                                            forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                            cannot be set when labelSelector isn't set.
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          description: >-
                                            A label query over the set of namespaces that the term applies to. The term is
                                            applied to the union of the namespaces selected by this field and the ones listed
                                            in the namespaces field. null selector and null or empty namespaces list means
                                            "this pod's namespace". An empty selector ({}) matches all namespaces.
                                          properties:
                                            matchExpressions:
                                              description: >-
                                                matchExpressions is a list of label selector requirements. The requirements are
                                                ANDed.
                                              items:
                                                description: >-
                                                  A label selector requirement is a selector that contains values, a key, and an
                                                  operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: key is the label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: >-
                                                      operator represents a key's relationship to a set of values. Valid operators
                                                      are In, NotIn, Exists and DoesNotExist.
                                                    type: string
                                                  values:
                                                    description: >-
                                                      values is an array of string values. If the operator is In or NotIn, the values
                                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                      array must be empty. This array is replaced during a strategic merge patch.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              description: >-
                                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                                "key", the operator is "In", and the values array contains only "value". The
                                                requirements are ANDed.
                                              type: object
                                          type: object
                                        namespaces:
                                          description: >-
                                            namespaces specifies a static list of namespace names that the term applies to.
                                            The term is applied to the union of the namespaces listed in this field and the
                                            ones selected by namespaceSelector. null or empty namespaces list and null
                                            namespaceSelector means "this pod's namespace".
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          description: >-
                                            This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                            the pods matching the labelSelector in the specified namespaces, where
                                            co-located is defined as running on a node whose value of the label with key topologyKey
                                            matches that of any node on which any of the selected pods is running. Empty
                                            topologyKey is not allowed.
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    weight:
                                      description: >-
                                        weight associated with matching the corresponding podAffinityTerm, in the range
                                        1-100.
                                      format: int32
                                      type: integer
                                  required:
                                  - podAffinityTerm
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                description: >-
                                  If the affinity requirements specified by this field are not met at scheduling
                                  time, the pod will not be scheduled onto the node. If the affinity requirements
                                  specified by this field cease to be met at some point during pod execution (e.g.
                                  due to a pod label update), the system may or may not try to eventually evict the
                                  pod from its node. When there are multiple elements, the lists of nodes
                                  corresponding to each podAffinityTerm are intersected, i.e. all terms must be satisfied.
                                items:
                                  description: >-
                                    Defines a set of pods (namely those matching the labelSelector relative to the
                                    given namespace(s)) that this pod should be co-located (affinity) or not
                                    co-located (anti-affinity) with, where co-located is defined as running on a node whose
                                    value of the label with key <topologyKey> matches that of any node on which a pod
                                    of the set of pods is running
                                  properties:
                                    labelSelector:
                                      description: >-
                                        A label query over a set of resources, in this case pods. If it's null, this
                                        PodAffinityTerm matches with no Pods.
                                      properties:
                                        matchExpressions:
                                          description: >-
                                            matchExpressions is a list of label selector requirements. The requirements are
                                            ANDed.
                                          items:
                                            description: >-
                                              A label selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: >-
                                                  operator represents a key's relationship to a set of values. Valid operators
                                                  are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: >-
                                                  values is an array of string values. If the operator is In or NotIn, the values
                                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                  array must be empty. This array is replaced during a strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: >-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                            "key", the operator is "In", and the values array contains only "value". The
                                            requirements are ANDed.
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      description: >-
                                        MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                        into consideration. The keys are used to lookup values from the incoming pod
                                        labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                        select the group of existing pods which pods will be taken into consideration for
                                        the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                        labels will be ignored. The default value is empty. The same key is forbidden to
                                        exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                        set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      description: >-
                                        MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                        into consideration. The keys are used to lookup values from the incoming pod
                                        labels, those key-value labels are merged with `labelSelector` as `key notin
                                        (value)` to select the group of existing pods which pods will be taken into
                                        consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                        incoming pod labels will be ignored. The default value is empty. The same key is
                                        forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                        cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      description: >-
                                        A label query over the set of namespaces that the term applies to. The term is
                                        applied to the union of the namespaces selected by this field and the ones listed
                                        in the namespaces field. null selector and null or empty namespaces list means
                                        "this pod's namespace". An empty selector ({}) matches all namespaces.
                                      properties:
                                        matchExpressions:
                                          description: >-
                                            matchExpressions is a list of label selector requirements. The requirements are
                                            ANDed.
                                          items:
                                            description: >-
                                              A label selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: >-
                                                  operator represents a key's relationship to a set of values. Valid operators
                                                  are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: >-
                                                  values is an array of string values. If the operator is In or NotIn, the values
                                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                  array must be empty. This array is replaced during a strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: >-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                            "key", the operator is "In", and the values array contains only "value". The
                                            requirements are ANDed.
                                          type: object
                                      type: object
                                    namespaces:
                                      description: >-
                                        namespaces specifies a static list of namespace names that the term applies to.
                                        The term is applied to the union of the namespaces listed in this field and the
                                        ones selected by namespaceSelector. null or empty namespaces list and null
                                        namespaceSelector means "this pod's namespace".
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      description: >-
                                        This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                        the pods matching the labelSelector in the specified namespaces, where
                                        co-located is defined as running on a node whose value of the label with key topologyKey
                                        matches that of any node on which any of the selected pods is running. Empty
                                        topologyKey is not allowed.
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                type: array
                            type: object
                          podAntiAffinity:
                            description: >-
                              Describes pod anti-affinity scheduling rules (e.g. avoid putting this pod in
                              the same node, zone, etc. as some other pod(s)).
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                description: >-
                                  The scheduler will prefer to schedule pods to nodes that satisfy the
                                  anti-affinity expressions specified by this field, but it may choose a node that violates
                                  one or more of the expressions. The node that is most preferred is the one with
                                  the greatest sum of weights, i.e. for each node that meets all of the scheduling
                                  requirements (resource request, requiredDuringScheduling anti-affinity expressions,
                                  etc.), compute a sum by iterating through the elements of this field and adding
                                  "weight" to the sum if the node has pods which matches the corresponding
                                  podAffinityTerm; the node(s) with the highest sum are the most preferred.
                                items:
                                  description: >-
                                    The weights of all of the matched WeightedPodAffinityTerm fields are added
                                    per-node to find the most preferred node(s)
                                  properties:
                                    podAffinityTerm:
                                      description: Required. A pod affinity term, associated with the corresponding weight.
                                      properties:
                                        labelSelector:
                                          description: >-
                                            A label query over a set of resources, in this case pods. If it's null, this
                                            PodAffinityTerm matches with no Pods.
                                          properties:
                                            matchExpressions:
                                              description: >-
                                                matchExpressions is a list of label selector requirements. The requirements are
                                                ANDed.
                                              items:
                                                description: >-
                                                  A label selector requirement is a selector that contains values, a key, and an
                                                  operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: key is the label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: >-
                                                      operator represents a key's relationship to a set of values. Valid operators
                                                      are In, NotIn, Exists and DoesNotExist.
                                                    type: string
                                                  values:
                                                    description: >-
                                                      values is an array of string values. If the operator is In or NotIn, the values
                                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                      array must be empty. This array is replaced during a strategic merge patch.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              description: >-
                                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                                "key", the operator is "In", and the values array contains only "value". The
                                                requirements are ANDed.
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          description: >-
                                            MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                            into consideration. The keys are used to lookup values from the incoming pod
                                            labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                            select the group of existing pods which pods will be taken into consideration for
                                            the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                            labels will be ignored. The default value is empty. The same key is forbidden to
                                            exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                            set when labelSelector isn't set.
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          description: >-
                                            MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                            into consideration. The keys are used to lookup values from the incoming pod
                                            labels, those key-value labels are merged with `labelSelector` as `key notin
                                            (value)` to select the group of existing pods which pods will be taken into
                                            consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                            incoming pod labels will be ignored. The default value is empty. The same key is
                                            forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                            cannot be set when labelSelector isn't set.
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          description: >-
                                            A label query over the set of namespaces that the term applies to. The term is
                                            applied to the union of the namespaces selected by this field and the ones listed
                                            in the namespaces field. null selector and null or empty namespaces list means
                                            "this pod's namespace". An empty selector ({}) matches all namespaces.
                                          properties:
                                            matchExpressions:
                                              description: >-
                                                matchExpressions is a list of label selector requirements. The requirements are
                                                ANDed.
                                              items:
                                                description: >-
                                                  A label selector requirement is a selector that contains values, a key, and an
                                                  operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: key is the label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: >-
                                                      operator represents a key's relationship to a set of values. Valid operators
                                                      are In, NotIn, Exists and DoesNotExist.
                                                    type: string
                                                  values:
                                                    description: >-
                                                      values is an array of string values. If the operator is In or NotIn, the values
                                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                      array must be empty. This array is replaced during a strategic merge patch.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              description: >-
                                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                                "key", the operator is "In", and the values array contains only "value". The
                                                requirements are ANDed.
                                              type: object
                                          type: object
                                        namespaces:
                                          description: >-
                                            namespaces specifies a static list of namespace names that the term applies to.
                                            The term is applied to the union of the namespaces listed in this field and the
                                            ones selected by namespaceSelector. null or empty namespaces list and null
                                            namespaceSelector means "this pod's namespace".
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          description: >-
                                            This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                            the pods matching the labelSelector in the specified namespaces, where
                                            co-located is defined as running on a node whose value of the label with key topologyKey
                                            matches that of any node on which any of the selected pods is running. Empty
                                            topologyKey is not allowed.
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    weight:
                                      description: >-
                                        weight associated with matching the corresponding podAffinityTerm, in the range
                                        1-100.
                                      format: int32
                                      type: integer
                                  required:
                                  - podAffinityTerm
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                description: >-
                                  If the anti-affinity requirements specified by this field are not met at
                                  scheduling time, the pod will not be scheduled onto the node. If the anti-affinity
                                  requirements specified by this field cease to be met at some point during pod
                                  execution (e.g. due to a pod label update), the system may or may not try to eventually
                                  evict the pod from its node. When there are multiple elements, the lists of nodes
                                  corresponding to each podAffinityTerm are intersected, i.e. all terms must be
                                  satisfied.
                                items:
                                  description: >-
                                    Defines a set of pods (namely those matching the labelSelector relative to the
                                    given namespace(s)) that this pod should be co-located (affinity) or not
                                    co-located (anti-affinity) with, where co-located is defined as running on a node whose
                                    value of the label with key <topologyKey> matches that of any node on which a pod
                                    of the set of pods is running
                                  properties:
                                    labelSelector:
                                      description: >-
                                        A label query over a set of resources, in this case pods. If it's null, this
                                        PodAffinityTerm matches with no Pods.
                                      properties:
                                        matchExpressions:
                                          description: >-
                                            matchExpressions is a list of label selector requirements. The requirements are
                                            ANDed.
                                          items:
                                            description: >-
                                              A label selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: >-
                                                  operator represents a key's relationship to a set of values. Valid operators
                                                  are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: >-
                                                  values is an array of string values. If the operator is In or NotIn, the values
                                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                  array must be empty. This array is replaced during a strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: >-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                            "key", the operator is "In", and the values array contains only "value". The
                                            requirements are ANDed.
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      description: >-
                                        MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                        into consideration. The keys are used to lookup values from the incoming pod
                                        labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                        select the group of existing pods which pods will be taken into consideration for
                                        the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                        labels will be ignored. The default value is empty. The same key is forbidden to
                                        exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                        set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      description: >-
                                        MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                        into consideration. The keys are used to lookup values from the incoming pod
                                        labels, those key-value labels are merged with `labelSelector` as `key notin
                                        (value)` to select the group of existing pods which pods will be taken into
                                        consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                        incoming pod labels will be ignored. The default value is empty. The same key is
                                        forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                        cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      description: >-
                                        A label query over the set of namespaces that the term applies to. The term is
                                        applied to the union of the namespaces selected by this field and the ones listed
                                        in the namespaces field. null selector and null or empty namespaces list means
                                        "this pod's namespace". An empty selector ({}) matches all namespaces.
                                      properties:
                                        matchExpressions:
                                          description: >-
                                            matchExpressions is a list of label selector requirements. The requirements are
                                            ANDed.
                                          items:
                                            description: >-
                                              A label selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                type: string
                                              operator:
                                                description: >-
                                                  operator represents a key's relationship to a set of values. Valid operators
                                                  are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: >-
                                                  values is an array of string values. If the operator is In or NotIn, the values
                                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                  array must be empty. This array is replaced during a strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: >-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                            "key", the operator is "In", and the values array contains only "value". The
                                            requirements are ANDed.
                                          type: object
                                      type: object
                                    namespaces:
                                      description: >-
                                        namespaces specifies a static list of namespace names that the term applies to.
                                        The term is applied to the union of the namespaces listed in this field and the
                                        ones selected by namespaceSelector. null or empty namespaces list and null
                                        namespaceSelector means "this pod's namespace".
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      description: >-
                                        This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                        the pods matching the labelSelector in the specified namespaces, where
                                        co-located is defined as running on a node whose value of the label with key topologyKey
                                        matches that of any node on which any of the selected pods is running. Empty
                                        topologyKey is not allowed.
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                type: array
                            type: object
                        type: object
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations to add to the pods.
                        maxProperties: 32
                        type: object
                        x-kubernetes-validations:
                        - message: >-
                            keys must not start with overdraft.dev/, or choose an AppArmor or seccomp
                            profile
                          rule: >-
                            self.all(key,
                            !key.matches('^(overdraft[.]dev|[^/]*security[.](alpha|beta)[.]kubernetes[.]io)/'))
                      imagePullSecrets:
                        description: |-
                          Secrets in this namespace with which to pull Overdraft's image, in place of those of the
                          pods' service account.
                        items:
                          properties:
                            name:
                              description: The Secret's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 8
                        type: array
                        x-kubernetes-list-type: atomic
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels to add to the pods.
                        maxProperties: 32
                        type: object
                        x-kubernetes-validations:
                        - message: keys must not start with overdraft.dev/
                          rule: self.all(key, !key.startsWith('overdraft.dev/'))
                      nodeSelector:
                        additionalProperties:
                          type: string
                        description: Labels that the pods' nodes must have.
                        maxProperties: 32
                        type: object
                      resources:
                        description: Replaces the container's default requests and limits.
                        nullable: true
                        properties:
                          limits:
                            default: {}
                            description: The most that each pod may use.
                            properties:
                              cpu:
                                description: Cores, such as 100m.
                                maxLength: 32
                                minimum: 0.0
                                nullable: true
                                pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                x-kubernetes-int-or-string: true
                              memory:
                                description: Bytes, such as 64Mi.
                                maxLength: 32
                                minimum: 0.0
                                nullable: true
                                pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            default: {}
                            description: What is set aside for each pod.
                            properties:
                              cpu:
                                description: Cores, such as 100m.
                                maxLength: 32
                                minimum: 0.0
                                nullable: true
                                pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                x-kubernetes-int-or-string: true
                              memory:
                                description: Bytes, such as 64Mi.
                                maxLength: 32
                                minimum: 0.0
                                nullable: true
                                pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                x-kubernetes-int-or-string: true
                            type: object
                        type: object
                      tolerations:
                        description: Taints that the pods tolerate.
                        items:
                          description: >-
                            The pod this Toleration is attached to tolerates any taint that matches the
                            triple <key,value,effect> using the matching operator <operator>.
                          properties:
                            effect:
                              description: >-
                                Effect indicates the taint effect to match. Empty means match all taint
                                effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                              type: string
                            key:
                              description: >-
                                Key is the taint key that the toleration applies to. Empty means match all
                                taint keys. If the key is empty, operator must be Exists; this combination means to
                                match all values and all keys.
                              type: string
                            operator:
                              description: >-
                                Operator represents a key's relationship to the value. Valid operators are
                                Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so
                                that a pod can tolerate all taints of a particular category.
                              type: string
                            tolerationSeconds:
                              description: >-
                                TolerationSeconds represents the period of time the toleration (which must be
                                of effect NoExecute, otherwise this field is ignored) tolerates the taint. By
                                default, it is not set, which means tolerate the taint forever (do not evict). Zero
                                and negative values will be treated as 0 (evict immediately) by the system.
                              format: int64
                              type: integer
                            value:
                              description: >-
                                Value is the taint value the toleration matches to. If the operator is Exists,
                                the value should be empty, otherwise just a regular string.
                              type: string
                          type: object
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                      topologySpreadConstraints:
                        description: How they are spread over nodes and zones.
                        items:
                          description: >-
                            TopologySpreadConstraint specifies how to spread matching pods among the given
                            topology.
                          properties:
                            labelSelector:
                              description: >-
                                LabelSelector is used to find matching pods. Pods that match this label
                                selector are counted to determine the number of pods in their corresponding topology
                                domain.
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                            matchLabelKeys:
                              description: |-
                                MatchLabelKeys is a set of pod label keys to select the pods over which spreading will be calculated. The keys are used to lookup values from the incoming pod labels, those key-value labels are ANDed with labelSelector to select the group of existing pods over which spreading will be calculated for the incoming pod. The same key is forbidden to exist in both MatchLabelKeys and LabelSelector. MatchLabelKeys cannot be set when LabelSelector isn't set. Keys that don't exist in the incoming pod labels will be ignored. A null or empty list means only match against labelSelector.

                                This is a beta field and requires the MatchLabelKeysInPodTopologySpread feature gate to be enabled (enabled by default).
                              items:
                                type: string
                              type: array
                            maxSkew:
                              description: "MaxSkew describes the degree to which pods may be unevenly distributed. When `whenUnsatisfiable=DoNotSchedule`, it is the maximum permitted difference between the number of matching pods in the target topology and the global minimum. The global minimum is the minimum number of matching pods in an eligible domain or zero if the number of eligible domains is less than MinDomains. For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same labelSelector spread as 2/2/1: In this case, the global minimum is 1. | zone1 | zone2 | zone3 | |  P P  |  P P  |   P   | - if MaxSkew is 1, incoming pod can only be scheduled to zone3 to become 2/2/2; scheduling it onto zone1(zone2) would make the ActualSkew(3-1) on zone1(zone2) violate MaxSkew(1). - if MaxSkew is 2, incoming pod can be scheduled onto any zone. When `whenUnsatisfiable=ScheduleAnyway`, it is used to give higher precedence to topologies that satisfy it. It's a required field. Default value is 1 and 0 is not allowed."
                              format: int32
                              type: integer
                            minDomains:
                              description: |-
                                MinDomains indicates a minimum number of eligible domains. When the number of eligible domains with matching topology keys is less than minDomains, Pod Topology Spread treats "global minimum" as 0, and then the calculation of Skew is performed. And when the number of eligible domains with matching topology keys equals or greater than minDomains, this value has no effect on scheduling. As a result, when the number of eligible domains is less than minDomains, scheduler won't schedule more than maxSkew Pods to those domains. If value is nil, the constraint behaves as if MinDomains is equal to 1. Valid values are integers greater than 0. When value is not nil, WhenUnsatisfiable must be DoNotSchedule.

                                For example, in a 3-zone cluster, MaxSkew is set to 2, MinDomains is set to 5 and pods with the same labelSelector spread as 2/2/2: | zone1 | zone2 | zone3 | |  P P  |  P P  |  P P  | The number of domains is less than 5(MinDomains), so "global minimum" is treated as 0. In this situation, new pod with the same labelSelector cannot be scheduled, because computed skew will be 3(3 - 0) if new Pod is scheduled to any of the three zones, it will violate MaxSkew.
                              format: int32
                              type: integer
                            nodeAffinityPolicy:
                              description: |-
                                NodeAffinityPolicy indicates how we will treat Pod's nodeAffinity/nodeSelector when calculating pod topology spread skew. Options are: - Honor: only nodes matching nodeAffinity/nodeSelector are included in the calculations. - Ignore: nodeAffinity/nodeSelector are ignored. All nodes are included in the calculations.

                                If this value is nil, the behavior is equivalent to the Honor policy.
                              type: string
                            nodeTaintsPolicy:
                              description: |-
                                NodeTaintsPolicy indicates how we will treat node taints when calculating pod topology spread skew. Options are: - Honor: nodes without taints, along with tainted nodes for which the incoming pod has a toleration, are included. - Ignore: node taints are ignored. All nodes are included.

                                If this value is nil, the behavior is equivalent to the Ignore policy.
                              type: string
                            topologyKey:
                              description: >-
                                TopologyKey is the key of node labels. Nodes that have a label with this key
                                and identical values are considered to be in the same topology. We consider each
                                <key, value> as a "bucket", and try to put balanced number of pods into each
                                bucket. We define a domain as a particular instance of a topology. Also, we define an
                                eligible domain as a domain whose nodes meet the requirements of
                                nodeAffinityPolicy and nodeTaintsPolicy. e.g. If TopologyKey is "kubernetes.io/hostname", each
                                Node is a domain of that topology. And, if TopologyKey is
                                "topology.kubernetes.io/zone", each zone is a domain of that topology. It's a required field.
                              type: string
                            whenUnsatisfiable:
                              description: |-
                                WhenUnsatisfiable indicates how to deal with a pod if it doesn't satisfy the spread constraint. - DoNotSchedule (default) tells the scheduler not to schedule it. - ScheduleAnyway tells the scheduler to schedule the pod in any location,
                                  but giving higher precedence to topologies that would help reduce the
                                  skew.
                                A constraint is considered "Unsatisfiable" for an incoming pod if and only if every possible node assignment for that pod would violate "MaxSkew" on some topology. For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same labelSelector spread as 3/1/1: | zone1 | zone2 | zone3 | | P P P |   P   |   P   | If WhenUnsatisfiable is set to DoNotSchedule, incoming pod can only be scheduled to zone2(zone3) to become 3/2/1(3/1/2) as ActualSkew(2-1) on zone2(zone3) satisfies MaxSkew(1). In other words, the cluster can still be imbalanced, but scheduler won't make it *more* imbalanced. It's a required field.
                              type: string
                          required:
                          - maxSkew
                          - topologyKey
                          - whenUnsatisfiable
                          type: object
                        maxItems: 8
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  replicas:
                    default: 2
                    description: >-
                      How many run. With one, connections to sleeping workloads fail while it is
                      replaced.
                    format: int32
                    maximum: 5.0
                    minimum: 1.0
                    type: integer
                type: object
            required:
            - activity
            - selector
            type: object
            x-kubernetes-validations:
            - fieldPath: .minThreshold
              message: must be at most maxThreshold
              rule: duration(self.minThreshold) <= duration(self.maxThreshold)
            - fieldPath: .minIdle
              message: must be at least 1s
              rule: duration(self.minIdle) >= duration('1s')
            - fieldPath: .wakeTimeout
              message: must be from 1s to 1h
              rule: >-
                duration(self.wakeTimeout) >= duration('1s') && duration(self.wakeTimeout) <=
                duration('1h')
          status:
            description: The threshold in force, and the state of each workload.
            nullable: true
            properties:
              blocked:
                default: 0
                description: How many of them may not.
                format: int64
                type: integer
              conditions:
                description: Ready and MetricsAvailable.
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
              dehydrated:
                default: 0
                description: How many of them sleep.
                format: int64
                type: integer
              freedMemoryMiB:
                default: 0
                description: The working set that the sleeping workloads had when they went to sleep.
                format: int64
                type: integer
              observedGeneration:
                default: 0
                description: The generation of the spec that this status follows.
                format: int64
                type: integer
              selected:
                default: 0
                description: How many workloads the selector matches.
                format: int64
                type: integer
              thresholdSeconds:
                default: 0
                description: >-
                  The threshold; where nodes differ, the lowest. It is rewritten when it moves by
                  2 %.
                format: int64
                type: integer
              workloads:
                description: Each of them.
                items:
                  properties:
                    atZero:
                      description: >-
                        It is Rehydrating, but has not been scaled up yet, so a connection does that
                        too.
                      type: boolean
                    freedMemoryMiB:
                      description: Its working set at that time.
                      format: int64
                      nullable: true
                      type: integer
                    generation:
                      description: Its generation when that size was saved.
                      format: int64
                      nullable: true
                      type: integer
                    kind:
                      description: Deployment or StatefulSet.
                      enum:
                      - Deployment
                      - StatefulSet
                      type: string
                    message:
                      description: What blocks it, and how to mend that.
                      type: string
                    name:
                      description: The workload's name.
                      type: string
                    notBefore:
                      description: After several of those, when it may sleep again.
                      format: date-time
                      nullable: true
                      type: string
                    reason:
                      description: Why it is in this state.
                      type: string
                    replicas:
                      description: >-
                        The size to wake it to. Present from just before its sleep until it is ready
                        again.
                      format: int32
                      nullable: true
                      type: integer
                    routes:
                      description: The Service ports that wake it.
                      items:
                        properties:
                          port:
                            description: The name of its port, which may be empty.
                            type: string
                          service:
                            description: The Service's name.
                            type: string
                          wakerPort:
                            description: Where the waker takes that port's connections.
                            format: int32
                            type: integer
                        required:
                        - port
                        - service
                        - wakerPort
                        type: object
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    scaleUps:
                      description: How many sleeps in a row ended because something else scaled it up.
                      format: int32
                      nullable: true
                      type: integer
                    since:
                      description: When the state or the reason last changed.
                      format: date-time
                      type: string
                    state:
                      description: Whether it is awake.
                      enum:
                      - Active
                      - Idle
                      - Dehydrated
                      - Rehydrating
                      - Blocked
                      type: string
                    uid:
                      description: Its UID, since a name can be used again.
                      type: string
                  required:
                  - kind
                  - name
                  - reason
                  - since
                  - state
                  - uid
                  type: object
                maxItems: 250
                type: array
                x-kubernetes-list-map-keys:
                - kind
                - name
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        title: DehydrationPolicy
        type: object
        x-kubernetes-validations:
        - message: "metadata.name must have no dot, and at most 57 characters: the waker is named after it"
          rule: size(self.metadata.name) <= 57 && !self.metadata.name.contains('.')
    served: true
    storage: true
    subresources:
      status: {}
