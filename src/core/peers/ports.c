#include "core/peers/ports.h"

#include "base/alloc.h"

/* Each use is counted under its own address, and under this. No real address is empty. */
#define WHATEVER_ADDRESS ""

static struct tess_tally *find(const struct tess_ports *ports, const struct tess_host_port *port,
                               const char *address, struct tess_buffer *key)
{
    tess_buffer_truncate(key, 0);
    TESS_BUFFER_ADD_VALUE(key, port->number);
    tess_buffer_add_field(key, port->protocol);
    tess_buffer_add_field(key, address);
    return tess_map_get(&ports->tallies, key->data, key->length);
}

static void free_tally(void *tally)
{
    tess_tally_free(tally);
    free(tally);
}

void tess_ports_change(struct tess_ports *ports, const struct tess_host_port *port, uint32_t node, int change)
{
    const char *const addresses[] = { port->address, WHATEVER_ADDRESS };
    tess_autobuffer key = { 0 };
    for (size_t i = 0; i < TESS_COUNT(addresses); i++) {
        struct tess_tally *tally = find(ports, port, addresses[i], &key);
        if (!tally) {
            tally = TESS_NEW(struct tess_tally);
            tess_map_put(&ports->tallies, key.data, key.length, tally);
        }
        tess_tally_change(tally, node, change, 0);
        if (tally->count == 0)
            free_tally(tess_map_remove(&ports->tallies, key.data, key.length));
    }
}

struct tess_port_clashes tess_ports_clashes(const struct tess_ports *ports, const struct tess_host_port *port)
{
    tess_autobuffer key = { 0 };
    struct tess_port_clashes clashes = { 0 };
    clashes.tallies[0] = find(ports, port, port->address ? port->address : WHATEVER_ADDRESS, &key);
    if (port->address)
        clashes.tallies[1] = find(ports, port, NULL, &key);
    return clashes;
}

void tess_ports_free(struct tess_ports *ports)
{
    tess_map_clear(&ports->tallies, free_tally);
}
