/* The commands of `loadline`, each defined in a file of its own. */
#ifndef LL_CLI_COMMANDS_COMMANDS_H
#define LL_CLI_COMMANDS_COMMANDS_H

#include "cli/common/command.h"

extern const ll_command ll_check_command;
extern const ll_command ll_fix_command;
extern const ll_command ll_explain_command;
extern const ll_command ll_why_command;
extern const ll_command ll_report_command;
extern const ll_command ll_plan_command;
extern const ll_command ll_census_command;
extern const ll_command ll_devices_command;
extern const ll_command ll_import_command;
extern const ll_command ll_add_facts_command;
extern const ll_command ll_add_runtime_command;
extern const ll_command ll_add_smi_command;
extern const ll_command ll_add_log_command;
extern const ll_command ll_declare_command;
extern const ll_command ll_list_command;
extern const ll_command ll_show_command;
extern const ll_command ll_seal_command;
extern const ll_command ll_gate_command;
extern const ll_command ll_witness_command;
extern const ll_command ll_retract_command;
extern const ll_command ll_waive_command;
extern const ll_command ll_export_command;
extern const ll_command ll_sync_command;
extern const ll_command ll_verify_command;
extern const ll_command ll_rebuild_command;
extern const ll_command ll_replay_command;
extern const ll_command ll_key_new_command;
extern const ll_command ll_key_show_command;
extern const ll_command ll_resources_command;
extern const ll_command ll_pin_command;
extern const ll_command ll_diff_command;
extern const ll_command ll_completion_command;

#endif
