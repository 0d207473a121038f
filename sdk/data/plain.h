/* Runs of text that need no thought inside a JSON string, found sixteen bytes at a time. */
#ifndef SDK_DATA_PLAIN_H
#define SDK_DATA_PLAIN_H

#include <stdbool.h>

#include "fakrun/lanes.h"

/* What a backslash and this letter stand for; 0 if they are no escape of two bytes. */
static inline char fak_unescaped(char letter)
{
    static const char meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    return meanings[(unsigned char)letter];
}

enum {
    FAK_BLOCK_BYTES = 64
};

/* The places in a block that hold this byte. */
static inline uint64_t fak_block_bits(const char *at, char wanted)
{
    return fak_lane_bits(fak_lanes_at(at) == wanted) |
           fak_lane_bits(fak_lanes_at(at + 16) == wanted) << 16 |
           fak_lane_bits(fak_lanes_at(at + 32) == wanted) << 32 |
           fak_lane_bits(fak_lanes_at(at + 48) == wanted) << 48;
}

static inline fak_lanes fak_stops_at(const char *at)
{
    fak_lanes here = fak_lanes_at(at), next = fak_lanes_at(at + 1);
    fak_lanes stops = ((here == '"') & ~(fak_lanes_at(at - 1) == '\\')) |
                      ((here == '\\') & ~((next == 'n') | (next == '"')));
    return stops | (here < ' ');
}

/* From a character's start inside a string, passes over plain text and the escapes \n and \". It
 * stops at the closing quote or any other escape, and at a control character or a byte
 * past ASCII. Near `end` it may stop at any character's start. */
__attribute__((always_inline)) static inline const char *fak_plain_end(const char *at,
                                                                       const char *end)
{
    if (at < end && *at == '"') /* a backslash before it has been dealt with */
        return at;
    const char *start = at;
    while (end - at > (long)sizeof(fak_lanes)) {
        uint64_t stops = fak_lane_bits(fak_stops_at(at));
        if (stops)
            return at + __builtin_ctzll(stops);
        at += sizeof(fak_lanes);
    }
    at += at > start && at[-1] == '\\';
    while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

#endif
