# Measures one node's GPUs. The pod's log is the signed bundle.
#   loadline key new --role probe --out probe.key     (add the line that it prints to loadline.yaml)
#   kubectl create secret generic loadline-keys --from-file=probe=probe.key
#   kubectl apply -f probe-node.yaml && kubectl wait --for=condition=complete job/loadline-probe
#   kubectl logs job/loadline-probe > evidence/gpu-node-1.intoto.jsonl
apiVersion: batch/v1
kind: Job
metadata:
  name: loadline-probe
  annotations:
    loadline/skip: "true" # it takes GPUs and serves no model
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 300
  template:
    spec:
      restartPolicy: Never
      nodeSelector:
        kubernetes.io/hostname: gpu-node-1
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: probe
          image: loadline:0.2.0
          command: [sh, -ec]
          args:
            # A log mixes both streams, so the report goes to the pod's termination message.
            - |
              loadline-probe device --name "$NODE" --out - 2> "$REPORT"
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: LOADLINE_PROBE_KEY
              valueFrom: {secretKeyRef: {name: loadline-keys, key: probe}}
            - {name: REPORT, value: /dev/termination-log}
          resources:
            limits:
              nvidia.com/gpu: 2 # all of the node's: only these are seen
