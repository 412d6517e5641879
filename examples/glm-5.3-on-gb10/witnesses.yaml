# The readout of deployments.yaml, held to the byte. Each control is a change under which its witness must fail, and
# `then` is what must be said instead.
facts: facts.yaml

defaults:
  model: RadixArk/GLM-5.3-NVFP4@6e389189d564d9d3e4ea7fa284fe91f136d8ae2a
  runtime: gb10-vllm
  on: 8x1xgb10
  options:
    gpu-memory-utilization: 0.84

witnesses:
  - name: tp 4 is over the screen, and is not refused
    on: 4x1xgb10
    expect:
      standing: calibration-required
      causes: []
      warnings: []
      answers: &owed
        placement: unknown
        expert-kernel-path: unknown
        engine-serves: unknown
      figures:
        screen.artifact_bytes_per_rank: 116_205_760_524
        screen.payload_bytes_per_rank: 101_921_702_400
        screen.budget_bytes: 109_135_118_991
        screen.pre_runtime_residual_bytes: null
        screen.advisory: artifact-over
        screen.strength: reported
        kv: null
    controls:
      - name: one byte more, since shares round up
        add_bytes: {artifact: 1}
        then: {figures: {screen.artifact_bytes_per_rank: 116_205_760_525}}
      - name: one byte less of memory, since budgets round down
        add_bytes: {capacity: -1}
        then: {figures: {screen.budget_bytes: 109_135_118_990}}
      - name: the payload exactly at budget
        set_bytes: {payload: 436_540_475_964}
        then: {standing: calibration-required, figures: {screen.advisory: artifact-over}}
      - name: the payload one byte over
        set_bytes: {payload: 436_540_475_965}
        then: {standing: calibration-required, causes: [], figures: {screen.advisory: payload-over}}
      - name: without the reading of the pool
        drop: {kind: transcription, subject: gb10}
        then: {standing: calibration-required}

  - name: tp 8 is within the screen, and is not admitted
    expect:
      standing: calibration-required
      causes: []
      warnings: []
      answers: *owed
      figures:
        screen.artifact_bytes_per_rank: 58_102_880_262
        screen.payload_bytes_per_rank: 50_960_851_200
        screen.budget_bytes: 109_135_118_991
        screen.pre_runtime_residual_bytes: 51_032_238_729
        screen.advisory: within
        kv: null
    controls:
      - name: the artifact exactly at budget
        set_bytes: {artifact: 873_080_951_928}
        then: {figures: {screen.advisory: within, screen.pre_runtime_residual_bytes: 0}}
      - name: the artifact one byte over
        set_bytes: {artifact: 873_080_951_929}
        then: {standing: calibration-required, causes: [], figures: {screen.advisory: artifact-over}}
      - name: zero ranks
        options: {tensor-parallel-size: 0}
        then: {standing: refused-structurally, causes: [topology-has-no-ranks], figures: {screen: null}}
      - name: another revision
        revision: another
        then: {standing: modeling-required, unmodeled: [checkpoint]}
      - name: no record of the checkpoint
        drop: {kind: transcription, subject: RadixArk/*}
        then: {standing: modeling-required, unmodeled: [checkpoint]}
      - name: no record of what the runtime's name means
        drop: name-binding
        then: {standing: modeling-required, unmodeled: [runtime]}

  - name: what is known of this image does not settle the expert path
    expect:
      answers:
        architecture-registered: {answer: yes, strength: reported}
        module-file-present: yes
        dense-helper: unknown
        expert-kernel-path: unknown
      figures:
        subject.runtime.source.standing: claimed
    controls:
      - name: a rebuilt image
        digest: another
        then: &nothing-inherited
          standing: calibration-required
          answers: {architecture-registered: unknown}
      - name: the config id as a pull digest
        digest: other-kind
        then: *nothing-inherited
      - name: the dense helper says yes
        readings: {dense-helper: yes}
        then: &still-owed
          standing: calibration-required
          answers: {expert-kernel-path: unknown}
      - name: the dense helper says no
        readings: {dense-helper: no}
        then: *still-owed
      - name: the module file is absent
        readings: {module-file-present: no}
        then: *still-owed

  - name: host memory is no distinct tier on a GB10
    expect:
      figures:
        subject.device.capability: "12.1"
        offload.distinct_host_tier: false
        offload.other_tiers: unqualified
        offload.expert_visits_per_token: 600
        offload.all_miss_bytes_per_token: 12_740_212_800
    controls:
      - name: another compute capability
        capability: 12.0
        then: *still-owed
      - name: a card with memory of its own
        on: 8xh200
        then: {figures: {offload.distinct_host_tier: true}}
