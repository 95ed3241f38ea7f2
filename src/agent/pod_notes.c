#include "agent/pod_notes.h"

#include "agent/claims.h"
#include "agent/notes.h"
#include "base/alloc.h"
#include "base/log.h"

#define FOLDER "pods"

void tess_pod_note_recall(struct tess_resident *resident)
{
    tess_autofree char *name = tess_format(FOLDER "/%s", resident->uid);
    tess_autojson *note = NULL;
    tess_autogrant grant = { 0 };
    struct tess_error ignored; /* most pods have none */
    if (!tess_is_file_name(resident->uid) || tess_note_read(resident->agent, name, &note, &ignored) < 0 ||
        tess_grant_parse(tess_json_text(yyjson_doc_get_root(note), "grant"), &grant, &ignored) < 0)
        return;
    resident->borrows_after = yyjson_get_sint(tess_json_at(yyjson_doc_get_root(note), "borrowsAfter"));
    tess_claims_restore(resident, &grant);
    if (yyjson_is_true(tess_json_at(yyjson_doc_get_root(note), "confirmed")))
        tess_claims_confirm(resident);
}

static void write_note(struct tess_resident *resident)
{
    tess_autojson_mut *note = tess_json_new_object();
    yyjson_mut_val *root = yyjson_mut_doc_get_root(note);
    tess_autofree char *grant = tess_grant_format(&resident->grant);
    yyjson_mut_obj_add_str(note, root, "grant", grant);
    yyjson_mut_obj_add_bool(note, root, "confirmed", resident->is_confirmed);
    yyjson_mut_obj_add_int(note, root, "borrowsAfter", resident->borrows_after);
    tess_autofree char *name = tess_format(FOLDER "/%s", resident->uid);
    struct tess_error err;
    if (tess_note_write(resident->agent, name, note, &err) < 0)
        tess_log(TESS_WARN, "cannot keep a pod's grant for the next agent", "error", err.text);
}

void tess_pod_notes_reconcile(struct tess_agent *agent)
{
    TESS_EACH_RESIDENT (resident, agent) {
        if (resident->note_is_stale && resident->hold && tess_is_file_name(resident->uid))
            write_note(resident);
        resident->note_is_stale = false;
    }
    if (agent->pod_notes_are_swept || !agent->knows_workloads || !tess_watcher_is_current(agent->pod_watcher))
        return;
    tess_notes_sweep(agent, FOLDER, &agent->residents);
    agent->pod_notes_are_swept = true;
}
