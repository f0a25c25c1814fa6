# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: connectionfactories.overdraft.dev
spec:
  group: overdraft.dev
  names:
    categories:
    - overdraft
    kind: ConnectionFactory
    plural: connectionfactories
    singular: connectionfactory
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.protocol
      name: Protocol
      type: string
    - jsonPath: .spec.destination.host
      name: Destination
      type: string
    - jsonPath: .status.conditions[?(@.type=="Armed")].status
      name: Armed
      type: string
    - jsonPath: .status.conditions[?(@.type=="Armed")].reason
      name: Reason
      type: string
    - jsonPath: .status.length
      name: Length
      type: integer
    - jsonPath: .status.limit
      name: Limit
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
          A ConnectionFactory is a Service that producers use instead of their broker. It
          slows them while the destination backs up.
        properties:
          spec:
            description: Where producers' messages go, and when and how they are slowed.
            properties:
              amqp:
                description: Settings for the protocol Amqp.
                nullable: true
                properties:
                  virtualHost:
                    description: The virtual host that holds `thresholds.messages.queue`, / unless given.
                    maxLength: 255
                    minLength: 1
                    nullable: true
                    type: string
                type: object
              class:
                description: |-
                  Ties it to the namespace's Capacity. Stream arms it while the namespace is throttled.
                  For Http, Interactive, Realtime and Background delay or refuse each request as new work of
                  that class.
                enum:
                - Interactive
                - Realtime
                - Background
                - Stream
                - Critical
                - null
                nullable: true
                type: string
              destination:
                description: The broker or server that producers would otherwise connect to.
                properties:
                  credentialsSecretName:
                    description: |-
                      A Secret with the keys username and password, used only to read the length of
                      `thresholds.messages.queue`. Producers log in with their own.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  host:
                    description: A Service's name, another host name, or an IP address.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[A-Za-z0-9:][-A-Za-z0-9.:]*$
                    type: string
                  port:
                    description: Its port. The ConnectionFactory's Service has the same.
                    format: uint16
                    maximum: 65535.0
                    minimum: 1.0
                    type: integer
                  tls:
                    description: >-
                      Makes the gateway connect with TLS, and verify the certificate. `{}` trusts the
                      public roots.
                    nullable: true
                    properties:
                      caSecretName:
                        description: >-
                          A Secret whose key ca.crt holds the authorities to trust, in place of the
                          public roots.
                        maxLength: 253
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      clientCertSecretName:
                        description: >-
                          A Secret of the type kubernetes.io/tls, with the certificate that the gateway
                          shows.
                        maxLength: 253
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      serverName:
                        description: The name that the destination's certificate must have, if it is not `host`.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        pattern: ^[A-Za-z0-9:][-A-Za-z0-9.:]*$
                        type: string
                    type: object
                  type:
                    default: Queue
                    description: "What it is. Topic makes Redis' PUBLISH a message, and allows `oneWaySend.mode: TopicOnly`."
                    enum:
                    - Queue
                    - Topic
                    type: string
                required:
                - host
                - port
                type: object
              flowControl:
                default:
                  enabled: true
                  interval: 1m
                  maximum: 500
                  minimum: 50
                  per: Producer
                  steps: 10
                description: How producers are slowed while it is armed.
                properties:
                  enabled:
                    default: true
                    description: If false, the status shows when it would arm, and nothing is paced.
                    type: boolean
                  interval:
                    default: 1m
                    description: How long the limit takes from `maximum` to `minimum`, and back. 0s jumps.
                    maxLength: 32
                    pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                    type: string
                  maxWait:
                    description: |-
                      The longest that pacing leaves a client without an answer, 1s unless given. Keep it below the
                      clients' timeouts. A Redis reply or an AMQP confirm is released then, and an HTTP request
                      that would wait longer is refused.
                    maxLength: 32
                    nullable: true
                    pattern: ^(0|([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h)){1,4})$
                    type: string
                  maximum:
                    default: 500
                    description: >-
                      The limit on arming, in messages a second. Once it has climbed back here, there
                      is none.
                    format: uint32
                    maximum: 2147483647.0
                    minimum: 1.0
                    type: integer
                  minimum:
                    default: 50
                    description: The lowest limit, in messages a second.
                    format: uint32
                    maximum: 2147483647.0
                    minimum: 1.0
                    type: integer
                  per:
                    default: Producer
                    description: >-
                      Producer gives each producer the limit. Total shares it among those of one
                      replica.
                    enum:
                    - Producer
                    - Total
                    type: string
                  steps:
                    default: 10
                    description: "In how many steps it does so: geometric on the way down, linear on the way up."
                    format: uint32
                    maximum: 2147483647.0
                    minimum: 1.0
                    type: integer
                type: object
                x-kubernetes-validations:
                - fieldPath: .minimum
                  message: must be at most maximum
                  rule: self.minimum <= self.maximum
                - fieldPath: .maxWait
                  message: must be from 10ms to 5m
                  rule: "!has(self.maxWait) || duration(self.maxWait) >= duration('10ms') && duration(self.maxWait) <= duration('5m')"
              http:
                description: Settings for the protocol Http.
                nullable: true
                properties:
                  exemptPaths:
                    description: >-
                      Requests for these paths, and the paths below them, are never paced, delayed or
                      refused.
                    items:
                      maxLength: 1024
                      pattern: ^/
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  producerHeader:
                    description: >-
                      The header whose value names the producer. Without it, the client's address
                      does.
                    maxLength: 128
                    nullable: true
                    pattern: ^[-A-Za-z0-9_.]+$
                    type: string
                type: object
              oneWaySend:
                default:
                  mode: Disabled
                  windowSize: 1
                description: Answers HTTP requests before the destination has, for messages that may be lost.
                properties:
                  mode:
                    default: Disabled
                    description: |-
                      With Enabled, or TopicOnly and a Topic, a request with `Prefer: respond-async` is answered
                      202 at once and forwarded in order.
                    enum:
                    - Disabled
                    - Enabled
                    - TopicOnly
                    type: string
                  windowSize:
                    default: 1
                    description: |-
                      Every `windowSize`-th such request of a producer is two-way, and waits for those before it.
                      So with 1, all are two-way.
                    format: uint32
                    maximum: 2147483647.0
                    minimum: 1.0
                    type: integer
                type: object
              podTemplate:
                description: Labels, annotations, resources and placement of the gateway's pods.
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
              protocol:
                description: What producers speak. Http is HTTP/1.1 and HTTP/2; Amqp is AMQP 0-9-1.
                enum:
                - Http
                - Amqp
                - Redis
                type: string
              redis:
                description: Settings for the protocol Redis.
                nullable: true
                properties:
                  commands:
                    description: More commands that count as one message each, such as EVALSHA.
                    items:
                      maxLength: 64
                      pattern: ^[-A-Za-z0-9_.]+$
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: set
                  database:
                    description: >-
                      The number of the database that holds `thresholds.messages.queue`, 0 unless
                      given.
                    format: uint32
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
              replicas:
                default: 2
                description: How many gateway pods run.
                format: int32
                maximum: 100.0
                minimum: 1.0
                type: integer
              thresholds:
                default: {}
                description: >-
                  It arms when either measure is above `high`, and disarms when both are below
                  `low`.
                properties:
                  bytes:
                    description: How many bytes may wait.
                    nullable: true
                    properties:
                      ceiling:
                        description: >-
                          All producers together are slowed as the measure nears this. It is twice `high`
                          unless given.
                        maxLength: 32
                        minimum: 0.0
                        nullable: true
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                      high:
                        description: It arms above this.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                      low:
                        description: It may disarm below this.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that the series must have, with exactly these values.
                        maxProperties: 16
                        type: object
                        x-kubernetes-validations:
                        - message: keys must be Prometheus label names
                          rule: self.all(name, name.matches('^[a-zA-Z][a-zA-Z0-9_]*$'))
                        - message: "must not name the namespace: use the field namespace"
                          rule: "!('namespace' in self)"
                      metric:
                        description: |-
                          In place of `queue`, the name of a gauge in Prometheus, whose matching series are summed.
                          Without it, each replica of an Http gateway measures what it has in flight itself.
                        maxLength: 253
                        nullable: true
                        pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                        type: string
                      namespace:
                        description: |-
                          The namespace of the series, if it is not the ConnectionFactory's. The operator's Helm value
                          `sharedMetricsNamespaces` must list it.
                        maxLength: 63
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      queue:
                        description: |-
                          The AMQP queue, or the key of the Redis list, sorted set or stream, whose length the gateway
                          reads itself.
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                    required:
                    - high
                    - low
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .low
                      message: must be above 0, or nothing could fall below it
                      rule: quantity(string(self.low)).compareTo(quantity('1m')) >= 0
                    - fieldPath: .low
                      message: must be at most high
                      rule: quantity(string(self.low)).compareTo(quantity(string(self.high))) <= 0
                    - fieldPath: .metric
                      message: must be given with matchLabels or namespace
                      rule: has(self.metric) || !(has(self.matchLabels) || has(self.__namespace__))
                    - fieldPath: .queue
                      message: "must be absent if metric is given: choose one of the two"
                      rule: "!(has(self.queue) && has(self.metric))"
                    - fieldPath: .ceiling
                      message: must be above high
                      rule: "!has(self.ceiling) || quantity(string(self.ceiling)).compareTo(quantity(string(self.high))) > 0"
                    - fieldPath: .ceiling
                      message: "must be absent if metric is given: a metric comes too late to hold a ceiling"
                      rule: "!(has(self.ceiling) && has(self.metric))"
                  messages:
                    description: How many messages may wait.
                    nullable: true
                    properties:
                      ceiling:
                        description: >-
                          All producers together are slowed as the measure nears this. It is twice `high`
                          unless given.
                        maxLength: 32
                        minimum: 0.0
                        nullable: true
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                      high:
                        description: It arms above this.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                      low:
                        description: It may disarm below this.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that the series must have, with exactly these values.
                        maxProperties: 16
                        type: object
                        x-kubernetes-validations:
                        - message: keys must be Prometheus label names
                          rule: self.all(name, name.matches('^[a-zA-Z][a-zA-Z0-9_]*$'))
                        - message: "must not name the namespace: use the field namespace"
                          rule: "!('namespace' in self)"
                      metric:
                        description: |-
                          In place of `queue`, the name of a gauge in Prometheus, whose matching series are summed.
                          Without it, each replica of an Http gateway measures what it has in flight itself.
                        maxLength: 253
                        nullable: true
                        pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                        type: string
                      namespace:
                        description: |-
                          The namespace of the series, if it is not the ConnectionFactory's. The operator's Helm value
                          `sharedMetricsNamespaces` must list it.
                        maxLength: 63
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      queue:
                        description: |-
                          The AMQP queue, or the key of the Redis list, sorted set or stream, whose length the gateway
                          reads itself.
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                    required:
                    - high
                    - low
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .low
                      message: must be above 0, or nothing could fall below it
                      rule: quantity(string(self.low)).compareTo(quantity('1m')) >= 0
                    - fieldPath: .low
                      message: must be at most high
                      rule: quantity(string(self.low)).compareTo(quantity(string(self.high))) <= 0
                    - fieldPath: .metric
                      message: must be given with matchLabels or namespace
                      rule: has(self.metric) || !(has(self.matchLabels) || has(self.__namespace__))
                    - fieldPath: .queue
                      message: "must be absent if metric is given: choose one of the two"
                      rule: "!(has(self.queue) && has(self.metric))"
                    - fieldPath: .ceiling
                      message: must be above high
                      rule: "!has(self.ceiling) || quantity(string(self.ceiling)).compareTo(quantity(string(self.high))) > 0"
                    - fieldPath: .ceiling
                      message: "must be absent if metric is given: a metric comes too late to hold a ceiling"
                      rule: "!(has(self.ceiling) && has(self.metric))"
                type: object
              tls:
                description: Makes producers connect with TLS. `destination.tls` is independent of it.
                nullable: true
                properties:
                  secretName:
                    description: A Secret of the type kubernetes.io/tls, with the certificate that producers see.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - secretName
                type: object
            required:
            - destination
            - protocol
            type: object
            x-kubernetes-validations:
            - fieldPath: .class
              message: must be Stream or Critical unless protocol is Http
              rule: >-
                self.protocol == 'Http' || !has(self.class) || self.class in ['Stream',
                'Critical']
            - fieldPath: .oneWaySend.mode
              message: must be Disabled unless protocol is Http
              rule: self.protocol == 'Http' || self.oneWaySend.mode == 'Disabled'
            - fieldPath: .thresholds.messages.queue
              message: must be given, or else metric, unless protocol is Http
              rule: >-
                self.protocol == 'Http' || !has(self.thresholds.messages) ||
                has(self.thresholds.messages.metric) || has(self.thresholds.messages.queue)
            - fieldPath: .thresholds.messages.queue
              message: must be absent if protocol is Http
              rule: >-
                self.protocol != 'Http' || !has(self.thresholds.messages) ||
                !has(self.thresholds.messages.queue)
            - fieldPath: .thresholds.bytes.queue
              message: "must be absent: only thresholds.messages can read a queue"
              rule: "!has(self.thresholds.bytes) || !has(self.thresholds.bytes.queue)"
            - fieldPath: .thresholds.bytes.metric
              message: must be given unless protocol is Http
              rule: >-
                self.protocol == 'Http' || !has(self.thresholds.bytes) ||
                has(self.thresholds.bytes.metric)
            - fieldPath: .http
              message: must be absent unless protocol is Http
              rule: self.protocol == 'Http' || !has(self.http)
            - fieldPath: .redis
              message: must be absent unless protocol is Redis
              rule: self.protocol == 'Redis' || !has(self.redis)
            - fieldPath: .amqp
              message: must be absent unless protocol is Amqp
              rule: self.protocol == 'Amqp' || !has(self.amqp)
          status:
            description: Whether the gateway runs, and whether it slows producers.
            nullable: true
            properties:
              admitted:
                description: >-
                  The size that the gateway runs at. It is the spec's, unless the Capacity
                  refuses that.
                nullable: true
                properties:
                  replicas:
                    default: 0
                    description: How many pods.
                    format: int32
                    type: integer
                  resources:
                    description: Each pod's requests and limits, if not the default ones.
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
                type: object
              conditions:
                description: >-
                  Ready, Armed, Bounded, GatewaysReporting, MetricsAvailable, ProducersSlowed and
                  SecretsValid.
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
              length:
                description: |-
                  The value of `thresholds.messages`: the queue's length, the metric, or for Http the requests
                  in flight in all pods.
                format: int64
                nullable: true
                type: integer
              limit:
                description: |-
                  The most messages a second that one producer may send, by the step or the ceiling that is in
                  force. Absent if there is no limit.
                format: int64
                nullable: true
                type: integer
              measuredTime:
                description: |-
                  When length, limit, totalLimit and notSlowed were last written. Changes to them are written
                  every 30 s while there is a limit, and otherwise every 10 minutes.
                format: date-time
                nullable: true
                type: string
              notSlowed:
                description: |-
                  The producers that could not be slowed in the last five minutes. The condition
                  ProducersSlowed gives the setting that they need.
                items:
                  properties:
                    addresses:
                      description: The addresses of up to five of them.
                      items:
                        type: string
                      type: array
                    reason:
                      description: Why these producers are not held to the limit.
                      enum:
                      - NoConfirms
                      - NoReplies
                      - Abandoned
                      - TooManyUnanswered
                      - AlsoConsumes
                      - MaxWait
                      type: string
                  required:
                  - addresses
                  - reason
                  type: object
                type: array
              observedGeneration:
                default: 0
                description: The generation of the spec that this status follows.
                format: int64
                type: integer
              readyReplicas:
                default: 0
                description: How many gateway pods are ready.
                format: int32
                type: integer
              totalLimit:
                description: The messages a second that the ceiling allows all producers together.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: ConnectionFactory
        type: object
        x-kubernetes-validations:
        - message: "metadata.name must suit a Service, in at most 55 characters: a letter, then letters, digits and hyphens"
          rule: >-
            size(self.metadata.name) <= 55 &&
            self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
        - fieldPath: .spec.destination.host
          message: must differ from metadata.name, which is the gateway's own Service
          rule: self.spec.destination.host != self.metadata.name
    served: true
    storage: true
    subresources:
      status: {}
