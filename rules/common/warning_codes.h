/* Every warning's code. The names are stable, and cli/data/glossary.txt describes each. */
#ifndef LL_RULES_COMMON_WARNING_CODES_H
#define LL_RULES_COMMON_WARNING_CODES_H

#define LL_WARNING_CODES(CODE)                                             \
    CODE(LL_WARN_ARCHITECTURE_UNREGISTERED, "architecture-unregistered")   \
    CODE(LL_WARN_ATTENTION_KERNEL_ABSENT, "attention-kernel-absent")       \
    CODE(LL_WARN_BATCH_TOO_SMALL, "batch-too-small")                       \
    CODE(LL_WARN_CACHE_DTYPE_NEEDED, "cache-dtype-needed")                 \
    CODE(LL_WARN_CACHE_NOT_MODELLED, "cache-not-modelled")                 \
    CODE(LL_WARN_CONFIG_CONTRADICTS_WEIGHTS, "config-contradicts-weights") \
    CODE(LL_WARN_CONFIG_TYPE_UNKNOWN, "config-type-unknown")               \
    CODE(LL_WARN_CONTEXT_CAPPED, "context-capped")                         \
    CODE(LL_WARN_CONTRACT_LAPSED, "contract-lapsed")                       \
    CODE(LL_WARN_CONTRADICTED, "contradicted")                             \
    CODE(LL_WARN_DEVICE_AMBIGUOUS, "device-ambiguous")                     \
    CODE(LL_WARN_DEVICE_IN_USE, "device-in-use")                           \
    CODE(LL_WARN_DEVICE_KERNELS_ABSENT, "device-kernels-absent")           \
    CODE(LL_WARN_DEVICE_OVERRIDDEN, "device-overridden")                   \
    CODE(LL_WARN_DEVICES_UNUSED, "devices-unused")                         \
    CODE(LL_WARN_DRAFT_NOT_PLACED, "draft-not-placed")                     \
    CODE(LL_WARN_DRIVER_TOO_OLD, "driver-too-old")                         \
    CODE(LL_WARN_EMPTY_STAGE, "empty-stage")                               \
    CODE(LL_WARN_ENGINE_ABSENT, "engine-absent")                           \
    CODE(LL_WARN_ENGINE_CANNOT_READ, "engine-cannot-read")                 \
    CODE(LL_WARN_ENGINE_DIFFERS, "engine-differs")                         \
    CODE(LL_WARN_ESTIMATE_UNCERTAIN, "estimate-uncertain")                 \
    CODE(LL_WARN_ESTIMATED, "estimated")                                   \
    CODE(LL_WARN_EXCEEDS_DEVICES, "exceeds-devices")                       \
    CODE(LL_WARN_EXPERT_BYTES_DIFFER, "expert-bytes-differ")               \
    CODE(LL_WARN_FILES_CHANGED, "files-changed")                           \
    CODE(LL_WARN_FILES_UNVERIFIED, "files-unverified")                     \
    CODE(LL_WARN_FLAG_ABSENT, "flag-absent")                               \
    CODE(LL_WARN_FLAG_VALUE_INVALID, "flag-value-invalid")                 \
    CODE(LL_WARN_FLAGS_LOST, "flags-lost")                                 \
    CODE(LL_WARN_FRAGMENT, "fragment")                                     \
    CODE(LL_WARN_GPU_DIVIDED, "gpu-divided")                               \
    CODE(LL_WARN_GPUS_NOT_REQUESTED, "gpus-not-requested")                 \
    CODE(LL_WARN_GPUS_SHARED, "gpus-shared")                               \
    CODE(LL_WARN_GPUS_UNCOUNTED, "gpus-uncounted")                         \
    CODE(LL_WARN_HUB_NOT_CONSULTED, "hub-not-consulted")                   \
    CODE(LL_WARN_IMAGE_NOT_NAMED, "image-not-named")                       \
    CODE(LL_WARN_IMAGE_OVERRIDDEN, "image-overridden")                     \
    CODE(LL_WARN_LAUNCH_FAILED, "launch-failed")                           \
    CODE(LL_WARN_LAWS_ADVISORY, "laws-advisory")                           \
    CODE(LL_WARN_LAYERS_ABSENT, "layers-absent")                           \
    CODE(LL_WARN_MANIFEST_REJECTED, "manifest-rejected")                   \
    CODE(LL_WARN_MEASUREMENTS_DISAGREE, "measurements-disagree")           \
    CODE(LL_WARN_MEMORY_LIMIT_TOO_LOW, "memory-limit-too-low")             \
    CODE(LL_WARN_NAME_CHANGES_LATER, "name-changes-later")                 \
    CODE(LL_WARN_NO_CONFIG, "no-config")                                   \
    CODE(LL_WARN_NO_DISTINCT_HOST_TIER, "no-distinct-host-tier")           \
    CODE(LL_WARN_NOT_A_MODEL, "not-a-model")                               \
    CODE(LL_WARN_OPTION_NOT_MODELLED, "option-not-modelled")               \
    CODE(LL_WARN_OPTION_UNSUPPORTED, "option-unsupported")                 \
    CODE(LL_WARN_PLACEMENT_OWED, "placement-owed")                         \
    CODE(LL_WARN_QUANTIZATION_CONFIG_ABSENT, "quantization-config-absent") \
    CODE(LL_WARN_RETRACTED_RECORDS, "retracted-records")                   \
    CODE(LL_WARN_RETRACTION_IGNORED, "retraction-ignored")                 \
    CODE(LL_WARN_SCRIPT_UNREAD, "script-unread")                           \
    CODE(LL_WARN_SEALS_DISAGREE, "seals-disagree")                         \
    CODE(LL_WARN_SECRET_UNREAD, "secret-unread")                           \
    CODE(LL_WARN_SERVICE_SETS_PORT, "service-sets-port")                   \
    CODE(LL_WARN_SUBJECT_ALTERED, "subject-altered")                       \
    CODE(LL_WARN_TOO_FEW_STATE_BLOCKS, "too-few-state-blocks")             \
    CODE(LL_WARN_UNLIKELY_TO_FIT, "unlikely-to-fit")                       \
    CODE(LL_WARN_UNLISTED_KEY, "unlisted-key")                             \
    CODE(LL_WARN_UNPLACED_TENSORS, "unplaced-tensors")                     \
    CODE(LL_WARN_UNREAD_RECORDS, "unread-records")                         \
    CODE(LL_WARN_UNTRUSTED_RECORDS, "untrusted-records")                   \
    CODE(LL_WARN_VOLUME_EMPTY, "volume-empty")                             \
    CODE(LL_WARN_WEIGHTS_ABSENT, "weights-absent")

#endif
