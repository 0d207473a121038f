#include "fakrun/simulated.h"

bool fak_says_simulated(const cJSON *object)
{
    return fak_json_true(object, "simulated") ||
           fak_equal(fak_json_text(object, "system_fingerprint"), FAK_SIMULATED_MARK) ||
           fak_equal(fak_json_text(object, "owned_by"), FAK_SIMULATED_MARK) ||
           fak_starts_with(fak_json_text(object, "id"), "chatcmpl-" FAK_SIMULATED_MARK);
}
