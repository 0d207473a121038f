/* A manifest, with its profiles and variables, always gives the same pins, and they can be stored.
 */
#include "core/manifest/document.h"
#include "core/manifest/manifest.h"
#include "core/plan/deferred.h"
#include "tests/fuzz/fuzz.h"

static cJSON *pins_of(const char *bytes, size_t size)
{
    struct catalog no_plugins = {0};
    FAK_AUTO_JSON cJSON *settings = size % 2 ? fak_json("['n=3']") : NULL;
    FAK_AUTO_JSON cJSON *profiles = size % 3 ? NULL : fak_json("['p']");
    AUTO_MANIFEST struct manifest manifest;
    manifest_load(&manifest,
                  &(struct manifest_request){path_holding(bytes, size), .settings = settings,
                                             .profiles = profiles, .purpose = REPLAYING},
                  &no_plugins);
    return manifest.pins ? deferred_resolve(manifest.pins, manifest.variables.secrets) : NULL;
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    FAK_AUTO_JSON cJSON *pins = pins_of(bytes, size);
    FAK_AUTO_JSON cJSON *again = pins_of(bytes, size);
    FAK_AUTO char *stored = fak_json_compact(pins);
    FAK_AUTO_JSON cJSON *read = fak_json_from(stored);
    HOLDS(!pins || (read && fak_json_equal(pins, again)));
    return 0;
}
