# vLLM starts only if this image, these weights and these arguments are admitted on the GPUs that the pod got.
# Anchors keep the two containers from drifting apart. Fill in the image's digest.
# The init container reads loadline.yaml and the bundles from a ConfigMap, which holds at most 1 MiB. It does not see
# the engine's environment, so repeat each variable that affects the engine with --env.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
  annotations:
    loadline/model: Qwen/Qwen3-32B # what /models/chat holds, for a check outside the cluster
spec:
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels: {app: chat}
    spec:
      nodeSelector:
        nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
      containers:
        - name: vllm
          image: &image vllm/vllm-openai@sha256:0000000000000000000000000000000000000000000000000000000000000000
          args: &serve [/models/chat, -tp, "2", --max-model-len, "4096"]
          resources: &gpus
            limits:
              nvidia.com/gpu: 2
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: shm, mountPath: /dev/shm}
      initContainers:
        - name: loadline
          image: loadline:0.2.0
          command:
            - sh
            - -ec
            # The seal hashes the weights once; the ledger and the key stay on a volume, so later starts are instant.
            - |
              loadline seal "$1"
              loadline check --on local --runtime "$IMAGE" --evidence "$EVIDENCE" --ledger "$LOADLINE_LEDGER" -- vllm serve "$@"
            - gate
          args: *serve
          env:
            - {name: IMAGE, value: *image}
            - {name: EVIDENCE, value: /evidence}
            - {name: LOADLINE_POLICY, value: /evidence/loadline.yaml}
            - {name: LOADLINE_LEDGER, value: /state/ledger}
            - {name: XDG_CONFIG_HOME, value: /state/config}
          resources: *gpus
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: evidence, mountPath: /evidence, readOnly: true}
            - {name: state, mountPath: /state}
      volumes:
        - {name: models, persistentVolumeClaim: {claimName: models}}
        - {name: state, persistentVolumeClaim: {claimName: loadline-state}}
        - {name: evidence, configMap: {name: loadline-evidence}}
        - {name: shm, emptyDir: {medium: Memory}}
