/* pod_notes.h: each GPU pod's latest grant, kept on the node. Without the API server a new agent would know
 * only the one that the pod's sandbox was made with. */
#pragma once

#include "agent/state.h"

void tess_pod_note_recall(struct tess_resident *resident);
void tess_pod_notes_reconcile(struct tess_agent *agent);
