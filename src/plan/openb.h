/* openb.h: node and pod tables in the CSV format of Alibaba's openb traces. docs/plan.md lists the columns.
 *
 *     tess_autoscenario trace = { 0 };
 *     if (tess_openb_read(nodes_path, TESS_WANT_NODES, &trace, err) < 0 ||
 *         tess_openb_read(pods_path, TESS_WANT_PODS, &trace, err) < 0)
 *         return tess_error_code(err);
 *
 * That fills trace.nodes[i].{name, spec} and trace.pods[i].{name, request, created, deleted}. */
#pragma once

#include "plan/scenario.h"

#define TESS_OPENB_NODE_HEADER "sn,cpu_milli,memory_mib,gpu,model"
#define TESS_OPENB_POD_HEADER "name,cpu_milli,memory_mib,num_gpu,gpu_milli"

/* Both append to the scenario. A table of a kind that is not wanted is an error. */
int tess_openb_read(const char *path, enum tess_wanted wanted, struct tess_scenario *scenario,
                    struct tess_error *err);
/* For text that has been through tess_text_decode(). */
int tess_openb_parse(const char *name, const char *text, enum tess_wanted wanted,
                     struct tess_scenario *scenario, struct tess_error *err);

/* Which kind of table such text is, or 0 if no row near the top names any two of the columns. */
enum tess_wanted tess_openb_recognise(const char *text, enum tess_wanted wanted);
