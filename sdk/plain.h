/* Runs of text that need no thought inside a JSON string, found sixteen bytes at a time. */
#ifndef SDK_PLAIN_H
#define SDK_PLAIN_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* What a backslash and this letter stand for; 0 if they are no escape of two bytes. */
static inline char fak_unescaped(char letter)
{
    static const char meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    return meanings[(unsigned char)letter];
}

typedef signed char fak_lanes __attribute__((vector_size(16)));

static inline fak_lanes fak_lanes_at(const char *at)
{
    fak_lanes lanes;
    memcpy(&lanes, at, sizeof lanes);
    return lanes;
}

/* The place of the first lane that is set, or 16. */
static inline int fak_first_lane(fak_lanes marks)
{
    uint64_t halves[2];
    memcpy(halves, &marks, sizeof halves);
    if (!(halves[0] | halves[1]))
        return (int)sizeof marks;
    return halves[0] ? __builtin_ctzll(le64toh(halves[0])) / 8
                     : 8 + __builtin_ctzll(le64toh(halves[1])) / 8;
}

/* From a character's start inside a string, passes over plain text and the escapes \n and \". It
 * stops at the closing quote or any other escape, and if `wary` at a control character or a byte
 * past ASCII. Near `end` it may stop at any character's start. */
static inline const char *fak_plain_end(const char *at, const char *end, bool wary)
{
    if (at < end && *at == '"') /* a backslash before it has been dealt with */
        return at;
    const char *start = at;
    for (; end - at > (long)sizeof(fak_lanes); at += sizeof(fak_lanes)) {
        fak_lanes here = fak_lanes_at(at), next = fak_lanes_at(at + 1);
        fak_lanes marks = ((here == '"') & (fak_lanes_at(at - 1) != '\\')) |
                          ((here == '\\') & (next != 'n') & (next != '"'));
        int lane = fak_first_lane(wary ? marks | (here < ' ') : marks);
        if (lane < (int)sizeof(fak_lanes))
            return at + lane;
    }
    at += at > start && at[-1] == '\\';
    while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

#endif
