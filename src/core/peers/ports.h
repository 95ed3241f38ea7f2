/* ports.h: the nodes on which each host port is in use. A zeroed value is empty and ready. */
#pragma once

#include "base/map.h"
#include "core/peers/tally.h"
#include "core/peers/terms.h"

struct tess_ports {
    struct tess_map tallies;
};

void tess_ports_change(struct tess_ports *ports, const struct tess_host_port *port, uint32_t node,
                       int change);

/* The uses that a new one would clash with. Either may be NULL. Valid until the next change. */
struct tess_port_clashes {
    const struct tess_tally *tallies[2];
};
struct tess_port_clashes tess_ports_clashes(const struct tess_ports *ports,
                                            const struct tess_host_port *port);
void tess_ports_free(struct tess_ports *ports);
