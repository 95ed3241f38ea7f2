#include "agent/folders.h"

#include <errno.h>

#include "agent/install.h"
#include "agent/notes.h"
#include "base/alloc.h"
#include "base/file.h"

static char *path_of(const struct tess_agent *agent, const char *id, const char *tail)
{
    return tess_format("%s/containers/%s%s", agent->options->run_folder, id, tail);
}

char *tess_limit_file_path(const struct tess_workload *workload)
{
    return path_of(workload->agent, workload->id, "/shown/limit");
}

char *tess_ledger_path(const struct tess_workload *workload)
{
    return path_of(workload->agent, workload->id, "/shown/ledger");
}

int tess_folder_make(const struct tess_workload *workload, struct tess_edits *edits, struct tess_error *err)
{
    const struct tess_agent *agent = workload->agent;
    if (!tess_is_file_name(workload->id))
        return tess_fail(err, -EINVAL, "the container's id cannot name a folder");
    tess_autofree char *folder = path_of(agent, workload->id, "");
    tess_autofree char *shown = path_of(agent, workload->id, "/shown");
    tess_autofree char *mount_point = path_of(agent, workload->id, "/shown/" TESS_LIBRARY_NAME);
    tess_autofree char *ledger = tess_ledger_path(workload);
    if (tess_folder_create(folder, 0700, err) < 0 || tess_folder_create(shown, 0755, err) < 0 ||
        tess_file_replace(mount_point, "", 0, 0444, err) < 0 ||
        tess_ledger_file_create(ledger, (uint32_t)workload->granted_count, 0666, err) < 0)
        return tess_error_code(err);
    tess_autofree char *library = tess_format("%s/" TESS_LIBRARY_NAME, agent->installed);
    tess_autofree char *preload = tess_format("%s/" TESS_PRELOAD_NAME, agent->installed);
    tess_edits_bind(edits, shown, TESS_LIMIT_FOLDER, false);
    tess_edits_bind(edits, ledger, TESS_LEDGER_PATH, true);
    tess_edits_bind(edits, library, TESS_PRELOADED_PATH, false);
    tess_edits_bind(edits, preload, "/etc/" TESS_PRELOAD_NAME, false);
    return 0;
}

void tess_folder_remove(const struct tess_agent *agent, const char *id)
{
    tess_autofree char *folder = path_of(agent, id, "");
    if (tess_is_file_name(id))
        tess_tree_remove(folder);
}

void tess_folders_sweep(const struct tess_agent *agent)
{
    tess_notes_sweep(agent, "containers", &agent->workloads);
}

int tess_record_write(struct tess_workload *workload, struct tess_error *err)
{
    tess_autojson_mut *doc = tess_json_new_object();
    yyjson_mut_val *root = yyjson_mut_doc_get_root(doc);
    yyjson_mut_obj_add_bool(doc, root, "wantsDriver", workload->wants_driver);
    yyjson_mut_obj_add_str(doc, root, "cgroup", workload->cgroup ? workload->cgroup : "");
    yyjson_mut_obj_add_bool(doc, root, "joinsMps", workload->joins_mps);
    yyjson_mut_obj_add_int(doc, root, "computePercent", workload->mps_use.compute_percent);
    yyjson_mut_val *ceilings = yyjson_mut_obj_add_obj(doc, root, "ceilings");
    for (size_t i = 0; i < workload->granted_count; i++)
        yyjson_mut_obj_add_int(doc, ceilings, workload->stakes[i].uuid, workload->stakes[i].guest.ceiling);
    tess_autofree char *name = tess_format("containers/%s/record", workload->id);
    int status = tess_note_write(workload->agent, name, doc, err);
    workload->record_is_stale = status < 0;
    return status;
}

int tess_record_read(struct tess_workload *workload, struct tess_error *err)
{
    tess_autofree char *name = tess_format("containers/%s/record", workload->id);
    tess_autojson *doc = NULL;
    if (tess_note_read(workload->agent, name, &doc, err) < 0)
        return tess_error_code(err);
    yyjson_val *root = yyjson_doc_get_root(doc);
    const char *cgroup = tess_json_text(root, "cgroup");
    tess_replace(&workload->cgroup, *cgroup ? cgroup : NULL);
    workload->wants_driver = yyjson_is_true(tess_json_at(root, "wantsDriver"));
    workload->joins_mps = yyjson_is_true(tess_json_at(root, "joinsMps"));
    workload->mps_use.compute_percent = yyjson_get_int(tess_json_at(root, "computePercent"));
    for (size_t i = 0; i < workload->granted_count; i++)
        workload->stakes[i].guest.ceiling =
            yyjson_get_sint(tess_json_at(root, "ceilings", workload->stakes[i].uuid));
    return 0;
}
