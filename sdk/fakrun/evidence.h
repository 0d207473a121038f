/* Strict readers of evidence. Each holds a file to a shape, once, so that the code after it may
 * rely on every key. A file that lacks its shape ends verify there, with an error that names the
 * file and the key: `evidence/points.jsonl:3: "ms.topk" is missing`.
 *
 *     "{id: text, kind: 'cold'|'warm', ms: [number], gap: number|null, why?: text, gpus@2: count}"
 *
 *     text, number, bool, null, any    a value of that type
 *     int, count                       a whole number, and one that is not negative
 *     'word'                           exactly that text
 *     A|B                              either; at most one may be a list, and one an object
 *     [A], [A, B]                      a list of any length, and one of exactly those items
 *     {key: A}                         an object, which may have other keys too
 *     {*: A}                           an object whose members are all A
 *     key?: A                          it may be absent or null
 *     key@2: A                         it may be absent before schema 2 of this rung's evidence
 *     ?A                               a file that may be absent, and is then read as NULL */
#ifndef FAKRUN_EVIDENCE_H
#define FAKRUN_EVIDENCE_H /* Layer: sdk/rung */

#include "fakrun/json.h"

/* One of this rung's files as a document, or as an array of its lines, each of that shape. */
cJSON *fak_evidence_json(const struct fak_verify *host, const char *file, const char *shape);
cJSON *fak_evidence_records(const struct fak_verify *host, const char *file, const char *shape);
/* A document of a dependency, or of this rung if `rung` is NULL. */
cJSON *fak_evidence_from(const struct fak_verify *host, const char *rung, const char *file,
                         const char *shape);
/* Lends each line's record to `each`, for a file too long to hold. False if the file is absent. */
bool fak_evidence_each(const struct fak_verify *host, const char *rung, const char *file,
                       const char *shape, void (*each)(void *context, const cJSON *record),
                       void *context);

/* Holds a tree from `file` to a further shape: for keys that only some records have. */
void fak_evidence_require(const struct fak_verify *host, const char *file, const cJSON *json,
                          const char *shape);
/* Ends verify for a fault that no shape can state. Name the key in the text. */
__attribute__((noreturn)) void fak_evidence_fault(const struct fak_verify *host, const char *file,
                                                  const char *format, ...) FAK_PRINTF(3);

#endif
