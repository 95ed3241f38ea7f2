#include "agent/adoption.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "kube/names.h"

enum {
    LARGEST_LIST = 16 << 20
};

static char *list_path(const struct tess_agent *agent, bool enforce_only)
{
    return tess_format("%s/adopted%s", agent->options->state_folder, enforce_only ? "-enforce-only" : "");
}

int tess_adoption_recall(struct tess_agent *agent, struct tess_error *err)
{
    bool enforce_only = agent->options->enforce_only;
    tess_autofree char *other = list_path(agent, !enforce_only);
    if (!enforce_only)
        unlink(other);
    else if (access(other, F_OK) == 0)
        return tess_fail(
            err, -EINVAL,
            "--enforce-only needs the stock device plugin, and this node has been taken over from it: "
            "run without the option, label the node " TESS_HAND_BACK_LABEL
            "=true, and wait until it is handed back");
    tess_autofree char *path = list_path(agent, enforce_only);
    tess_autobuffer text = { 0 };
    int status = tess_file_read(path, LARGEST_LIST, &text, err);
    if (status < 0)
        return status == -ENOENT ? 0 : status;
    agent->has_adopted = true;
    agent->owns_node = !enforce_only;
    char *rest = text.data;
    for (const char *id; (id = strsep(&rest, "\n"));)
        if (*id)
            tess_map_put(&agent->adopted, TESS_KEY(id), agent);
    return 0;
}

int tess_adoption_record(struct tess_agent *agent, struct tess_error *err)
{
    tess_autobuffer ids = { 0 };
    TESS_EACH_WORKLOAD (workload, agent)
        if (workload->kind == TESS_UNSTAMPED && !workload->has_ended && !workload->tokens &&
            (!workload->resident->offer_text || workload->resident->offer.adopted))
            tess_buffer_printf(&ids, "%s\n", workload->id);
    tess_autofree char *path = list_path(agent, agent->options->enforce_only);
    if (tess_file_replace(path, tess_buffer_text(&ids), ids.length, 0600, err) < 0)
        return tess_error_code(err);
    return tess_adoption_recall(agent, err);
}

bool tess_adoption_erase(struct tess_agent *agent)
{
    tess_autofree char *path = list_path(agent, agent->options->enforce_only);
    if (unlink(path) < 0 && errno != ENOENT)
        return false;
    tess_map_clear(&agent->adopted, NULL);
    agent->has_adopted = agent->owns_node = false;
    return true;
}
