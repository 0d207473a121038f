#include "sdk/protocols/protocol.h"

/* The first is the default. */
const struct fak_protocol *const fak_protocols[] = {&fak_chat_protocol, NULL};

const struct fak_protocol *fak_protocol_of(const struct fak_arm *arm)
{
    return fak_protocols[0];
}

struct fak_wire fak_query_encode(const struct fak_query *query, const struct fak_arm *arm)
{
    struct fak_wire wire = {.protocol = fak_protocol_of(arm)};
    wire.protocol->encode(query, arm->model, &wire);
    return wire;
}

void fak_wire_put(struct fak_wire *wire, const char *const *strings)
{
    for (; *strings; strings++)
        *FAK_PUSH(wire->pieces, wire->count) = (struct fak_piece){*strings, strlen(*strings)};
}

void fak_wire_join(struct fak_wire *wire)
{
    struct fak_text whole = {0};
    for (size_t i = 0; i < wire->count; i++)
        fak_text_add(&whole, wire->pieces[i].bytes, wire->pieces[i].size);
    free(wire->own_text);
    wire->own_text = fak_text_take(&whole);
    wire->count = 0;
    fak_wire_put(wire, FAK_LIST(wire->own_text));
}

void fak_wire_free(struct fak_wire *wire)
{
    free(wire->pieces);
    free(wire->own_text);
}
