# A price for each kind of accelerator. A device is charged by the first meter that matches it.
# These meters read pods, nodes and ResourceClaims from the API server, and not from Prometheus.
apiVersion: overdraft.dev/v1alpha1
kind: Capacity
metadata:
  name: training
spec:
  sku: F512
  namespaces: ["training-*"]
  meters:
    - name: h100
      preset: GpuRequests
      nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
      cuPerUnit: 40
    - {name: other-gpus, preset: GpuRequests, cuPerUnit: 16}
    - {name: tpu, resource: google.com/tpu, cuPerUnit: 12}
    - {name: fpga, deviceClass: fpga.example.com, cuPerUnit: 4}
    - {name: cpu, preset: CpuRequests}
