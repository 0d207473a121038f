/* A file's bytes, built into the program. */
#ifndef FAKRUN_EMBED_H
#define FAKRUN_EMBED_H /* Layer: sdk/base */

/* Defines the string `name`, which ends at `name##_end` with a NUL. The assembler looks for `file`
 * in the -I folders. The compiler lists no dependency on it, so name it in the Makefile. */
#define FAK_EMBED(name, file)                                                                      \
    __asm__(".pushsection .rodata\n.balign 16\n" #name ":\n.incbin \"" file "\"\n" #name           \
            "_end:\n.byte 0\n.popsection");                                                        \
    extern __attribute__((visibility("hidden"))) const char(name)[], name##_end[]

#endif
