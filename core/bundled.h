/* What comes with fakrun. It is found from the running program, so that a prefix can move. */
#ifndef CORE_BUNDLED_H
#define CORE_BUNDLED_H

char *bundled_plugins(void); /* their folder */
/* The bundled manifest that "NAME" or "NAME.toml" stands for; NULL if none, or if that is a file.
 */
char *bundled_manifest(const char *name);

#endif
