/* Flags that mean the same in every command that has them. A wrong value is wrong usage, and names its flag. */
#ifndef LL_CLI_FLAGS_H
#define LL_CLI_FLAGS_H

#include "cli/common/command.h"
#include "cli/views/answer.h"

/* clang-format off */
#define LL_RUNTIME_FLAG {"runtime", "R", "the engine's release, as in vllm@0.19.0 or sglang@1.0.1, or an installation in the ledger by name or digest (default: the newest known)"}
#define LL_ASSUME_FLAG {"assume", "vllm@RELEASE", "take a recorded runtime to behave as this release"}
#define LL_TRUST_TAGS_FLAG {"trust-tags", NULL, "take an official image to be the release that its tag names"}
#define LL_DRIVER_FLAG {"driver", "VERSION", "the host's NVIDIA driver, as in 570.86, to check that it can run the release"}
#define LL_AS_FLAG {"as", "FORMAT", "estimate the weights from config.json alone: as bf16, fp8, int8, awq, gptq, nvfp4 or mxfp4, or config for the format that it states"}
#define LL_ENV_FLAG {"env", "NAME=VALUE", "an environment variable of the engine; may be repeated"}
#define LL_MOUNT_FLAG {"mount", "PATH=MODEL", "what a path in a container holds: a folder here, or a Hub id; may be repeated"}
#define LL_EVIDENCE_FLAG {"evidence", "DIR", "take the bundles in this folder as the evidence, and leave the ledger alone unless --ledger names one"}
#define LL_AT_FLAG {"at", "TIME", "check as of this moment, which matters for names, waivers and the age of evidence (default: now)"}
#define LL_VERBOSE_FLAG {"verbose", NULL, "print every finding, not only the answer"}
#define LL_REASON_FLAG {"reason", "TEXT", "why, for whoever reads the ledger later"}
#define LL_EXPIRES_FLAG {"expires", "WHEN", "when it ends: a date, a time, or a length of time from now such as 30d"}
#define LL_JUDGING_FLAGS \
    {"on", "TOPOLOGY", "the GPUs, as in h100, 2x4090, or 2x8xh200 for two hosts; a probed host's name; or local. `loadline devices` lists them"}, \
    LL_RUNTIME_FLAG, \
    LL_ASSUME_FLAG, \
    LL_TRUST_TAGS_FLAG, \
    LL_DRIVER_FLAG, \
    LL_ENV_FLAG, \
    LL_AS_FLAG, \
    {"file", "FILE", "Kubernetes YAML, a Compose file, a deployments file, a folder of them, or -; may be repeated, and the other options apply to each deployment"}, \
    LL_MOUNT_FLAG, \
    LL_EVIDENCE_FLAG, \
    LL_AT_FLAG
/* clang-format on */

/* Fails, naming each one that is absent or blank. `names` are separated by spaces. */
ll_status ll_flags_need(const ll_call *call, const char *names);
/* Fails if two of them are given. */
ll_status ll_flags_exclude(const ll_call *call, const char *names);

/* These leave *out as it is where the flag is absent. */
ll_status ll_flag_choice(size_t *out, const ll_call *call, const char *name, const char *const *choices, size_t count);
ll_status ll_flag_count(uint64_t *out, const ll_call *call, const char *name, uint64_t most);
ll_status ll_flag_capability(unsigned *out, const ll_call *call, const char *name);
ll_status ll_flag_expiry(ll_time *out, const ll_call *call, ll_time now);
/* Text that a record will hold: UTF-8, and without what looks like a secret. */
ll_status ll_flag_text(const char **out, const ll_call *call, const char *name);

/*
 * A file to write, with its folder made, so that no work is done in vain; *out is NULL for standard output, which is
 * "-" or no flag. It never takes the place of a folder, a link, a device, a ledger, a policy or a key.
 */
ll_status ll_flag_output(const char **out, const ll_call *call, const char *name);
/* The same for --out, where a file that is there already must be a bundle. */
ll_status ll_flag_bundle(const char **out, const ll_call *call);

ll_detail ll_flag_detail(const ll_call *call);
/* --ledger, --policy and --evidence. */
ll_session_options ll_flag_session_options(const ll_call *call);
/* Opens the session that those name. */
ll_status ll_flag_session(ll_session *out, const ll_call *call);
/* MODEL, --on and the other flags that describe a deployment, and the command after "--". */
ll_overrides ll_flag_overrides(const ll_call *call);
/* All that a command with LL_JUDGING_FLAGS asks. */
ll_check_request ll_flag_check_request(const ll_call *call);
/* Judges that. */
ll_status ll_flag_judge(ll_judging *out, const ll_call *call);

#endif
