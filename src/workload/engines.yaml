# All that Overdraft knows of particular engines. docs/engines.md explains the fields, and the Helm
# value `engines` adds rows. A row with only a name says that the general rules are enough.

- name: actions-runner-controller
  batchLabels: [actions-ephemeral-runner, actions.github.com/scale-set-name, runner-pod]
  creatorLabel: runner-pod

- name: airflow
  batchLabels: [dag_id, airflow-worker, kubernetes_pod_operator]
  # All DAGs on one schedule have the same run_id.
  runLabels: [dag_id, run_id]

# The Helm value `trustedScalers` has its account.
- name: argo-rollouts
  namedAfter: {AnalysisRun: ReplicaSet, Experiment: ReplicaSet}

- name: argo-workflows
  controllers: ["argo:argo", "argo:*workflow-controller", "argo-workflows:*workflow-controller"]
  # Its pod deletes the artifacts of a Workflow that is over.
  neverHeld: [WorkflowArtifactGCTask]

- name: buildkite
  batchLabels: [buildkite.com/job-uuid]

- name: cert-manager
  controllers: ["cert-manager:*cert-manager", "kube-system:*cert-manager"]
  neverHeld: [Challenge]

- name: dagster
  runLabels: [dagster/run-id]

- name: drone
  batchLabels: [io.drone]

- name: gitlab-runner
  batchLabels: [job.runner.gitlab.com/pod]

- name: jenkins
  batchLabels: [jenkins/label]

- name: jobset

- name: jupyterhub

# The Helm value `trustedScalers` has its account.
- name: keda
  startsRuns: [ScaledJob]

- name: knative
  scalers: ["knative-serving:controller"]
  revisions: {Revision: serving.knative.dev/configurationUID}

- name: kubeflow-trainer

- name: kuberay
  givesNameTo: {RayJob: RayCluster}
  # A RayService ships a revision by starting a second cluster.
  replacements: {RayCluster: ray.io/serve}

- name: spark
  batchLabels: [spark-role]

- name: tekton
  controllers:
    - tekton-pipelines:tekton-pipelines-controller
    - openshift-pipelines:tekton-pipelines-controller
  # A PipelineRun fails for good if its affinity assistant, an idle pod, is refused. The assistant
  # lacks the second label, so the run begins with its first task.
  neverHeld: [PipelineRun]
  runLabels: [tekton.dev/pipelineRun, tekton.dev/pipelineRunUID]
