#include "core/json/verdict.h"

json_t *ll_causes_json(const ll_causes *causes)
{
    json_t *list = json_array();
    LL_EACH (cause, *causes) {
        bool bytes = cause->floor.strength != LL_STRENGTH_NONE;
        list =
            ll_json_push(list, json_pack("{ss so so? so so* so*}", "code", ll_cause_name(cause->code), "text",
                                         ll_json_text(cause->text), "fix", ll_json_text(cause->fix), "evidence",
                                         ll_json_digests(&cause->evidence), "floor_bytes",
                                         bytes ? ll_json_integer(cause->floor.resident_bytes) : NULL, "ceiling_bytes",
                                         bytes ? ll_json_integer(cause->ceiling.most_bytes) : NULL));
    }
    return list;
}

json_t *ll_warnings_json(const ll_warnings *warnings)
{
    json_t *list = json_array();
    LL_EACH (warning, *warnings)
        list = ll_json_push(list, json_pack("{ss so sb}", "code", ll_warning_name(warning->code), "text",
                                            ll_json_text(warning->text), "would_refuse", warning->would_refuse));
    return list;
}
