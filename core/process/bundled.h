/* What comes with fakrun. It is found from the running program, so that a prefix can move. */
#ifndef CORE_PROCESS_BUNDLED_H
#define CORE_PROCESS_BUNDLED_H

#include "fakrun/json.h"

char *bundled_plugins(void); /* their folder */
/* The bundled manifest that "NAME" or "NAME.toml" stands for, or NULL. */
char *bundled_manifest(const char *name);
cJSON *bundled_manifests(void); /* their names */
/* Lines of a Makefile that set SDK_FLAGS and SDK_LIBS for this fakrun's SDK. */
char *bundled_sdk_settings(void);

#endif
